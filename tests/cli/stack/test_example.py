"""examples/stack, from a real registry, on three hosts."""

import contextlib
import itertools
import re
import subprocess
import threading

import pytest

from tests.cli.terminal import EXAMPLES
from tests.conformance.cluster import wait
from tests.conformance.everyday import fetch
from tests.conformance.lab import Lab
from tests.images import PROGRAMS, Registry

pytestmark = pytest.mark.needs_root(*PROGRAMS, "nft", "runc crun", "redis-check-rdb")

STACK = EXAMPLES / "stack"
REGISTRY_PORT = 5000
REGISTRY = f"{Lab.host}:{REGISTRY_PORT}"


class LabWithRegistry(Lab):
    def command(self, name, argv):
        trust = [] if name == "server" else ["--insecure-registry", REGISTRY]
        return super().command(name, [*argv, *trust])


@pytest.fixture
def lab(tmp_path):
    lab = LabWithRegistry(tmp_path, heartbeat_timeout=20)
    with (
        contextlib.closing(lab),
        Registry(tmp_path / "registry", host=lab.host, port=REGISTRY_PORT),
    ):
        lab.add_nodes("a", "b", "c")
        yield lab


def build(release):
    command = [STACK / "build-images", REGISTRY, release, "--dest-tls-verify=false"]
    subprocess.run(command, check=True, timeout=90)


def visit(host):
    """The count, the release and the replica."""
    page = fetch(f"http://{host}:8080/")
    count, release, replica = re.fullmatch(r"Visit (\d+), .* (\d) on (\S+)\.\n", page).groups()
    return int(count), release, replica


@contextlib.contextmanager
def visitors(hosts):
    """One at each host, who asks without a pause or a second try. Yields what they are told."""
    answers, enough = [], threading.Event()

    def keep_visiting(host):
        while not enough.wait(0.02):
            try:
                answers.append(visit(host))
            except Exception as error:
                answers.append(error)

    threads = [threading.Thread(target=keep_visiting, args=(host,)) for host in hosts]
    for thread in threads:
        thread.start()
    try:
        yield answers
    finally:
        enough.set()
        for thread in threads:
            thread.join()


def test_it_answers_everywhere_loses_no_request_to_an_update_and_no_data_to_a_drain(terminal, lab):
    roost = terminal.with_env(
        ROOST_ADDR=lab.address, ROOST_TOKEN=lab.token, REGISTRY=REGISTRY, REDIS_PASSWORD="sesame"
    )
    hosts = list(lab.hosts.addresses.values())
    build("1")
    assert roost("stack", "deploy", STACK / "compose.yaml").err == ""
    assert {each["NodeName"] for each in lab.running("visits_web")} == {"a", "b", "c"}
    assert [visit(host)[:2] for host in hosts] == [(1, "1"), (2, "1"), (3, "1")]
    (redis,) = lab.running("visits_redis")

    build("2")
    with visitors(hosts) as answers:
        roost.with_env(RELEASE="2")("stack", "deploy", STACK / "compose.yaml")
        wait(
            lambda: len(lab.allocations("visits_web", ClientStatus="running")) == 3,
            "the old to end",
        )
    assert [each for each in answers if isinstance(each, Exception)] == []
    assert sorted(count for count, _, _ in answers) == list(range(4, len(answers) + 4))
    assert {release for _, release, _ in answers} == {"1", "2"}
    after = [visit(host) for host in itertools.islice(itertools.cycle(hosts), 9)]
    assert {release for _, release, _ in after} == {"2"}
    assert {each["NodeName"] for each in lab.running("visits_web")} == {"a", "b", "c"}
    assert [each["ID"] for each in lab.running("visits_redis")] == [redis["ID"]]

    home = redis["NodeName"]
    roost("node", "drain", home, exits=2)
    assert lab.running("visits_redis") == []
    assert re.search(rf"visits_data.*\b{home}\b", roost("why", "visits_redis").out)
    roost("node", "drain", "--disable", home)
    assert wait(lambda: visit(hosts[0]), "Redis to return")[0] == after[-1][0] + 1
    assert [each["NodeName"] for each in lab.running("visits_redis")] == [home]
