"""The command line shows the server's verdict, and knows when to stop asking for it."""

from roost.cli.command import Outcome
from roost.cli.rollout import Follower, worst
from tests.conformance.jobs import canaries, deployment, job, update


def status(outcome, blames="", version=1):
    about = {"Version": version, "Service": "web" if version else ""}
    return about | {"Outcome": outcome, "Blames": blames, "Message": str(outcome)}


def after(*statuses):
    follower = Follower()
    for each in statuses:
        follower.take(each)
    return follower.status


def test_a_failure_stands_unless_a_check_may_pass_again():
    assert after(status("failed", "tasks"), status("succeeded"))["Outcome"] == "failed"
    assert after(status("failed", "health"), status("succeeded"))["Outcome"] == "succeeded"


def test_a_version_that_the_server_has_forgotten_is_still_named():
    last = after(status(None), status("failed", version=None))
    assert (last["Outcome"], last["Version"], last["Service"]) == ("failed", 1, "web")


def test_a_failure_outranks_the_higher_exit_statuses():
    assert worst([Outcome.HELD, Outcome.FAILED, Outcome.UNPLACED]) is Outcome.FAILED


def test_job_status_never_calls_a_rolled_back_release_successful(roost, one_node):
    policy = update(canary=1, auto_revert=True)
    roost.run(job("undone", policy))
    one_node.submit(job("undone", policy, release=2))
    canaries(one_node, "undone", 1, 1)
    roost("deployment", "fail", "undone")
    deployment(one_node, "undone", 2)
    printed = roost("job", "status", "undone").out
    assert "was rolled back from version 1: Failed by an operator" in printed
    assert "success" not in printed
    roost.run(job("undone", policy))
    assert roost.json("job", "status", "undone")["Status"]["RolledBackFrom"] is None
