"""What a live Nomad shows of its own objects can be sent to Roost as it is."""

import uuid

import pytest

from roost.formats.nomad import review_job
from tests.api.calls import ask, document
from tests.conformance.cluster import wait

KEPT = {"CreateIndex": 11, "ModifyIndex": 12, "Hash": "AAAA"}
SCHEDULER = "/v1/operator/scheduler/configuration"


@pytest.mark.parametrize("day", [86_400 * 10**9, "24h0m0s"])
def test_a_node_pool_is_accepted(one_node, day):
    scheduling = {"SchedulerAlgorithm": "spread", "MemoryOversubscriptionEnabled": True}
    pool = {"Name": "gpu", "NodeIdentityTTL": day, "SchedulerConfiguration": scheduling}
    assert one_node.put("/v1/node/pools", pool | KEPT) is None
    stored = one_node.get("/v1/node/pool/gpu")
    assert stored["SchedulerConfiguration"]["SchedulerAlgorithm"] == "spread"


def test_a_pools_own_identity_lifetime_gets_a_warning(one_node):
    answer = one_node.put("/v1/node/pools", {"Name": "gpu", "NodeIdentityTTL": "1h0m0s"})
    assert "NodeIdentityTTL has no effect" in answer["Warnings"][0]


def test_a_namespace_that_names_the_default_of_everything_is_accepted(one_node):
    default = {"Default": "default", "Allowed": None, "Denied": []}
    blocks = {f"{each}Configuration": default for each in ("NodePool", "Vault", "Consul")}
    one_node.put("/v1/namespace", {"Name": "shop", "Capabilities": None} | blocks | KEPT)
    assert one_node.get("/v1/namespace/shop")["Name"] == "shop"


def test_scheduler_settings_are_accepted_as_they_are_read(one_node):
    read = one_node.get(SCHEDULER)
    read["SchedulerConfig"] |= {"MemoryOversubscriptionEnabled": True}
    one_node.put(SCHEDULER, read)
    assert one_node.get(SCHEDULER)["SchedulerConfig"]["PreemptionConfig"]["SystemSchedulerEnabled"]


def test_a_token_keeps_its_secret_its_role_and_its_expiry(one_node):
    role_id, accessor_id, secret = (str(uuid.uuid4()) for _ in range(3))
    role = {"ID": role_id, "Name": "watchers", "Policies": [{"Name": "nodes"}]} | KEPT
    token = {
        "AccessorID": accessor_id,
        "SecretID": secret,
        "Type": "client",
        "Roles": [{"ID": role_id, "Name": "watchers"}],
        "ExpirationTTL": "1h0m0s",
        "ExpirationTime": "2099-01-01T00:00:00Z",
    } | KEPT
    one_node.put("/v1/acl/policy/nodes", {"Rules": 'node { policy = "read", }'} | KEPT)
    one_node.put("/v1/acl/role", role)
    made = one_node.put("/v1/acl/token", token)
    assert (made["AccessorID"], made["ExpirationTime"][:10]) == (accessor_id, "2099-01-01")
    assert ask(one_node, "GET", "/v1/nodes", headers={"X-Nomad-Token": secret}).status == 200

    one_node.delete(f"/v1/acl/token/{accessor_id}")
    assert ask(one_node, "PUT", f"/v1/acl/token/{accessor_id}", token).status == 404
    assert "UUID" in ask(one_node, "PUT", "/v1/acl/token", token | {"SecretID": "abc"}).text


def test_a_hash_changes_with_its_object_and_only_then(one_node):
    def hash_after(name):
        made = one_node.put("/v1/acl/token", token | {"Name": name})
        listed = {each["AccessorID"]: each for each in one_node.get("/v1/acl/tokens")}
        assert listed[made["AccessorID"]]["Hash"] == made["Hash"]
        return made["Hash"]

    token = one_node.put("/v1/acl/token", {"Name": "a", "Type": "management"})
    assert token["Hash"] == hash_after("a") != hash_after("b")


@pytest.mark.parametrize(
    ("method", "tail"),
    [
        ("DELETE", "versions/v1/tag"),
        ("PUT", "versions/v1/tag"),
        ("DELETE", "summary"),
        ("DELETE", "anything?purge=true"),
    ],
)
def test_an_unknown_route_below_a_job_is_not_taken_for_another_job(one_node, method, tail):
    answer = ask(one_node, method, f"/v1/job/web/{tail}", {})
    assert (answer.status, answer.text[:18]) == (404, "Roost has no route")


def test_a_job_with_a_slash_is_removed_and_so_is_one_that_is_gone(one_node):
    one_node.put("/v1/jobs", document("team/web", count=0))
    for job in ("team/web", "gone", "gone/dispatch-1-abc", "gone/periodic-1"):
        assert ask(one_node, "DELETE", f"/v1/job/{job}?purge=true").status == 200
    assert ask(one_node, "GET", "/v1/job/team/web").status == 404


def test_a_job_runs_in_spite_of_what_nomad_added_but_not_of_what_its_author_wrote(one_node):
    def rule(attribute, operator, value):
        return {"LTarget": f"${{attr.{attribute}}}", "Operand": operator, "RTarget": value}

    added = {
        "Constraints": [
            rule("consul.version", "semver", ">= 1.8.0"),
            rule("vault.version", "semver", ">= 0.6.1"),
            rule("nomad.service_discovery", "=", "true"),
            rule("nomad.version", "semver", ">= 1.7.0-a"),
            rule("os.signals", "set_contains", "SIGHUP,SIGUSR1"),
        ],
        "Identity": {"Name": "default", "Audience": ["nomadproject.io"]},
        "Identities": [{"Name": "consul_default", "Audience": ["consul.io"], "Env": False}],
    }
    own = {"Constraints": [rule("plugins.cni.version.macvlan", "semver", ">= 1.0.0")]}
    one_node.put("/v1/jobs", document("own", task=own))
    one_node.put("/v1/jobs", document("moved", task=added))
    wait(lambda: one_node.running("moved"), "the exported job")
    assert one_node.allocations("own") == []


def test_an_identity_that_the_task_would_read_is_still_refused():
    task = {"Identities": [{"Name": "consul_default", "Env": True}]}
    (error,) = review_job(document("web", task=task)["Job"]).errors
    assert "without its token" in error.message
