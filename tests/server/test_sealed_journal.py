"""A journal gives nothing away without the root key, and no mishap with that key loses it."""

import asyncio
import base64
import shutil
from contextlib import asynccontextmanager

import pytest

from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.etcd.journal import EtcdJournal
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.model.commands import AddKey, BeginTerm, RegisterJob, StopJob
from roost.model.record import MINUTE
from roost.server.auth import digest
from roost.server.config import ServerConfig
from roost.server.loop import Server
from roost.server.startup import opened_server
from tests.core.world import job
from tests.etcd import Etcd
from tests.journal.make_fixtures import FOLDER, ITEMS, TOKEN
from tests.journal.test_contract import loaded

PASSWORD = "c0rrect-h0rse"
HOLDER = job("holder", top={"Meta": {"password": PASSWORD * 2000}})  # Of several pages.


def on_disk(folder):
    return b"".join(each.read_bytes() for each in folder.rglob("*") if each.is_file())


@asynccontextmanager
async def started(folder, **settings):
    """Once any scrub is over."""
    config = ServerConfig(host="", port=0, data_dir=folder, **settings)
    async with asyncio.timeout(30), opened_server(config, "http://a") as opened:
        while not opened.server.leads or opened.server._history.needs_scrub:
            await asyncio.sleep(0.01)
        yield opened


def jobs_at_start(folder, *commands, **settings):
    async def run():
        async with started(folder, **settings) as opened:
            for command in commands:
                await opened.server.execute(command(opened) if callable(command) else command)
            return {each.job for each in opened.server.state.jobs}

    return asyncio.run(run())


async def use_as_the_last_release(journal):
    """It leaves a password in a live row, in freed pages and in the log."""
    history = History(journal)
    server = Server(history, await history.restore(), BeginTerm(digest(TOKEN)), MINUTE)
    await server.begin_term()
    writer = asyncio.create_task(server.run())
    for _ in range(10):
        await server.execute(RegisterJob(HOLDER))
        await server.execute(StopJob("default/holder", purge=True))
    await history.save_snapshot(server.state.snapshot())
    await server.execute(RegisterJob(HOLDER))
    await server.retire(writer)


@pytest.fixture
def old(tmp_path):
    """The released fixture, used further, and left as by a crash."""

    async def use():
        journal = SqliteJournal(shutil.copy(FOLDER / "journal.db", tmp_path / "journal.db"))
        await use_as_the_last_release(journal)
        folder = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-crashed"))
        await journal.close()
        return folder

    folder = asyncio.run(use())
    assert PASSWORD.encode() in (folder / "journal.db-wal").read_bytes()
    return folder


def test_the_last_releases_journal_is_sealed_whole_and_leaves_no_plain_text(old):
    async def upgrade():
        async with started(old, token=TOKEN) as (server, keyring, *_):
            assert PASSWORD.encode() not in on_disk(old)
            assert (
                keyring.unseal(server.state.cluster, server.state.variables["default/a"]) == ITEMS
            )
            return server.state.current_version("default/holder").spec

    assert asyncio.run(upgrade()) == asyncio.run(upgrade()) == HOLDER


def test_a_scrub_that_was_cut_short_is_done_at_the_next_start(old, monkeypatch):
    async def fail(_):
        failed.set()
        raise JournalError("the power is off")

    async def upgrade():
        config = ServerConfig(host="", port=0, data_dir=old, token=TOKEN)
        async with opened_server(config, "http://a"):
            await failed.wait()

    failed = asyncio.Event()
    with monkeypatch.context() as patch:
        patch.setattr(SqliteJournal, "scrub", fail)
        asyncio.run(upgrade())

    assert "default/holder" in jobs_at_start(old)
    assert PASSWORD.encode() not in on_disk(old)


def test_an_old_journal_whose_key_is_missing_still_opens_and_waits_for_it(old, caplog):
    assert "default/holder" in jobs_at_start(old)
    assert "is not encrypted" in caplog.text
    assert "default/holder" in jobs_at_start(old, token=TOKEN)
    assert PASSWORD.encode() not in on_disk(old)


@pytest.mark.parametrize("lost", ["root-key", "admin-token"])
def test_either_of_the_key_and_the_token_opens_the_journal(tmp_path, lost):
    jobs_at_start(tmp_path, RegisterJob(HOLDER))
    assert PASSWORD.encode() not in on_disk(tmp_path)
    (tmp_path / lost).unlink()
    assert jobs_at_start(tmp_path) == {"default/holder"}


def test_without_its_key_a_server_names_the_remedy_and_changes_nothing(tmp_path):
    jobs_at_start(tmp_path, RegisterJob(HOLDER), token=TOKEN)
    (tmp_path / "root-key").write_text("of another cluster")
    before = on_disk(tmp_path)

    with pytest.raises(StartupError, match=r"lacks the key.*--key-file or first ROOST_TOKEN"):
        jobs_at_start(tmp_path, token="another")

    assert on_disk(tmp_path) == before
    assert jobs_at_start(tmp_path, token=TOKEN) == {"default/holder"}
    assert [each.read_text() for each in tmp_path.glob("root-key.*")] == ["of another cluster"]


def test_a_key_file_takes_over_unless_variables_need_the_old_key(tmp_path):
    (key := tmp_path / "key").write_text("k" * 32)
    for folder in (bare := tmp_path / "bare", used := tmp_path / "used"):
        folder.mkdir()
        jobs_at_start(folder, RegisterJob(HOLDER))
    jobs_at_start(used, lambda opened: AddKey(opened.keyring.new_key()))

    for folder in (bare, used):
        assert jobs_at_start(folder, key_file=key) == {"default/holder"}

    assert jobs_at_start(used) == jobs_at_start(bare, key_file=key) == {"default/holder"}
    with pytest.raises(StartupError, match="lacks the key"):
        jobs_at_start(bare)


def test_an_upgrade_leaves_no_plain_text_in_etcds_keys_history_or_database(tmp_path):
    async def use(store):
        async with loaded(lambda: EtcdJournal(store)) as journal:
            await use_as_the_last_release(journal)

    with Etcd(tmp_path / "etcd") as etcd:
        store, (member,) = etcd.config(), etcd.members
        asyncio.run(use(store))
        everything = {"key": "AA==", "range_end": "AA=="}
        before = member.ask("kv/range", **everything)
        assert any(PASSWORD.encode() in base64.b64decode(each["value"]) for each in before["kvs"])

        assert jobs_at_start(tmp_path, store=store, token=TOKEN) == {"default/holder"}

        with pytest.raises(OSError, match="400"):  # That revision has been compacted.
            member.ask("kv/range", revision=before["header"]["revision"], **everything)
        (database,) = (tmp_path / "etcd").rglob("db")
        assert PASSWORD.encode() not in database.read_bytes()
        assert jobs_at_start(tmp_path, store=store) == {"default/holder"}
