"""A join that cannot work gets one sentence, and changes nothing on either side."""

import shutil
import socket
import sys

import pytest

from tests.conformance.cluster import ROOST

AN_HOUR_AHEAD = """
import time
real = time.time
time.time = lambda: real() + 3600
from roost.cli.main import main
main()
"""


@pytest.fixture
def refused(lone):
    def refused(argv, **env):
        before = {each.name for each in lone.data("b").glob("*")} | {"lock"}
        said = lone.refusal(argv, **env)
        assert {each.name for each in lone.data("b").glob("*")} <= before
        assert not (lone.data("a") / "store").exists()
        assert not any(each["UsedBy"] for each in lone.ask("a", "GET", "/v1/join-tokens"))
        return said

    yield refused
    shutil.rmtree(lone.data("b"), ignore_errors=True)


def altered(text, at):
    return text[:at] + ("1" if text[at] == "0" else "0") + text[at:][1:]


def test_a_wrong_token(lone, refused):
    token = lone.invite("a")
    for wrong, words in [
        (token[:-1], "not a whole join token"),
        (altered(token, -1), "unknown, expired or revoked"),
        (altered(token, 20), "for another cluster"),
        (lone.ask("a", "PUT", "/v1/join-token")["Token"], "is for nodes"),
    ]:
        assert words in refused(lone.joining("b", "a", token=wrong))


def test_the_data_folder_of_another_clusters_server(lone, refused):
    lone.spawn("b", lone.command("b"))
    lone.until_logged("b", "serving on")
    lone.agents.pop("b").stop()
    assert "another cluster's server" in refused(lone.joining("b", "a"))


def test_a_taken_port(lone, refused):
    with socket.create_server((lone.hosts["b"], 4646)):
        assert "4646: address already in use" in refused(lone.joining("b", "a"))


def test_a_missing_or_old_etcd(lone, refused, tmp_path):
    assert "apt install etcd-server" in refused(lone.joining("b", "a"), PATH=str(tmp_path))
    for version, words in [("3.3.25", "is etcd 3.3"), ("4.0.0", "it has etcd 4.0")]:
        (tmp_path / "etcd").write_text(f"#!/bin/sh\necho 'etcd Version: {version}'\n")
        (tmp_path / "etcd").chmod(0o755)
        assert words in refused(lone.joining("b", "a"), PATH=str(tmp_path))


def test_a_clock_that_is_far_off(lone, refused):
    said = refused(lone.joining("b", "a", program=[sys.executable, "-c", AN_HOUR_AHEAD]))
    assert "s ahead of that of" in said


def test_a_server_that_is_not_there(lone, refused):
    said = refused(lone.joining("b", "c", token=lone.invite("a")))
    assert f"cannot reach port 4646/tcp of {lone.hosts['c']} (connection refused)" in said


def test_a_key_file_or_a_kind_of_tls_that_the_leader_lacks(lone, refused, tmp_path):
    (tmp_path / "key").write_text("k" * 32)
    assert "no --key-file" in refused(lone.joining("b", "a", f"--key-file={tmp_path / 'key'}"))
    plain = [each for each in lone.joining("b", "a") if each != "--tls"]
    assert "it serves plain HTTP" in refused(plain)


def test_half_of_the_flags(lone, refused):
    assert "needs --server" in refused(lone.command("b", "--join", lone.invite("a")))
    assert "--server needs --join" in refused(lone.command("b", "--server", lone.url("a")))
    assert "--store" in refused(lone.joining("b", "a", "--store=etcd://127.0.0.1:1"))


def test_the_only_server_is_neither_removed_nor_recovered(lone, refused):
    assert "only server" in lone.roost("a", "server", "remove", lone.name("a"), exits=1)
    assert f"the cluster has {lone.name('a')}" in lone.roost("a", "server", "remove", "x", exits=1)
    recover = [*ROOST, "server", "recover", "--yes", "--data-dir", str(lone.data("a"))]
    assert "no quorum to recover" in refused(recover)
