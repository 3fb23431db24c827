import json
from contextlib import closing

import pytest

from tests.api.calls import send
from tests.api.tenants import rule, token
from tests.conformance import jobs
from tests.conformance.cluster import ApiError, wait


@pytest.fixture(scope="module")
def cluster(one_node):
    one_node.submit(jobs.job("web", jobs.update()))
    jobs.runs(one_node, "web", 1)
    return one_node


@pytest.mark.parametrize(
    ("job", "body", "status", "said"),
    [
        ("web", {"BatchSize": 0}, 400, "BatchSize must be from 1"),
        ("web", {"BatchWait": 2**64}, 400, "BatchWait must be from 0"),
        ("web", {"BatchWait": "5s"}, 400, "BatchWait"),
        ("web", {"Group": "nope"}, 400, 'has no running task in group "nope"'),
        ("nope", {}, 404, "job not found"),
    ],
)
def test_a_bad_restart_is_refused_by_name(cluster, job, body, status, said):
    with pytest.raises(ApiError, match=said) as refusal:
        cluster.put(f"/v1/job/{job}/restart", body)
    assert refusal.value.status == status


def test_a_reader_may_follow_a_restart_but_not_begin_or_cancel_one(cluster):
    reader = token(cluster, rule("default", "read-job"))
    for path in ("/v1/job/web/restart", "/v1/job/web/restart/cancel"):
        assert "needs alloc-lifecycle" in reader("PUT", path, {}).text

    asked = token(cluster, rule("default", "alloc-lifecycle"))("PUT", "/v1/job/web/restart", {})

    wait(lambda: reader("GET", "/v1/job/web/restarts").json[0]["Status"] == "successful", "its end")
    (restart,) = reader("GET", "/v1/job/web/restarts").json
    assert restart["ID"] == asked.json["RestartID"]
    assert [(a["Name"], a["Stage"]) for a in restart["Allocations"]] == [("web.g[0]", "done")]


def test_a_restart_is_in_the_event_stream_under_its_jobs_id(cluster):
    asked = cluster.put("/v1/job/web/restart", {})
    path = f"/v1/event/stream?topic=Restart:web&index={asked['Index']}"
    seen = []
    with closing(send(cluster, "GET", path)) as connection:
        for line in connection.getresponse():
            seen += json.loads(line).get("Events", [])
            if seen and seen[-1]["Type"] == "RestartEnded":
                break
    assert {each["Key"] for each in seen} == {asked["RestartID"]}
    assert seen[0]["Type"] == "RestartStarted"
    first, last = (each["Payload"]["Restart"] for each in (seen[0], seen[-1]))
    assert (first["Status"], first["Restarted"]) == ("running", 0)
    assert (last["JobID"], last["Status"], last["Restarted"]) == ("web", "successful", 1)
