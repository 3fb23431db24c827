import json

import pytest

from roost.cli.cluster import DEFAULT_ADDRESS, Cluster, announced, find_cluster
from roost.cli.command import Failure

DEV = Cluster("http://127.0.0.1:1234", "dev-token")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("ROOST_ADDR", "ROOST_TOKEN", "NOMAD_ADDR", "NOMAD_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return tmp_path / "roost" / "dev"


def test_roosts_variables_come_before_nomads_and_those_before_dev(monkeypatch):
    with announced(DEV):
        assert find_cluster() == DEV
        monkeypatch.setenv("NOMAD_ADDR", "http://nomad:4646/")
        monkeypatch.setenv("NOMAD_TOKEN", "n")
        assert find_cluster() == Cluster("http://nomad:4646", "n")
        monkeypatch.setenv("ROOST_ADDR", "roost:4646")
        monkeypatch.setenv("ROOST_TOKEN", "r\n")
        assert find_cluster() == Cluster("http://roost:4646", "r")


def test_devs_token_goes_to_devs_address_only():
    with announced(DEV):
        assert find_cluster(DEV.address) == DEV
        assert find_cluster("http://127.0.0.1:4321").token == ""


def test_devs_file_is_private_and_goes_with_it(folder):
    with announced(DEV):
        [path] = folder.iterdir()
        assert path.stat().st_mode & 0o777 == 0o600
    assert not list(folder.iterdir())


def test_a_file_that_no_process_holds_is_stale(folder):
    folder.mkdir(parents=True)
    (folder / "old.json").write_text(json.dumps(DEV._asdict()))
    (folder / "old.json").chmod(0o600)
    assert find_cluster() == Cluster(DEFAULT_ADDRESS, "")


def test_a_file_that_others_could_have_written_is_not_trusted(folder):
    with announced(DEV):
        next(folder.iterdir()).chmod(0o666)
        assert find_cluster() == Cluster(DEFAULT_ADDRESS, "")


def test_one_dev_ending_leaves_the_other_to_be_found():
    with announced(DEV):
        with announced(Cluster("http://127.0.0.1:5678", "other")):
            pass
        assert find_cluster() == DEV


@pytest.mark.parametrize("address", ["ftp://h", "http://", "http://h:port", "http://[", "a b"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(Failure, match="is not a server's address"):
        find_cluster(address)


def test_a_token_cannot_carry_a_header(monkeypatch):
    monkeypatch.setenv("ROOST_TOKEN", "a\r\nHost: b")
    with pytest.raises(Failure, match="ROOST_TOKEN holds characters"):
        find_cluster()
