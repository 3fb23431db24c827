"""Everyday commands, for someone whose policy is only about their own namespace."""

import pytest

from tests.api.tenants import token
from tests.cli.stack.stacks import Stack, service
from tests.conformance.cluster import wait
from tests.conformance.jobs import job


def with_policy(cluster, policy):
    cluster.put("/v1/namespace", {"Name": "team"})
    secret = token(cluster, f'namespace "team" {{ policy = "{policy}" }}').secret
    named = {"TOKEN": secret, "NAMESPACE": "team"}
    return {f"{tool}_{key}": value for tool in ("ROOST", "NOMAD") for key, value in named.items()}


@pytest.fixture(scope="module")
def writer(one_node):
    return with_policy(one_node, "write")


def allocation_of(cluster, name):
    return cluster.get(f"/v1/job/{name}/allocations?namespace=team")[0]["ID"]


@pytest.mark.parametrize("tool", ["roost", pytest.param("nomad", marks=pytest.mark.needs_nomad)])
def test_a_writer_runs_inspects_and_stops_a_job(one_node, writer, tool, monkeypatch):
    monkeypatch.setattr(one_node, "env", one_node.env | writer)
    run = getattr(one_node, tool)

    run("job", "run", "-", stdin=job(tool, script="echo greetings; exec sleep 600"))
    allocation = allocation_of(one_node, tool)

    assert allocation[:8] in run("job", "status", tool)
    assert "running" in run("alloc", "status", allocation)
    wait(lambda: "greetings" in run("alloc", "logs", allocation), "its output")
    run("job", "stop", tool)
    assert one_node.get(f"/v1/job/{tool}?namespace=team")["Stop"]


def test_a_writer_deploys_and_removes_a_stack_and_a_reader_sees_it(one_node, roost, writer):
    stack = Stack("shop", roost.with_env(**writer, REGISTRY="r.test"), one_node)
    (roost.home / "password").write_text("hunter2")
    stack.write(
        {"db": service(volumes=["data:/data"], secrets=["password"], deploy={"replicas": 0})},
        volumes={"data": {}},
        secrets={"password": {"file": "password"}},
    )

    stack.deploy("--detach")

    assert stack.networks() == {"shop_default"}
    assert len(one_node.get("/v1/vars?namespace=team&prefix=roost/files/shop_db/")) == 1
    reader = roost.with_env(**with_policy(one_node, "read"))
    assert [each["Name"] for each in reader.json("stack", "status", "shop")["Services"]] == ["db"]
    assert "submit-job" in reader("job", "stop", "shop_db", exits=1).err
    stack.roost("stack", "remove", "shop")
    assert (stack.networks(), one_node.get("/v1/vars?namespace=team")) == (set(), [])


def test_a_writer_makes_and_lists_volumes_without_reading_nodes(one_node, roost, writer):
    roost = roost.with_env(**writer)
    roost("volume", "create", "scratch")
    (volume,) = roost.json("volume", "list")
    assert (volume["State"], volume["NodeName"]) == ("ready", one_node.nodes["n1"].id[:8])
