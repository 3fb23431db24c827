import click
import pytest
from click.testing import CliRunner

from roost.cli.daemon import server_flags
from roost.journal.etcd.config import EtcdConfig


def run(*arguments, password=None):
    got = {}

    @click.command()
    @server_flags.etcd
    def command(several):
        got.update(several)

    return got, CliRunner().invoke(
        command, arguments, env={"ROOST_STORE_PASSWORD": password}
    ).output


def test_a_server_that_is_alone_gets_no_setting():
    assert run() == ({}, "")


def test_a_store_has_endpoints_a_prefix_and_a_default_port():
    got, _ = run("--store=etcds://a:1,[::1]:2,b/x/y/", "--leader-timeout=1m", "--advertise=c:3")
    store = EtcdConfig(endpoints=("a:1", "[::1]:2", "b:2379"), prefix="/x/y", tls=True)
    assert got == {"store": store, "leader_timeout_s": 60, "advertise": "c:3"}


def test_a_password_comes_from_its_file_before_the_environment(tmp_path):
    (file := tmp_path / "password").write_text("filed \n")
    user = ("--store=etcd://a:1", "--store-user=roost")
    assert run(*user, password="set")[0]["store"].password == "set"
    assert (
        run(*user, f"--store-password-file={file}", password="set")[0]["store"].password == "filed "
    )


def test_an_authority_turns_tls_on():
    assert run("--store=etcd://a:1", f"--store-ca={__file__}")[0]["store"].tls


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--store=http://a:1", "write it as etcd://HOST:PORT"),
        ("--store=etcd://a:1,etcd://b:1", "write etcd:// once"),
        ("--store=etcd://a:1,", '"" is not HOST:PORT'),
        ("--store=etcd://a:99999", '"a:99999" is not HOST:PORT'),
        ("--store=etcd://a..b:1", '"a..b:1" is not HOST:PORT'),
        ("--store=etcd://[1:2]:1", '"[1:2]:1" is not HOST:PORT'),
        ("--store=etcd://a:1/é", "may have only letters"),
        ("--store=etcd://roost:hunter2@a:1", "it takes no user, password"),
        ("--store=etcd://a:1 --store-user=roost", "needs a password"),
        (f"--store=etcd://a:1 --store-key={__file__}", "--store-key needs --store-cert"),
        (f"--store=etcd://a:1 --store-password-file={__file__}", "needs --store-user"),
        ("--store=etcd://a:1 --leader-timeout=2500ms", "not a whole number of seconds"),
        ("--store-user=roost", "--store-user needs --store"),
        ("--advertise=0.0.0.0:4646", "not an address that others can dial"),
    ],
)
def test_a_wrong_flag_is_named(arguments, cause):
    got, output = run(*arguments.split())
    assert (got, cause in output, "hunter2" in output) == ({}, True, False)
