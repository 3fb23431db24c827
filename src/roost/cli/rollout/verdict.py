"""Whether a rollout is over, and how it ended. A pure function of a snapshot.

- A deployment must have succeeded. With or without one, every allocation must run, or in a batch
  job be complete: an unchanged job that once deployed well may be broken today.
- Work without a place ends the wait only when nothing else moves, since whatever moves may make
  room: a batch job larger than the cluster runs in waves. So does work on a silent node.
- A dependency on another job that is not met ends the wait, for that job is not being followed.
  One between the job's own groups is waited for, unless a batch job's failure holds it up.
- A newer version ends the wait, unless this one's deployment had already come to an end.
"""

import enum
from dataclasses import dataclass

from roost.cli.describe import awaited_action, deployment_command, is_active, lacks_a_place
from roost.cli.output import counted
from roost.cli.rollout.snapshot import Snapshot
from roost.model.problem import quoted


class Outcome(enum.IntEnum):
    """The values are exit statuses."""

    SUCCEEDED = 0
    FAILED = 1
    UNPLACED = 2
    HELD = 3


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    sentence: str
    blames_tasks: bool = False
    blames_dependency: bool = False
    may_recover: bool = False  # A failure that the next snapshot may not have.
    is_unfinished: bool = False  # It runs once, and its result is still to come.


def judge(snapshot: Snapshot) -> Verdict | None:
    """How the rollout ended, or None while it goes on."""
    name = snapshot.subject
    deployment = snapshot.deployment or {}
    status = deployment.get("Status")
    if snapshot.evaluation["Status"] == "failed":
        cause = snapshot.evaluation.get("StatusDescription")
        return Verdict(Outcome.FAILED, f"{name} could not be scheduled: {cause}")
    if snapshot.submitted["Stop"]:
        return Verdict(Outcome.SUCCEEDED, f"{name} is stopped in this version.")
    if status == "failed":
        sentence = f"{name} did not deploy: {deployment['StatusDescription']}"
        return Verdict(Outcome.FAILED, sentence, blames_tasks=True)
    if fate := _overtaken(snapshot):
        if status == "successful":
            return Verdict(Outcome.SUCCEEDED, f"{name} was deployed, and has since been {fate}.")
        return Verdict(Outcome.FAILED, f"{name} was {fate} before this version was up.")
    if status == "cancelled":
        return Verdict(Outcome.FAILED, f"{name} did not deploy: {deployment['StatusDescription']}")
    if action := awaited_action(deployment):
        state = "has healthy canaries, and " if action == "promote" else ""
        command = deployment_command(action, deployment)
        return Verdict(Outcome.HELD, f"{name} {state}waits for `{command}`.")
    if snapshot.other_awaited:
        jobs = ", ".join(map(quoted, snapshot.other_awaited))
        sentence = f"{name} waits for {jobs}, which it depends on."
        return Verdict(Outcome.UNPLACED, sentence, blames_dependency=True)
    if status in (None, "successful") and (verdict := _by_allocations(name, snapshot)):
        return verdict
    return None if snapshot.is_moving else _stalled(name, snapshot)


def _stalled(name: str, snapshot: Snapshot) -> Verdict | None:
    if lacks_a_place(snapshot.evaluations):
        return Verdict(Outcome.UNPLACED, f"{name} cannot be placed now, and starts when it can.")
    if silent := sum(each["ClientStatus"] == "unknown" for each in snapshot.current):
        some = counted(silent, snapshot.terms.allocation)
        sentence = f"{name} waits for word of {some} from a silent node."
        return Verdict(Outcome.UNPLACED, sentence)
    has_failed = any(each["ClientStatus"] == "failed" for each in snapshot.current)
    if snapshot.awaits and snapshot.is_batch and has_failed:
        sentence = f"{name} has a group that waits for another, and an allocation has failed."
        return Verdict(Outcome.UNPLACED, sentence, blames_tasks=True)
    return None


def _overtaken(snapshot: Snapshot) -> str | None:
    job, submitted = snapshot.job, snapshot.submitted
    if job is None or job["CreateIndex"] != submitted["CreateIndex"]:
        return "purged"
    if job["Stop"]:
        return "stopped"
    if job["Version"] != submitted["Version"]:
        return f"superseded by version {job['Version']}"
    return None


def _by_allocations(name: str, snapshot: Snapshot) -> Verdict | None:
    noun = snapshot.terms.allocation
    total = counted(sum(group.wanted for group in snapshot.groups), noun)
    failed = sum(allocation["ClientStatus"] == "failed" for allocation in snapshot.current)
    # Until a batch job is dead, its failed allocations may yet be tried again.
    is_over = (
        snapshot.job is not None
        and snapshot.job["Status"] == "dead"
        and not any(map(is_active, snapshot.current))
    )
    if failed and (is_over or not snapshot.is_batch):
        sentence = f"{name} failed in {failed} of {total}."
        return Verdict(Outcome.FAILED, sentence, blames_tasks=True)
    if lacks_a_place(snapshot.evaluations):  # An older version may fill the slots meanwhile.
        return None
    if all(group.done >= group.wanted for group in snapshot.groups):
        # A service has one task, so only its health check can be the cause.
        if snapshot.service and (relapsed := sum(group.relapsed for group in snapshot.groups)):
            sentence = f"{name} is unhealthy in {relapsed} of {total}."
            return Verdict(Outcome.FAILED, sentence, may_recover=True)
        state = "is complete" if snapshot.is_complete else "is running"
        return Verdict(Outcome.SUCCEEDED, f"{name} {state}, with {total}.")
    if snapshot.is_batch and is_over:
        # Its allocations were lost, or they are no longer kept and the server remembers the end.
        if any(allocation["ClientStatus"] == "lost" for allocation in snapshot.allocations):
            return Verdict(Outcome.FAILED, f"{name} ended with {noun}s lost with their node.")
        return Verdict(Outcome.SUCCEEDED, f"{name} has nothing left to run.")
    return None
