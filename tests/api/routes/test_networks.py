import asyncio
import json

import msgspec
import pytest

from roost.api.views.allocations import AllocationViews
from roost.api.views.networks import network_view
from roost.api.views.nodes import node_view
from roost.model import commands
from tests.api.calls import ask, receive, refusal, send
from tests.api.tenants import administrator
from tests.conformance.jobs import block, job
from tests.core.network.lab import add_hosts, create, tenant
from tests.core.world import World


def test_a_network_is_created_listed_and_deleted(one_node):
    made = one_node.put("/v1/network/app", {"Subnet": "10.200.0.0/29"})
    assert (made["Size"], made["Free"], made["Leases"], made["Services"]) == (6, 6, [], [])
    assert one_node.put("/v1/network/app") == one_node.get("/v1/network/app") == made
    assert [each["Name"] for each in one_node.get("/v1/networks?prefix=ap")] == ["app"]
    one_node.delete("/v1/network/app")
    for method in ("GET", "DELETE"):
        assert '"app" not found' in refusal(one_node, method, "/v1/network/app", status=404)


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("x", {"Subnet": "10.207.1.0/24"}, 'network "ingress"'),
        ("x", {"Subnet": "10.1.0.0/31"}, "too small"),
        ("x", {"Subnet": "fd00::/64"}, "not an IPv4 subnet"),
        ("x", {"Subnet": 24}, "Subnet"),
        ("x", {"Subent": "10.1.0.0/24"}, "Subent"),
        ("a%2Fb", {}, "a network's name"),
        ("@nodes", {}, "a network's name"),
    ],
)
def test_a_bad_network_is_refused_with_the_cause(one_node, name, body, cause):
    assert cause in refusal(one_node, "PUT", f"/v1/network/{name}", body)


def test_a_blocking_list_is_woken_by_a_new_network(one_node):
    index = ask(one_node, "GET", "/v1/networks").index
    waiting = send(one_node, "GET", f"/v1/networks?index={index}")
    one_node.put("/v1/network/news")
    answer = receive(waiting)
    assert answer.index > index
    assert "news" in [each["Name"] for each in answer.json]


@pytest.mark.needs_nomad
def test_nomads_plan_names_the_network_that_has_no_address(one_node):
    early = job("early", block("network", mode="overlay/later"))
    assert "addresses of network later" in one_node.nomad(
        "job", "plan", "-", stdin=early, exits=(1,)
    )


@pytest.fixture
def world():
    world = World()
    add_hosts(world, "n1")
    create(world, "app", "10.200.0.0/22")
    return world


def as_sent(view):
    return json.loads(msgspec.json.encode(view))


def read(world, name):
    return as_sent(asyncio.run(network_view(world.state, world.state.networks[name])))


def test_a_service_lists_only_the_replicas_that_take_connections(world):
    first, _ = world.deploy(tenant(count=2, service="web", ingress=8080))
    world.report("running", first, ready=False)
    (service,) = read(world, "app")["Services"]
    assert (service["Name"], service["Replicas"]) == ("web", ["10.200.0.2"])
    ingress = read(world, "ingress")
    assert [(each["Port"], each["JobID"]) for each in ingress["Ports"]] == [(8080, "web")]
    assert (ingress["Services"], read(world, "app")["Ports"]) == ([], [])


def test_a_network_shows_only_the_leases_ports_and_services_of_jobs_that_may_be_read(world):
    world.deploy(tenant(service="web", ingress=8080))
    world.deploy(tenant("hidden", service="hidden", ingress=8081))
    for name in ("app", "ingress"):
        view = network_view(world.state, world.state.networks[name], "default/web".__eq__)
        network = as_sent(asyncio.run(view))
        assert (network["Held"], [each["JobID"] for each in network["Leases"]]) == (2, ["web"])
        assert "hidden" not in json.dumps(network)


def test_a_lease_names_its_holder_and_the_end_of_its_quarantine(world):
    (holder,) = world.deploy(tenant())
    assert read(world, "app")["Leases"][0]["QuarantinedUntil"] is None
    world.silence("n1")
    network = read(world, "app")
    assert (network["Held"], network["Quarantined"], network["Free"]) == (0, 1, 1021)
    (lease,) = network["Leases"]
    assert (lease["State"], lease["AllocID"], lease["NodeName"]) == ("quarantined", holder.id, "n1")
    assert lease["QuarantinedUntil"].startswith("1970-02-12T16:00")


def test_a_large_network_is_read_as_it_was_while_commits_go_on(world):
    world.deploy(tenant(count=600, cpu=1, memory=10, EphemeralDisk={"SizeMB": 101}))

    async def read_during_a_purge():
        reading = asyncio.create_task(network_view(world.state, world.state.networks["app"]))
        await asyncio.sleep(0)
        assert not reading.done()
        world.stop(purge=True)
        world.settle()
        world.collect_garbage()
        world.do(commands.DeleteNetwork("app"))
        return await reading

    network = as_sent(asyncio.run(read_during_a_purge()))
    assert len({lease["Address"] for lease in network["Leases"]}) == network["Held"] == 600


def test_an_allocation_shows_its_addresses_and_ingress_ports(world):
    (only,) = world.deploy(tenant(service="web", ingress=8080))
    view = as_sent(AllocationViews(world.state, [only]).whole(only, administrator(world.state)))
    assert view["NetworkStatus"] == {
        "Address": "10.200.0.1",
        "Attachments": [
            {"Network": "app", "Address": "10.200.0.1", "Services": ["web"]},
            {"Network": "ingress", "Address": "10.207.0.1", "Services": []},
        ],
    }
    shared = view["AllocatedResources"]["Shared"]
    assert shared["Networks"][0]["Mode"] == "overlay/app"
    assert [(each["Value"], each["HostNetwork"]) for each in shared["Ports"]] == [(8080, "ingress")]


def test_a_node_shows_its_overlay_address_and_its_fence(world):
    def networking(name):
        return node_view(world.state, world.state.nodes[name], administrator(world.state))[
            "Networking"
        ]

    world.add_nodes("new", bridge=True, overlay=True)
    world.add_nodes("plain", network_note="it lacks nftables")
    assert (networking("n1")["OverlayAddress"], networking("n1")["Fenced"]) == ("198.18.0.1", False)
    assert networking("new")["Fenced"]
    assert networking("plain") == {
        "Bridge": False,
        "Overlay": False,
        "Note": "it lacks nftables",
        "Fault": "",
        "Firewall": "",
        "HostNetworks": {},
        "OverlayAddress": "",
        "Fenced": False,
    }
