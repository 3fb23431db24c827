"""What a token for one namespace can do with networks."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.api.calls import refusal
from tests.api.tenants import token


@pytest.fixture
def guest(one_node):
    one_node.put("/v1/namespace/lodgers", {"Name": "lodgers"})
    return token(one_node, 'namespace "lodgers" { policy = "write" }')


def names(holder):
    return {each["Name"] for each in holder.get("/v1/networks")}


def test_a_tenant_has_its_own_networks_and_no_say_in_others(one_node, guest):
    one_node.put("/v1/network/private", {})
    one_node.put("/v1/network/lent", {"SharedWith": ["lodgers"]})
    own = guest("PUT", "/v1/network/own?namespace=lodgers", {"Internal": True}).json
    assert (own["Namespace"], own["SharedWith"], own["Internal"]) == ("lodgers", [], True)
    assert names(guest) == {"ingress", "lent", "own"}
    assert guest("GET", "/v1/network/private").status == 404

    assert guest("PUT", "/v1/network/planted", {}).status == 403
    for name in ("private", "lent", "ingress"):
        assert guest("DELETE", f"/v1/network/{name}?namespace=lodgers").status == 403
        change = {"SharedWith": ["*"]}
        assert guest("PUT", f"/v1/network/{name}?namespace=lodgers", change).status in (400, 403)
    assert one_node.get("/v1/network/private")["SharedWith"] == []
    assert guest("DELETE", "/v1/network/own").status == 200


def test_the_command_line_shares_a_network_and_makes_it_internal(one_node, guest):
    one_node.roost("network", "create", "-n", "lodgers", "--internal", "theirs")
    one_node.roost("network", "update", "theirs", "--share", "default", "--no-internal")
    network = one_node.get("/v1/network/theirs")
    assert (network["SharedWith"], network["Internal"]) == (["default"], False)
    one_node.roost("network", "update", "theirs", "--unshare", "default")
    assert "no --share x" in one_node.roost(
        "network", "update", "theirs", "--unshare=x", exits=(1,)
    )
    assert one_node.get("/v1/network/theirs")["SharedWith"] == []
    one_node.roost("network", "remove", "theirs")


def test_changes_to_a_networks_guests_that_are_made_at_once_all_hold(one_node):
    guests = [f"guest{number}" for number in range(4)]
    for name in guests:
        one_node.put(f"/v1/namespace/{name}", {"Name": name})
    one_node.put("/v1/network/busy", {"SharedWith": guests[:1]})
    changes = ["--internal", "--unshare=guest0", *(f"--share={each}" for each in guests[1:])]
    with ThreadPoolExecutor(len(changes)) as pool:
        list(pool.map(partial(one_node.roost, "network", "update", "busy"), changes))
    network = one_node.get("/v1/network/busy")
    assert (network["SharedWith"], network["Internal"]) == (guests[1:], True)
    one_node.delete("/v1/network/busy")
    assert "not found" in refusal(one_node, "PUT", "/v1/network/busy", {"Share": []}, status=404)
