"""Needs that depend on what is asked for, and rights that change under an open request."""

import asyncio
import json
from http.client import IncompleteRead

import aiohttp
import pytest

from tests.api.calls import document, log_of, receive
from tests.api.tenants import Holder, credential, furnish, paths, rule, set_policy, token
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.everyday import alive

ENDED = (IncompleteRead, ConnectionError)


@pytest.fixture(scope="module")
def bank(one_node):
    return furnish(one_node, "bank")


@pytest.fixture(scope="module")
def shop(one_node):
    return furnish(one_node, "shop")


def mounting(name, source, **request):
    job = document(name, count=0, Namespace="shop")
    job["Job"]["TaskGroups"][0]["Volumes"] = {"v": {"Type": "host", "Source": source, **request}}
    return job


def exec_path(place, script="true"):
    query = json.dumps(["sh", "-c", script]).replace(" ", "%20")
    return f"/v1/client/allocation/{place.ids['allocation']}/exec?task=main&command={query}"


def test_a_job_mounts_only_the_host_volumes_that_its_submitter_may(one_node, shop):
    reader = token(one_node, rule("shop", "submit-job") + 'host_volume "s*" { policy = "read" }')
    refused = reader("PUT", "/v1/jobs", mounting("m", "store"))
    assert (
        refused.text == 'Permission denied: this needs mount-readwrite on the host volume "store"'
    )
    assert reader("PUT", "/v1/job/m/plan", mounting("m", "store")).status == 403
    assert reader("PUT", "/v1/jobs", mounting("m", "etc", ReadOnly=True)).status == 403

    one_node.put("/v1/jobs", mounting("m", "store"))
    assert reader("PUT", "/v1/jobs", mounting("m", "store", ReadOnly=True)).status == 200
    assert reader("PUT", f"/v1/job/m/revert{shop.there}", {"JobVersion": 0}).status == 403


def test_provisioning_makes_a_volume_but_reaches_no_registered_folder(one_node, shop):
    writer = token(one_node, 'namespace "shop" { policy = "write" }')
    assert writer("PUT", "/v1/jobs", mounting("p", "fresh", Provision="once")).status == 200
    assert writer("PUT", "/v1/jobs", mounting("p", shop.name, Provision="once")).status == 403


def test_a_job_stays_out_of_a_pool_that_is_denied_to_its_submitter(one_node, shop):
    one_node.put("/v1/node/pool/gpu", {"Name": "gpu"})
    barred = token(one_node, rule("shop", "submit-job") + 'node_pool "gpu" { policy = "deny" }')
    for pool, status in {"gpu": 403, "all": 403, "default": 200}.items():
        job = document("pooled", count=0, Namespace="shop", NodePool=pool)
        assert barred("PUT", "/v1/jobs", job).status == status, pool


def test_purging_needs_more_than_stopping(one_node, shop):
    stopper = token(one_node, rule("shop", "deregister-job"))
    assert stopper("DELETE", f"/v1/job/none{shop.there}&purge=true").status == 403


def test_a_filter_tells_a_lister_nothing_beyond_the_list(one_node, bank):
    path = f"/v1/jobs{bank.there}&filter=TaskGroups.0.Tasks.0.Driver==raw_exec"
    assert len(token(one_node, rule("bank", "list-jobs", "read-job")).get(path)) == 1
    assert token(one_node, rule("bank", "list-jobs"))("GET", path).status == 400


def test_a_command_in_an_unconfined_task_needs_the_right_to_its_node(one_node, bank):
    holder = token(one_node, rule("bank", "alloc-exec"))
    action = f"/v1/job/{bank.name}/action{bank.there}&task=main&allocID={bank.ids['allocation']}"
    for path in (exec_path(bank), action):
        answer = holder("GET", path)
        assert (answer.status, "alloc-node-exec" in answer.text) == (403, True)


def test_lists_across_namespaces_hold_what_the_token_may_read(one_node, bank, shop):
    rules = 'namespace "shop" { policy = "read" }\nnode { policy = "read" }\n'
    reader = token(one_node, rules + 'node_pool "*" { policy = "read" }')
    lists = "jobs allocations evaluations deployments services volumes volumes/claims"
    for path in (*lists.split(), f"node/{shop.node}/allocations", "node/pool/default/jobs"):
        found = reader.get(f"/v1/{path}?namespace=*&type=host")
        assert {each["Namespace"] for each in found} == {"shop"}, path


def test_events_are_those_that_the_token_may_read(one_node, bank, shop):
    stream = token(one_node, rule("shop", "read-job")).begin("/v1/event/stream?namespace=*")
    one_node.put("/v1/jobs", document("last", count=0, Namespace="shop"))
    events = []
    for line in stream.getresponse():
        events += json.loads(line).get("Events", ())
        if any(each["Key"] == "last" for each in events):
            break
    stream.close()
    assert {each["Namespace"] for each in events} == {"shop"}


