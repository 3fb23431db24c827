"""Root keys, for tests that play a server's start."""

from roost.server.config import ServerConfig
from roost.server.keyring import Keyring
from roost.server.root_key import KEY_FILE, RootKey, derived_secret


def root_key(data_dir, **settings):
    return RootKey(ServerConfig(host="", port=0, data_dir=data_dir, **settings))


def derived_keyring(data_dir, cluster, token):
    secret = derived_secret(cluster.key_salt or cluster.id, token.encode())
    return Keyring(data_dir / KEY_FILE, secret)
