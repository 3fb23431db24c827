"""What a deploy checks, registers and clears away. No node is needed for that."""

import base64
import json
import re

import pytest

from roost.cli.client import Client
from roost.cli.cluster import Cluster as Target
from roost.cli.externals import read_external
from roost.core.retention import VERSIONS_PER_JOB
from tests.cli.stack.stacks import Stack, awaiting, service
from tests.conformance.cluster import Cluster, wait
from tests.conformance.jobs import job


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def stack(terminal, server, request):
    roost = terminal.with_env(
        ROOST_ADDR=server.address, ROOST_TOKEN=server.token, REGISTRY="r.test"
    )
    return Stack(f"s{request.session.items.index(request.node)}", roost, server)


def is_untouched(stack):
    record = stack.cluster.get(f"/v1/vars?prefix=roost/stacks/{stack.name}")
    return not (record or stack.files() or stack.networks())


def test_every_obstacle_is_named_with_its_line_and_nothing_is_changed(stack):
    other = Stack(f"other{stack.name}", stack.roost, stack.cluster)
    other.write({"web": service(ports=["7001:80"])})
    other.deploy("--detach")
    stack.cluster.submit(job(stack.job("plain")))
    stack.write(
        {
            "fine": service(configs=["motto"], networks=["default", "far"], volumes=["disk:/d"]),
            "web": service(ports=["7001:80"]),
            "plain": service(),
        },
        networks={"far": {"external": True}},
        volumes={"disk": {"external": True}},
        configs={"motto": {"content": "early bird"}},
    )
    lines = stack.deploy(exits=1).err.splitlines()
    said = dict(re.fullmatch(r".*compose.yaml:\d+: (\S+): (.*)", each).groups() for each in lines)
    assert "`roost network create far`" in said.pop("networks.far")
    assert "`roost volume create disk`" in said.pop("volumes.disk")
    assert f"port 7001/tcp is taken: job {other.job('web')}" in said.pop("services.web")
    assert "is no part of a stack" in said.pop("services.plain")
    assert said == {}
    assert is_untouched(stack)
    assert stack.jobs() == {stack.job("plain")}


def test_a_subnet_that_is_refused_takes_the_other_networks_with_it(stack):
    subnet = {"ipam": {"config": [{"subnet": "10.77.0.0/24"}]}}
    stack.write({"web": service(networks=["a", "b"])}, networks={"a": subnet, "b": subnet})
    assert re.search(r"compose.yaml:\d+: networks.b.*overlaps", stack.deploy(exits=1).err)
    assert is_untouched(stack)


def test_a_namesake_in_another_namespace_does_not_join_its_network(stack):
    stack.write({"web": service()})
    assert "staging" in stack.deploy("-n", "staging", exits=1).err
    stack.roost("namespace", "apply", "staging")
    stack.deploy("--detach", "-n", "staging")
    assert 'belongs to namespace "staging"' in stack.deploy(exits=1).err


def test_work_without_a_place_and_all_that_awaits_it_exit_with_2(stack):
    stack.write({"db": service(), "web": service(depends_on=awaiting("db", "started"))})
    printed = json.loads(stack.deploy("--json", exits=2).out)
    assert [each["Outcome"] for each in (printed, *printed["Services"])] == ["unplaced"] * 3
    assert f'waits until job "{stack.job("db")}" has started' in printed["Services"][1]["Message"]
    assert "waits until job" in stack.roost("stack", "status", stack.name).out
    assert re.search(rf"{stack.name} +2 +waiting +db, web", stack.roost("stack", "list").out)


def test_a_service_that_left_the_file_is_named_until_it_is_pruned(stack):
    stack.write(
        {"old": service(ports=["7002:80"], secrets=["k"])},
        secrets={"k": {"environment": "REGISTRY"}},
    )
    stack.deploy("--detach")
    stack.write({"new": service()})
    assert 'service "old" is no longer in the files' in stack.deploy("--detach").err
    stack.write({"new": service(ports=["7002:80"])})
    assert "port 7002/tcp is taken" in stack.deploy("--detach", exits=1).err
    assert stack.roost.json("stack", "deploy", "--detach", "--prune")["Removed"] == ["old"]
    assert stack.jobs() == {stack.job("new")}
    assert stack.files() == set()


def test_a_network_that_left_the_file_goes_with_prune(stack):
    idle = {"replicas": 0}
    stack.write({"web": service(networks=["old"], deploy=idle)}, networks={"old": None})
    stack.deploy()
    stack.write({"web": service(deploy=idle)})
    stack.deploy("--prune")
    assert stack.networks() == {f"{stack.name}_default"}


