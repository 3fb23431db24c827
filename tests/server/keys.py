"""Root keys, for tests that play a server's start."""

import asyncio
import shutil

from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.server.config import ServerConfig
from roost.server.keyring import Keyring
from roost.server.root_key import KEY_FILE, RootKey, derived_secret


def root_key(data_dir, **settings):
    return RootKey(ServerConfig(host="", port=0, data_dir=data_dir, **settings))


def stored_state(data_dir, scratch):
    """What a copy of a running server's journal holds, opened with its root key."""

    async def load():
        journal = SqliteJournal(scratch / "journal.db")
        try:
            return await History(journal, root_key(data_dir)).restore()
        finally:
            await journal.close()

    for each in data_dir.glob("journal.db*"):
        shutil.copy(each, scratch)
    return asyncio.run(load())


def derived_keyring(data_dir, cluster, token):
    secret = derived_secret(cluster.key_salt or cluster.id, token.encode())
    return Keyring(data_dir / KEY_FILE, secret)
