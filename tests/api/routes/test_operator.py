import pytest

from tests.api.calls import document, refusal
from tests.conformance import jobs
from tests.conformance.cluster import wait

SETTINGS = "/v1/operator/scheduler/configuration"


def test_the_settings_change_only_from_the_index_that_was_read(one_node):
    before = one_node.get(SETTINGS)["SchedulerConfig"]
    path = f"{SETTINGS}?cas={before['ModifyIndex']}"

    assert one_node.put(path, before | {"SchedulerAlgorithm": "spread"})["Updated"]
    assert not one_node.put(path, before)["Updated"]

    after = one_node.get(SETTINGS)["SchedulerConfig"]
    assert after["SchedulerAlgorithm"] == "spread"
    assert after["PreemptionConfig"] == before["PreemptionConfig"]


@pytest.mark.parametrize(
    "body",
    [
        {"SchedulerAlgorithm": "best"},
        {"PreemptionConfig": {"Service": True}},
        {"RejectJobRegistration": True},
        {"PauseEvalBroker": True},
    ],
)
def test_a_setting_that_roost_lacks_is_refused_by_name(one_node, body):
    assert next(iter(body)) in refusal(one_node, "PUT", SETTINGS, body)


def test_a_plan_and_both_allocations_tell_of_an_eviction(one_node):
    big = {"Resources": {"CPU": 1, "MemoryMB": 10_000}}
    one_node.put("/v1/jobs", document("low", task=big, Type="batch", Priority=10))
    (low,) = jobs.runs(one_node, "low", 1)
    jobs.allow_preemption(one_node)
    urgent = document("high", task=big, Priority=90)

    planned = one_node.put("/v1/job/high/plan", urgent)["Annotations"]
    one_node.put("/v1/jobs", urgent)

    assert planned["DesiredTGUpdates"]["g"]["Preemptions"] == 1
    assert [each["ID"] for each in planned["PreemptedAllocs"]] == [low["ID"]]
    (high,) = jobs.runs(one_node, "high", 1)
    assert high["PreemptedAllocations"] == [low["ID"]]
    low = one_node.get(f"/v1/allocation/{low['ID']}")
    assert (low["DesiredStatus"], low["PreemptedByAllocation"]) == ("evict", high["ID"])


def test_collecting_garbage_forgets_a_stopped_job(one_node):
    one_node.put("/v1/jobs", document("old"))
    jobs.stop(one_node, "old")
    one_node.put("/v1/system/gc")
    wait(lambda: one_node.get("/v1/jobs?prefix=old") == [], "the job to be forgotten")


def test_the_metrics_count_missed_wakeups(one_node):
    counts = {each["Name"]: each["Count"] for each in one_node.get("/v1/metrics")["Counters"]}
    assert counts["roost.scheduler.missed_wakeups"] == 0
