from base64 import b64decode

from tests.api.calls import ask, document, receive, refusal, send


def parent(cluster, name, **kind):
    receipt = cluster.put("/v1/jobs", document(name, Type="batch", **kind))
    assert receipt["EvalID"] == ""


def test_a_token_dispatches_once_and_the_parents_summary_hears_of_it(one_node):
    parent(one_node, "hook", ParameterizedJob={})
    index = ask(one_node, "GET", "/v1/job/hook/summary").index
    waiting = send(one_node, "GET", f"/v1/job/hook/summary?index={index}")
    path = "/v1/job/hook/dispatch/payload?idempotency_token=t"
    [child] = {ask(one_node, "PUT", path, b"\xff").json["DispatchedJobID"] for _ in range(2)}
    assert b64decode(one_node.get(f"/v1/job/{child}")["Payload"]) == b"\xff"
    assert sum(receive(waiting).json["Children"].values()) == 1
    assert "base64" in refusal(one_node, "PUT", "/v1/job/hook/dispatch", {"Payload": "!"})


def test_a_periodic_job_plans_its_next_launch_and_can_be_forced(one_node):
    leap = {"Periodic": {"Specs": ["0 3 29 2 *"]}}
    plan = one_node.put("/v1/job/leap/plan", document("leap", Type="batch", **leap))
    assert "-02-29T03:00:00" in plan["NextPeriodicLaunch"]
    parent(one_node, "leap", **leap)
    evaluation = one_node.put("/v1/job/leap/periodic/force", {})["EvalID"]
    assert one_node.get(f"/v1/evaluation/{evaluation}")["JobID"].startswith("leap/periodic-")
