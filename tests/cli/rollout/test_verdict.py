"""The moments of a rollout that a test against a real server cannot hold still."""

import pytest

from roost.cli.rollout.snapshot import Snapshot
from roost.cli.rollout.verdict import Outcome, judge

BLOCKED = [{"Status": "blocked", "ModifyIndex": 9, "FailedTGAllocs": {"g": {}}}]


def allocation(status, slot=0, created=5, desired="run", node="n1"):
    return {
        "Name": f"j.g[{slot}]",
        "JobID": "j",
        "JobVersion": 1,
        "TaskGroup": "g",
        "NodeID": node,
        "ClientStatus": status,
        "DesiredStatus": desired,
        "CreateIndex": created,
    }


def outcome(
    *allocations, type="service", deployment=None, evaluations=(), evaluation="complete", **now
):
    job = {
        "ID": "j",
        "Type": type,
        "Version": 1,
        "CreateIndex": 1,
        "Stop": False,
        "Status": "running",
    }
    job["TaskGroups"] = [{"Name": "g", "Count": 1}]
    deployed = deployment and {
        "ID": "d",
        "Status": deployment,
        "StatusDescription": "",
        "TaskGroups": {},
    }
    verdict = judge(
        Snapshot(
            job, {"Status": evaluation}, job | now, deployed, list(allocations), list(evaluations)
        )
    )
    return verdict and verdict.outcome


@pytest.mark.parametrize(
    ("deployment", "expected"),
    [
        ("running", None),
        ("successful", Outcome.SUCCEEDED),
        ("paused", Outcome.HELD),
        ("cancelled", Outcome.FAILED),
        ("failed", Outcome.FAILED),
    ],
)
def test_running_allocations_do_not_overrule_their_deployment(deployment, expected):
    assert outcome(allocation("running"), deployment=deployment) is expected


def test_a_version_that_deployed_before_it_was_superseded_has_succeeded():
    assert outcome(deployment="successful", Version=2) is Outcome.SUCCEEDED


def test_a_job_of_the_same_name_and_version_may_be_another_job():
    assert outcome(allocation("running"), CreateIndex=7) is Outcome.FAILED


def test_a_failed_evaluation_fails():
    assert outcome(allocation("running"), evaluation="failed") is Outcome.FAILED


def test_only_a_slots_newest_allocation_counts():
    assert outcome(allocation("failed"), allocation("running", created=6)) is Outcome.SUCCEEDED
    assert outcome(allocation("complete"), allocation("pending", created=6), type="batch") is None


def test_a_failure_in_a_slot_that_was_scaled_away_does_not_count():
    assert outcome(allocation("running"), allocation("failed", slot=1)) is Outcome.SUCCEEDED


def test_work_has_no_place_only_once_nothing_is_making_room():
    assert outcome(allocation("running", desired="stop"), evaluations=BLOCKED) is None
    assert outcome(allocation("complete", desired="stop"), evaluations=BLOCKED) is Outcome.UNPLACED


def test_a_finished_batch_job_whose_allocations_are_no_longer_kept_has_succeeded():
    assert outcome(type="batch", Status="dead") is Outcome.SUCCEEDED


def test_a_batch_job_that_was_lost_has_not():
    lost = allocation("lost", desired="stop")
    assert outcome(lost, type="batch", Status="dead") is Outcome.FAILED


def test_a_system_job_needs_each_of_its_nodes():
    first = allocation("running")
    assert outcome(first, allocation("pending", node="n2"), type="system") is None
    assert outcome(first, allocation("running", node="n2"), type="system") is Outcome.SUCCEEDED


def test_a_system_job_that_lacks_room_on_one_node_has_not_succeeded():
    assert outcome(allocation("running"), type="system", evaluations=BLOCKED) is Outcome.UNPLACED


def test_an_allocation_on_a_silent_node_ends_the_wait_unless_another_stands_in():
    silent = allocation("unknown")
    assert outcome(silent) is Outcome.UNPLACED
    assert outcome(silent, allocation("running", created=6)) is Outcome.SUCCEEDED


def test_an_original_that_outlasted_its_stand_in_fills_the_slot():
    stand_in = allocation("complete", created=6, desired="stop")
    assert outcome(allocation("running"), stand_in) is Outcome.SUCCEEDED
