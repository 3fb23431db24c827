import pytest
from msgspec.structs import replace

from roost.host.errors import StartupError
from roost.model.cluster import Cluster
from roost.model.commands import Unavailable
from roost.model.variable import Variable
from roost.server.auth import digest
from tests.server.keys import root_key

BIRTH = {"create_index": 1, "modify_index": 1, "create_ns": 0, "modify_ns": 0}
CLUSTER = Cluster(id="one", token_digest=digest("token"), **BIRTH)


def test_a_value_opens_only_at_the_path_that_it_was_sealed_for(tmp_path):
    keyring = root_key(tmp_path, token="token").keyring(CLUSTER)
    key = keyring.new_key()
    cluster, sealed = replace(CLUSTER, keyring=(key,)), keyring.seal(key, "default", "a", b"hush")
    variable = Variable(namespace="default", path="a", key_id=key.id, sealed=sealed, **BIRTH)
    assert root_key(tmp_path).keyring(CLUSTER).unseal(cluster, variable) == b"hush"
    for moved in (replace(variable, path="b"), replace(variable, namespace="other")):
        with pytest.raises(Unavailable, match="damaged"):
            keyring.unseal(cluster, moved)


def test_without_the_key_or_the_token_no_new_key_is_made(tmp_path):
    with pytest.raises(Unavailable, match="root-key is missing"):
        root_key(tmp_path).keyring(CLUSTER).new_key()


def test_a_key_file_must_be_there_and_long_enough(tmp_path):
    path = tmp_path / "key"
    with pytest.raises(StartupError, match="cannot read the key file"):
        root_key(tmp_path, key_file=path)
    path.write_text("short")
    with pytest.raises(StartupError, match="must hold from 32"):
        root_key(tmp_path, key_file=path)
    path.write_text("k" * 32)
    key = root_key(tmp_path, key_file=path).keyring(CLUSTER).new_key()
    assert len(root_key(tmp_path, key_file=path).keyring(CLUSTER).unwrap(key)) == 32
