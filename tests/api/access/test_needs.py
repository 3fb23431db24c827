"""What holds for the need of every route, so that a new one is tested as soon as it exists."""

import re
from functools import cache
from pathlib import Path

import pytest

from roost.api.access.needs import ANY_TOKEN, ANYONE, need_of
from roost.api.app import routes
from tests.api.calls import document
from tests.api.tenants import Holder, credential, furnish, paths, rule, token

NEEDS = {(r.method, r.path.replace(":.+", "")): need_of(r.handler) for r in routes()}
GUARDED = [route for route, need in NEEDS.items() if need is not ANYONE]
CAPABILITIES = sorted({each for need in NEEDS.values() if need for each in need.capabilities})
ALL_VARIABLES = paths("*", "list", "read", "write", "destroy")
ROUTE = r"`(GET|PUT|DELETE) (/[^`]+)`"

ABOUT_THE_CLUSTER = {"/v1/status/leader", "/v1/status/peers", "/v1/regions"}
ABOUT_THE_CLUSTER |= {"/v1/operator/authority"}
ABOUT_ITSELF = {"/v1/acl/token/self", "/v1/acl/policy/self", "/internal/ui/session"}
SHARED = {"/v1/networks", "/v1/network/{id}"}
# `bank` has no move, backup or image. The conformance tests of those try another namespace's.
WITHOUT_A_ROW = {"/v1/volumes/move/{id}", "/v1/backup/{id}", "/v1/backup/{id}/restore"}
WITHOUT_A_ROW |= {"/v1/image/{id}", "/v1/image/{id}/blob/{digest}"}
FOR_NODES = {"/v1/services", "/v1/service/{name}", "/internal/link", "/internal/call/{call_id}"}


@pytest.fixture(scope="module")
def bank(one_node):
    one_node.put("/v1/namespace", {"Name": "other"})
    return furnish(one_node, "bank")


def call(holder, route, place, namespace=None):
    """With a path and a body that name what `place` holds."""
    method, path = route
    kind = "allocation" if "/disk/" in path else path.split("/")[2]  # A disk has its id.
    others = {"node": place.node, "namespace": place.namespace, "network": "net"}
    row = "default" if "/pool/" in path else (place.ids | others).get(kind, place.ids["allocation"])
    target = re.sub(r"{\w+}", place.name, path.replace("{id}", row))
    body = document(place.name, Namespace=place.namespace) | {
        "Volume": {"Name": "v", "NodeID": place.node, "Namespace": place.namespace},
        "Name": "default",
        "Items": {"key": "value"},
        "Signal": "CONT",
    }
    if "/register" in path:
        body["Volume"] |= {"Name": "w", "HostPath": str(holder.cluster.root)}
    query = f"?type=host&namespace={namespace or place.namespace}"
    return holder(method, target + query, body if method == "PUT" else None)


def is_empty(answer):
    found = answer.json if answer.status == 200 else True
    return not (
        any(found["Matches"].values()) if isinstance(found, dict) and "Matches" in found else found
    )


def test_every_route_declares_a_need():
    assert [route for route, need in NEEDS.items() if need is None] == []


def test_only_these_routes_look_at_no_token():
    assert {path for (_, path), need in NEEDS.items() if need is ANYONE} == {
        "/v1/agent/authority",
        "/v1/agent/health",
        "/v1/acl/bootstrap",
        "/internal/join",
        "/internal/root-key",
        "/internal/blob/{namespace}/{digest}",
        *(f"/internal/servers/{step}" for step in ("check", "admit", "promote")),
    }


def test_the_manual_gives_each_routes_need():
    manual = (Path(__file__).parents[3] / "docs/reference/api.md").read_text()
    documented = {}
    for row in re.findall(r"^\| `(?:GET|PUT|DELETE) .*", manual, re.M):
        _, named, needs, *_ = row.split("|")
        found, names = re.findall(ROUTE, named), needs.strip().split("; ")
        documented |= zip(found, names * len(found) if len(names) == 1 else names, strict=True)
    assert documented == {route: need.name for route, need in NEEDS.items()}


@pytest.mark.parametrize(
    "headers", [{}, {"X-Nomad-Token": "wrong\xff"}, {"Authorization": "Bearer "}]
)
def test_no_route_opens_without_a_known_token(one_node, bank, headers):
    for route in GUARDED:
        answer = call(Holder(one_node, "", **headers), route, bank)
        assert (answer.status, answer.text) == (403, "Permission denied"), route


def test_a_token_without_a_policy_is_refused_or_shown_nothing(one_node, bank):
    nobody = token(one_node, "")
    for route in (each for each in GUARDED if each[1] not in ABOUT_THE_CLUSTER | ABOUT_ITSELF):
        for namespace in ("bank", "*"):
            answer = call(nobody, route, bank, namespace)
            assert answer.status == 403 or is_empty(answer), (route, answer.text)


