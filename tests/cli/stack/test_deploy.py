"""Stacks on one node, from a registry on loopback."""

import json
import re
import socket
import subprocess

import pytest

from tests.cli.stack.stacks import SERVE, awaiting, box, one_shot, service
from tests.conformance.cluster import free_port, wait
from tests.conformance.everyday import background, fetch
from tests.images import PROGRAMS

pytestmark = pytest.mark.needs_root(*PROGRAMS, "nft", "runc crun")


def test_a_service_starts_after_those_it_depends_on_are_healthy_or_done(stack):
    """moby#46827. Each fails for good if it starts too soon."""
    once = {"restart_policy": {"condition": "none"}}
    stack.write(
        {
            "web": service(
                script=f"test -e /shared/migrated || exit 1; {SERVE}",
                depends_on=awaiting("migrate", "completed_successfully"),
                volumes=["shared:/shared"],
                ports=[f"{free_port()}:80"],
                deploy=once,
            ),
            "migrate": one_shot(
                "wget -O- http://db/ && sleep 1 && touch /shared/migrated",
                depends_on=awaiting("db", "healthy"),
                volumes=["shared:/shared"],
            ),
            "db": service(
                script=f"sleep 1; {SERVE}",
                healthcheck={"test": "wget -O- localhost", "interval": "200ms", "retries": 50},
            ),
        },
        volumes={"shared": None},
    )
    printed = stack.deploy().out
    assert f"web: 0/1 healthy, waiting for {stack.job('migrate')}" in printed
    assert "is deployed, with 3 services" in printed
    assert len(stack.cluster.allocations(stack.job("web"))) == 1

    status = stack.roost.json("stack", "status", stack.name)
    replicas = {each["Name"]: each["Replicas"] for each in status["Services"]}
    assert replicas == {"db": "1/1 running", "migrate": "1/1 complete", "web": "1/1 running"}
    assert status["Settled"]
    assert set(stack.changes().values()) == {"unchanged"}
    assert len(stack.cluster.allocations(stack.job("migrate"))) == 1


def test_a_dependency_that_fails_ends_the_deploy_with_its_last_words(stack):
    stack.write(
        {
            "migrate": one_shot("echo no such table >&2; exit 3"),
            "web": service(depends_on=awaiting("migrate", "completed_successfully")),
        }
    )
    printed = stack.deploy(exits=1).err
    assert "no such table" in printed
    assert 'Service "web" depends on "migrate", which has failed' in printed
    assert f"`roost why {stack.job('migrate')}`" in printed
    assert stack.cluster.allocations(stack.job("web")) == []


def test_an_update_that_a_rolled_back_migration_held_goes_on_once_that_is_taken_out(stack):
    def write(script, release):
        migrate = one_shot(script, update={"failure_action": "rollback", "monitor": "5s"})
        web = service(release, depends_on=awaiting("migrate", "completed_successfully"))
        stack.write({"migrate": migrate, "web": web})

    write("true", "1")
    stack.deploy()
    old = stack.ids("web")
    write("false", "2")
    stack.deploy(exits=1)
    assert stack.ids("web") == old
    write("true", "2")
    assert stack.changes() == {"migrate": "unchanged", "web": "retried"}
    assert stack.ids("web") != old


def test_an_unchanged_stack_restarts_nothing_and_a_secret_rolls_only_its_users(stack):
    """moby#29676"""
    environment = {name: name.lower() for name in "QWERTY"}
    volumes = ["one:/one", "two:/two", "/anonymous"]
    stack.write(
        {
            "user": service(environment=environment, volumes=volumes, secrets=["key", "outside"]),
            "other": service(environment=environment, configs=["motto"]),
        },
        volumes={"one": None, "two": None},
        secrets={"key": {"file": "key.txt"}, "outside": {"external": True, "name": "out.pem"}},
        configs={"motto": {"content": "early bird"}},
    )
    key = stack.roost.home / "key.txt"
    key.write_text("first {{ key }}\n")
    assert "roost secret create out.pem" in stack.deploy(exits=1).err
    stack.roost("secret", "create", "out.pem", "-", stdin="from outside")
    assert stack.changes() == {"user": "created", "other": "created"}
    before = stack.ids("user"), stack.ids("other"), stack.files()

    for _ in range(2):
        assert stack.changes() == {"user": "unchanged", "other": "unchanged"}
    assert (stack.ids("user"), stack.ids("other"), stack.files()) == before
    assert stack.cluster.get(f"/v1/job/{stack.job('user')}")["Version"] == 0

    key.write_text("second {{ key }}\n")
    assert stack.changes() == {"user": "updated", "other": "unchanged"}
    assert stack.ids("other") == before[1]
    assert stack.run("user", "cat /run/secrets/*") == ["second {{ key }}\nfrom outside"]
    stack.roost("job", "revert", stack.job("user"))
    assert stack.run("user", "cat /run/secrets/key") == ["first {{ key }}\n"]