def test_a_files_version_is_kept_for_as_long_as_a_jobs_version_needs_it(stack):
    versions = []
    for number in range(VERSIONS_PER_JOB + 1):
        stack.write({"web": service(configs=["c"])}, configs={"c": {"content": f"take {number}"}})
        stack.deploy("--detach")
        versions += stack.files() - set(versions)
    assert len(versions) == VERSIONS_PER_JOB + 1
    assert stack.files() == set(versions[1:])


def test_a_shared_volume_is_made_where_a_dependent_can_run_too(terminal, cluster):
    roost = terminal.with_env(
        ROOST_ADDR=cluster.address, ROOST_TOKEN=cluster.token, REGISTRY="r.test"
    )
    stack = Stack("shared", roost, cluster)
    placement = {"placement": {"constraints": ["node.labels.rack == r7"]}}
    both = {"volumes": ["data:/d"], "network_mode": "host"}
    backup = service(depends_on=awaiting("db", "started"), deploy=placement, **both)
    stack.write({"db": service(**both), "backup": backup}, volumes={"data": None})
    fleet = ("fleet", "--count", 9, "--racks", 9)
    with stack.roost.background(*fleet):
        wait(lambda: len(stack.cluster.get("/v1/nodes")) == 9, "the nodes")
        stack.deploy("--detach")
        (db,) = wait(lambda: stack.cluster.allocations(stack.job("db")), "a place")
    assert db["NodeName"] == "sim-7"


def test_a_prefix_completes_and_is_not_enough_to_remove(stack):
    stack.name = "completed"
    stack.write({"web": service()})
    stack.deploy("--detach")
    assert "add --yes" in stack.roost("stack", "remove", "compl", exits=1).err
    words = {"_ROOST_COMPLETE": "bash_complete", "COMP_WORDS": "roost stack status com"}
    assert stack.roost.with_env(**words, COMP_CWORD="3")().out == "plain,completed\n"


@pytest.mark.parametrize("kind", ["secret", "config"])
def test_an_external_is_made_replaced_and_removed_whole(stack, kind):
    roost, content = stack.roost, bytes(range(256)) * 400
    (roost.home / "big").write_bytes(content)
    roost(kind, "create", "site.pem", "big")
    client = Client(Target(stack.cluster.address, stack.cluster.token), namespace="default")
    assert read_external(client, kind, "site.pem") == content
    assert "add --replace" in roost(kind, "create", "site.pem", "-", exits=1).err
    roost(kind, "create", "--replace", "site.pem", "-", stdin="small")
    assert read_external(client, kind, "site.pem") == b"small"
    assert [each["Name"] for each in roost.json(kind, "list")] == ["site.pem"]
    assert "name is up to 64" in roost(kind, "create", "a/b", "-", exits=1).err
    assert 'did you mean "site.pem"' in roost(kind, "remove", "site.pen", exits=1).err
    roost(kind, "remove", "site.pem")
    assert stack.cluster.get(f"/v1/vars?prefix=roost/{kind}s/") == []


def test_the_largest_secret_is_one_write(stack):
    roost, content = stack.roost, bytes(range(250)) * 4000
    (roost.home / "largest").write_bytes(content)
    roost("secret", "create", "largest", "largest")
    stored = stack.cluster.get("/v1/vars?prefix=roost/secrets/largest")
    assert [each["Path"] for each in stored] == ["roost/secrets/largest"]
    (roost.home / "largest").write_bytes(content + b"!")
    refused = roost("secret", "create", "--replace", "largest", "largest", exits=1)
    assert "1,000,001, over the limit" in refused.err
    client = Client(Target(stack.cluster.address, stack.cluster.token), namespace="default")
    assert read_external(client, "secret", "largest") == content
    roost("secret", "remove", "largest")


@pytest.mark.parametrize("ending", ["create --replace old -", "remove old"])
def test_a_secret_that_was_stored_in_pieces_reads_whole_and_leaves_none_behind(stack, ending):
    def put(path, data, **more):
        items = {"data": base64.b64encode(data).decode(), **more}
        stack.cluster.put(f"/v1/var/roost/secrets/{path}", {"Items": items})

    put("old/1", b"two")
    put("old/unrelated", b"kept")
    for _ in range(2):  # Parts that the new content names are not deleted.
        put("old", b"one ", rest="roost/secrets/old/1")
    client = Client(Target(stack.cluster.address, stack.cluster.token), namespace="default")
    assert read_external(client, "secret", "old") == b"one two"
    stack.roost("secret", "create", "old", "-", stdin="refused", exits=1)
    assert read_external(client, "secret", "old") == b"one two"

    stack.roost("secret", *ending.split(), stdin="new")
    left = stack.cluster.get("/v1/vars?prefix=roost/secrets/old/")
    assert [each["Path"] for each in left] == ["roost/secrets/old/unrelated"]
    assert read_external(client, "secret", "old") == (b"new" if "create" in ending else None)
    client.delete("/v1/var/roost/secrets/old/unrelated")