def test_a_plan_names_no_job_of_another_namespace(one_node, bank, shop):
    big = {"Resources": {"CPU": 1, "MemoryMB": 10_000}}
    one_node.put("/v1/jobs", document("low", task=big, Priority=10, Namespace="bank"))
    wait(lambda: one_node.get(f"/v1/job/low/allocations{bank.there}"), "low to be placed")
    jobs.allow_preemption(one_node)
    writer = token(one_node, 'namespace "shop" { policy = "write" }')

    plan = writer(
        "PUT", "/v1/job/high/plan", document("high", 1, big, Priority=90, Namespace="shop")
    )

    assert plan.json["Annotations"]["PreemptedAllocs"] == [{"ID": "", "Name": "", "JobID": ""}]


def test_each_right_to_a_variable_is_its_own(one_node, bank):
    path, items = f"/v1/var/app/key{bank.there}", {"Items": {"a": "hidden"}}
    calls = {"write": ("PUT", path, items), "read": ("GET", path), "destroy": ("DELETE", path)}
    holders = {each: token(one_node, rule("bank", inside=paths("app/*", each))) for each in calls}
    for needed, request in calls.items():
        allowed = [held for held, holder in holders.items() if holder(*request).status != 403]
        assert allowed == [needed]
    one_node.put(path, items)

    lost = holders["write"]("PUT", f"{path}&cas=1", {"Items": {"a": "b"}})
    assert (lost.status, lost.json["Items"]) == (409, None)
    assert [each["Path"] for each in holders["read"].get("/v1/vars?namespace=*")] == ["app/key"]
    in_body = items | {"Namespace": "default"}
    assert holders["write"]("PUT", "/v1/var/app/key", in_body).status == 403


def test_a_node_reads_the_variables_of_its_own_allocations_only(one_node, bank, shop):
    own, allocation = f"/v1/var/nomad/jobs/{bank.name}", bank.ids["allocation"]
    for place in (bank, shop):
        one_node.put(own + place.there, {"Items": {"of": place.namespace}})
    node = credential(one_node, bank.node)
    job = node.speaking_for(allocation)

    assert job.get(own)["Items"] == {"of": "bank"}
    assert [each["Namespace"] for each in job.get("/v1/vars?namespace=*")] == ["bank"]
    assert job("GET", own + shop.there).status == 403
    assert job("PUT", own, {"Items": {"a": "b"}}).status == 403
    impostors = (credential(one_node, "other"), token(one_node, rule("bank", "read-job")))
    for holder in (node, *(each.speaking_for(allocation) for each in impostors)):
        assert holder("GET", own + bank.there).status == 403


def test_a_policy_attached_to_a_job_widens_its_variables(one_node, bank, shop):
    job = Holder(one_node, one_node.token).speaking_for(bank.ids["allocation"])
    path = f"/v1/var/{shop.name}{shop.there}"
    assert job("GET", path).status == 403

    attached = {"Namespace": "bank", "JobID": bank.name}
    set_policy(one_node, "wide", rule("shop", inside=paths(shop.name, "read")), JobACL=attached)
    assert job.get(path)["Items"] == {"key": "shopthing-secret"}

    one_node.delete("/v1/acl/policy/wide")
    assert job("GET", path).status == 403


def test_a_blocking_query_ends_when_its_token_is_deleted(one_node, bank):
    holder = token(one_node, rule("bank", "list-jobs"))
    blocked = holder.begin(f"/v1/jobs{bank.there}&index={10**9}")
    holder.get(f"/v1/jobs{bank.there}")  # By its answer, the first has been let in.
    one_node.delete(f"/v1/acl/token/{holder.accessor}")
    assert receive(blocked).status == 403


def test_streams_are_cut_when_their_policy_narrows(one_node, bank):
    holder = token(one_node, rule("bank", "read-job", "read-logs"))
    logs = f"/v1/client/fs/logs/{bank.ids['allocation']}?task=main&type=stdout"
    # A test that took the node's credential has ended its link.
    wait(lambda: holder("GET", logs).status == 200, "the node's link")
    logs += "&follow=true"
    streams = [holder.begin(path).getresponse() for path in (logs, f"/v1/event/stream{bank.there}")]
    assert [each.status for each in streams] == [200, 200]

    set_policy(one_node, holder.policy, rule("bank", "list-jobs"))

    for stream in streams:
        with stream, pytest.raises(ENDED):
            stream.read()
    assert "Traceback" not in log_of(one_node)


def test_a_command_ends_with_the_token_that_began_it(one_node, bank, tmp_path):
    holder = token(one_node, rule("bank", "alloc-exec", "alloc-node-exec"))
    url = one_node.address + exec_path(bank, f"echo $$ > {tmp_path}/pid; echo; exec sleep 600")

    async def converse():
        async with aiohttp.ClientSession(headers=holder.headers) as http:
            socket = await http.ws_connect(url.replace(";", "%3B"))
            while not await socket.receive_json():
                pass
            one_node.delete(f"/v1/acl/token/{holder.accessor}")
            async for _ in socket:
                pass

    asyncio.run(asyncio.wait_for(converse(), 30))
    wait(lambda: not alive((tmp_path / "pid").read_text().strip()), "the command to die")


def test_a_blocking_query_ends_when_its_token_expires(one_node, bank):
    holder = token(one_node, rule("bank", "list-jobs"), ExpirationTTL="2s")
    answer = holder("GET", f"/v1/jobs{bank.there}&index={10**9}")
    assert answer.status == 403
