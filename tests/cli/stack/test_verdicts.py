"""The moments of a stack's rollout that a test against a real cluster cannot hold still."""

from roost.cli.rollout.snapshot import Snapshot
from roost.cli.rollout.verdict import Outcome
from roost.cli.stack.verdicts import MOST_RESTARTS, judge_all, worst

DEPLOYED_NS = 100


def snapshot(name, status=None, awaits=(), restarts_ns=(), type="service", needs=None):
    group = {"Name": name, "Count": 1, "MayFinish": True, "DependsOn": needs}
    job = {"ID": name, "Type": type, "Version": 0, "CreateIndex": 1, "Stop": False}
    job |= {"Status": "running", "TaskGroups": [group]}
    allocation = {
        "Name": f"{name}.{name}[0]",
        "JobID": name,
        "JobVersion": 0,
        "TaskGroup": name,
        "NodeID": "n1",
        "ClientStatus": status,
        "DesiredStatus": "run",
        "CreateIndex": 5,
        "TaskStates": {name: {"Events": [{"Type": "Restarting", "Time": t} for t in restarts_ns]}},
    }
    evaluation = {"Status": "complete", "CreateTime": DEPLOYED_NS}
    return Snapshot(job, evaluation, job, None, [allocation] if status else [], [], awaits)


def outcomes(*snapshots):
    verdicts = judge_all({each.submitted["ID"]: each for each in snapshots}, {})
    return [each and each.outcome for each in verdicts.values()]


WEB = snapshot("web", awaits=("db",))


def test_a_dependent_waits_for_as_long_as_its_dependency_gets_on():
    assert outcomes(snapshot("db", "pending"), WEB) == [None, None]
    assert outcomes(snapshot("db", "running"), WEB) == [Outcome.SUCCEEDED, None]


def test_a_job_for_every_node_that_is_held_up_has_not_succeeded_by_having_nothing_to_run():
    everywhere = snapshot("web", awaits=("db",), type="sysbatch")
    assert outcomes(snapshot("db", "pending"), everywhere) == [None, None]


def test_a_dependency_that_has_ended_will_never_be_healthy():
    assert outcomes(snapshot("db", "complete"), WEB) == [Outcome.SUCCEEDED, Outcome.FAILED]


def test_what_is_meant_to_complete_is_followed_to_its_end_though_its_dependent_runs():
    web = snapshot("web", "running", needs=[{"Job": "db", "Condition": "completed"}])
    for status, outcome in (
        ("running", None),
        ("complete", Outcome.SUCCEEDED),
        ("failed", Outcome.FAILED),
    ):
        assert outcomes(snapshot("db", status), web) == [outcome, Outcome.SUCCEEDED]


def test_a_failure_passes_down_a_chain():
    proxy = snapshot("proxy", awaits=("web",))
    assert outcomes(snapshot("db", "failed"), WEB, proxy) == [Outcome.FAILED] * 3


def test_a_dependency_that_keeps_crashing_during_this_deploy_is_given_up():
    earlier = snapshot("db", "pending", restarts_ns=[DEPLOYED_NS - 1] * MOST_RESTARTS)
    assert outcomes(earlier, WEB) == [None, None]
    since = snapshot("db", "pending", restarts_ns=[DEPLOYED_NS + 1] * MOST_RESTARTS)
    assert outcomes(since, WEB) == [Outcome.FAILED] * 2


def test_a_failure_outranks_the_higher_exit_statuses():
    assert worst([Outcome.HELD, Outcome.FAILED, Outcome.UNPLACED]) is Outcome.FAILED
