import json
import uuid
from pathlib import Path

import pytest

from roost.cli.cluster import (
    DEFAULT_ADDRESS,
    Cluster,
    announced,
    authority_file,
    clusters_file,
    find_cluster,
    find_unsaved_cluster,
)
from roost.cli.command import Failure
from roost.cli.saved_clusters import changing

PROD = Cluster("https://10.0.0.5:4646,https://10.0.0.6:4646", "prod-token")
STAGING = Cluster("https://10.1.0.5:4646", "staging-token")


@pytest.fixture
def file(tmp_path, monkeypatch):
    for name in ("ADDR", "TOKEN", "CACERT", "CLUSTER"):
        monkeypatch.delenv(f"ROOST_{name}", raising=False)
        monkeypatch.delenv(f"NOMAD_{name}", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with changing(clusters_file()) as saved:
        saved.put("prod", PROD.address, PROD.token, "")
        saved.put("staging", STAGING.address, STAGING.token, "")
    return clusters_file()


def test_the_one_in_use_comes_after_the_environment_and_after_dev(file, monkeypatch):
    assert find_cluster() == PROD
    with announced(dev := Cluster("http://127.0.0.1:1234", "dev-token")):
        assert find_cluster() == dev
        monkeypatch.setenv("ROOST_CLUSTER", "staging")
        assert find_cluster() == STAGING
        monkeypatch.setenv("NOMAD_ADDR", "http://nomad:4646")
        assert find_cluster() == Cluster("http://nomad:4646", "")


def test_a_token_or_an_authority_in_the_environment_wins(file, monkeypatch):
    monkeypatch.setenv("ROOST_TOKEN", "mine")
    with changing(file) as saved:
        saved.put("prod", PROD.address, PROD.token, "its PEM")
    assert find_cluster() == find_cluster(PROD.address)
    assert (find_cluster().token, authority_file().read_text()) == ("mine", "its PEM\n")
    monkeypatch.setenv("ROOST_CACERT", "ca.pem")
    assert find_cluster() == Cluster(PROD.address, "mine", Path("ca.pem"))


@pytest.mark.parametrize(
    "address",
    [
        "https://10.0.0.7:4646",
        "https://10.0.0.5:4647",
        "http://10.0.0.5:4646",
        "https://10.0.0.5:4646/proxy",
        "https://10.0.0.5:4646,https://10.0.0.7:4646",
        "https://10.0.0.5:4646,https://10.1.0.5:4646",
    ],
)
def test_a_saved_token_goes_to_no_other_address(file, address):
    assert find_cluster("https://10.0.0.6:4646/") == PROD._replace(address="https://10.0.0.6:4646")
    assert find_cluster(address) == Cluster(address, "")


def test_a_node_takes_no_saved_cluster(file):
    assert find_unsaved_cluster() == Cluster(DEFAULT_ADDRESS, "")
    assert find_unsaved_cluster(STAGING.address) == Cluster(STAGING.address, "")


def test_an_unknown_name_does_not_fall_back_to_the_one_in_use(file, monkeypatch):
    monkeypatch.setenv("ROOST_CLUSTER", "stagin")
    with pytest.raises(Failure, match='did you mean "staging"'):
        find_cluster()


def test_removing_the_one_in_use_puts_no_other_in_use(file):
    with changing(file) as saved:
        saved.remove("prod")
    assert find_cluster() == Cluster(DEFAULT_ADDRESS, "")


def test_the_file_is_private_and_is_refused_if_it_is_not(file):
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    with pytest.raises(Failure, match="mode 0600"):
        find_cluster()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": 1, "current": "a", "clusters": {}}',
        '{"format": 1, "current": "", "clusters": {"a": {"address": 1, "token": 2}}}',
    ],
)
def test_a_damaged_file_is_named_and_left_as_it_is(file, text):
    file.write_text(text)
    with pytest.raises(Failure, match=f"{file} is damaged"), changing(file):
        pass
    assert file.read_text() == text


def test_a_cluster_with_tls_is_saved_and_used_with_no_variable(terminal, tmp_path):
    flags = ("--tls", "--bind", "127.0.0.1:0", "--data-dir", "data")
    with terminal.background("server", *flags) as server:
        address = server.prints(r"serving on (\S+)")[1]
        add = ("cluster", "add", "prod", address, "--token-file")
        token, trusted = "data/admin-token", ("--ca-file", "data/ca.pem")
        assert "cannot trust" in terminal(*add, token, exits=1).err
        assert "no PEM" in terminal(*add, token, "--ca-file", token, exits=1).err
        assert (
            "refused the token"
            in terminal(*add, "-", *trusted, stdin=str(uuid.uuid4()), exits=1).err
        )
        assert terminal.json("cluster", "list") == []

        terminal(*add, token, *trusted)
        secret = Path(tmp_path, token).read_text().strip()
        Path(tmp_path, "data/ca.pem").unlink()
        terminal("namespace", "list")
        listed = terminal.json("cluster", "list")
        assert listed == [{"Name": "prod", "Addresses": [address], "InUse": True}]
        assert secret not in json.dumps(listed)
        elsewhere = terminal.with_env(NOMAD_ADDR="http://127.0.0.1:1")
        assert "NOMAD_ADDR comes first" in elsewhere("cluster", "use", "prod").err

        terminal("cluster", "remove", "prod")
        assert secret not in (tmp_path / "config/roost/clusters.json").read_text()


def test_a_name_is_not_taken_from_another_cluster_unasked(terminal, cluster):
    terminal = terminal.with_env(ROOST_TOKEN=cluster.token)
    terminal("cluster", "add", "prod", cluster.address)
    other = cluster.address.replace("127.0.0.1", "localhost")
    assert "--replace" in terminal("cluster", "add", "prod", other, exits=1).err
    terminal("cluster", "add", "second", other)
    assert [each["InUse"] for each in terminal.json("cluster", "list")] == [True, False]
    terminal("cluster", "add", "prod", other, "--replace")
    assert terminal.json("cluster", "list")[0]["Addresses"] == [other]