def test_a_nodes_credential_opens_only_the_catalogue_and_its_link(one_node, bank):
    node = credential(one_node, "elsewhere")
    for holder in (node, node.speaking_for(bank.ids["allocation"])):
        opened = {route[1] for route in GUARDED if call(holder, route, bank).status != 403}
        assert opened <= FOR_NODES
    assert [each["Namespace"] for each in node.get("/v1/services?namespace=*")] == ["bank"]


def test_a_token_for_another_namespace_is_refused_or_shown_nothing(one_node, bank):
    stranger = token(one_node, rule("other", *CAPABILITIES, inside=ALL_VARIABLES))
    its_own = ABOUT_THE_CLUSTER | ABOUT_ITSELF | SHARED | {"/v1/namespaces", "/v1/search"}
    its_own |= {"/v1/acl/policies", *WITHOUT_A_ROW}
    for route in GUARDED:
        answer = call(stranger, route, bank)
        assert answer.status == 403 or route[1] in its_own or is_empty(answer), route
        assert "bankthing" not in answer.text or answer.status == 403, route


def test_naming_its_own_namespace_gets_a_token_nothing_of_anothers(one_node, bank):
    stranger = token(one_node, rule("other", *CAPABILITIES) + 'node { policy = "read" }')
    about_nodes = ("/v1/node", "/v1/client/stats", "/v1/client/metadata")
    for route in GUARDED:
        for namespace in ("other", "*"):
            by_id = "{id}" in route[1] and not route[1].startswith((*about_nodes, *SHARED))
            if route[1] in WITHOUT_A_ROW:
                assert call(stranger, route, bank, namespace).status >= 400, route
            elif by_id and "/service/" not in route[1] and "/network/" not in route[1]:
                assert call(stranger, route, bank, namespace).status == 403, route
            elif route[0] == "GET":
                answer = call(stranger, route, bank, namespace)
                assert answer.status != 200 or "bankthing" not in answer.text, route
    for route in ("/v1/jobs", "/v1/job/{job}/plan", "/v1/validate/job", "/v1/volume/host/create"):
        assert call(stranger, ("PUT", route), bank, "*").status == 403, route
    found = call(stranger, ("PUT", "/v1/search"), bank, "*").json["Matches"]
    assert {name for name, ids in found.items() if ids} == {"nodes", "namespaces"}
    assert found["namespaces"] == ["other"]


def test_each_capability_suffices_for_its_routes_and_no_other_does(one_node):
    shop = furnish(one_node, "shop")
    holding = cache(lambda *held: token(one_node, rule("shop", *held)))
    needing = [route for route in GUARDED if NEEDS[route].capabilities]
    for route in sorted(needing, key=lambda each: each[0] == "DELETE"):
        enough = NEEDS[route].capabilities
        kin = "host-volume" if enough[0].startswith("host-volume") else enough  # They imply others.
        rest = [each for each in CAPABILITIES if not each.startswith(kin)]
        assert call(holding(*rest), route, shop).status == 403, route
        for each in enough:
            answer = call(holding(each), route, shop)
            assert answer.status != 403, (route, each, answer.text)


def test_a_policy_for_nodes_agents_operators_or_pools_suffices_for_its_routes(one_node, bank):
    @cache
    def holding(name):
        parts = (each.split(":") for each in name.replace(":delete", ":write").split(" and "))
        label = {"node_pool": '"default"'}
        rules = (f'{area} {label.get(area, "")} {{ policy = "{level}" }}' for area, level in parts)
        return token(one_node, "\n".join(rules))

    absent = type(bank)(**vars(bank) | {"node": "absent"})
    for route, need in NEEDS.items():
        if re.match("(node|agent|operator|node_pool):", need.name):
            policy = need.name.partition(" or ")[0]  # A capability may do in its place.
            assert call(holding(policy), route, absent).status != 403, route
            if not policy.endswith(":read"):
                reader = holding(need.name.partition(":")[0] + ":read")
                assert call(reader, route, absent).status == 403, route


def test_the_anonymous_policy_is_for_requests_without_a_token(one_node, bank):
    anyone = Holder(one_node, "")
    one_node.put("/v1/acl/policy/anonymous", {"Name": "anonymous", "Rules": rule("*", "list-jobs")})
    try:
        assert [each["ID"] for each in anyone.get("/v1/jobs?namespace=bank")] == [bank.name]
        assert anyone("GET", f"/v1/job/{bank.name}{bank.there}").status == 403
        assert NEEDS["GET", "/v1/regions"] is ANY_TOKEN
        assert anyone.get("/v1/regions") == ["global"]
        assert Holder(one_node, "wrong")("GET", "/v1/jobs").status == 403
    finally:
        one_node.delete("/v1/acl/policy/anonymous")