def test_each_replica_finds_its_own_anonymous_volume_after_an_update(stack):
    """moby#33080"""

    def deploy(release):
        web = service(release, volumes=["/data"], update={"parallelism": 3}, deploy={"replicas": 3})
        stack.write({"web": web})
        stack.deploy()

    deploy("1")
    marks = stack.run("web", "cat /proc/sys/kernel/random/uuid | tee /data/mark")
    assert len(set(marks)) == 3
    deploy("2")
    assert stack.run("web", "echo $RELEASE $(cat /data/mark)") == [f"2 {each}" for each in marks]


def test_a_port_published_on_loopback_is_not_widened(stack):
    """moby#32299"""
    private, public = free_port(), free_port()
    stack.write({"web": service(ports=[f"127.0.0.1:{private}:80", f"{public}:80"])})
    stack.deploy()
    assert wait(lambda: fetch(f"http://127.0.0.1:{private}/"), "the page") == "1\n"
    subprocess.run(["ip", "addr", "add", "192.0.2.7/32", "dev", "lo"], check=True)
    assert wait(lambda: fetch(f"http://192.0.2.7:{public}/"), "the page") == "1\n"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("192.0.2.7", private), timeout=5)


@pytest.mark.parametrize("action", ["pause", "rollback"])
def test_a_missing_image_leaves_the_old_version_serving_until_it_is_pushed(stack, registry, action):
    port = free_port()

    def write(release):
        web = service(release, ports=[f"{port}:80"], update={"failure_action": action})
        stack.write({"web": web})

    write("1")
    stack.deploy()
    old = stack.ids("web")
    write(action)
    (web,) = json.loads(stack.deploy("--json", exits=1).out)["Services"]
    assert web["Outcome"] == "failed"
    assert f"box:{action}" in web["Message"]
    assert ("rolling back" in web["Message"]) == (action == "rollback")
    assert stack.ids("web") == old
    assert fetch(f"http://127.0.0.1:{port}/") == "1\n"

    if action == "rollback":
        write("1")
        assert stack.changes() == {"web": "unchanged"}
        assert stack.ids("web") == old
        write(action)
    registry.push(f"box:{action}", box(action))
    assert stack.changes() == {"web": "retried" if action == "pause" else "updated"}
    # The balancer may need longer to learn of it than this short `monitor` lasts.
    assert wait(lambda: fetch(f"http://127.0.0.1:{port}/"), "an answer", 5) == f"{action}\n"


@pytest.mark.needs_root("traefik")
def test_traefik_routes_a_stack_by_its_labels(stack, tmp_path):
    def routed(release, name):
        labels = [
            "traefik.enable=true",
            f"traefik.http.routers.{name}.rule=Host(`{name}.test`)",
            f"traefik.http.services.{name}.loadbalancer.server.port=80",
        ]
        return service(release, deploy={"labels": labels})

    stack.write({"one": routed("1", "one"), "two": routed("2", "two"), "hidden": service()})
    port, cluster = free_port(), stack.cluster
    argv = [
        "traefik",
        "--global.checkNewVersion=false",
        "--global.sendAnonymousUsage=false",
        f"--entryPoints.web.address=127.0.0.1:{port}",
        "--providers.providersThrottleDuration=100ms",
        "--providers.nomad.exposedByDefault=false",
        "--providers.nomad.refreshInterval=1s",
        f"--providers.nomad.endpoint.address={cluster.address}",
        f"--providers.nomad.endpoint.token={cluster.token}",
    ]
    with background(argv, tmp_path / "traefik.log", cluster.env):
        stack.deploy()
        for host, page in (("one.test", "1\n"), ("two.test", "2\n")):
            assert wait(lambda h=host: fetch(f"http://127.0.0.1:{port}/", Host=h), host) == page


def test_a_terminal_gets_a_bar_for_each_service(stack):
    stack.write({"front": service(), "back": service()})
    status, sent = stack.roost.on_screen("stack", "deploy", stack.roost.home / "compose.yaml")
    assert status == 0
    assert all(re.search(rf"{name}.*━.*1/1 running", sent) for name in ("front", "back"))
