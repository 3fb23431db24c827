"""How each of a stack's rollouts has ended. A pure function of their snapshots.

A job alone stops waiting for a dependency, but here that is being followed too. So its dependents
wait on, until it is clear that it will not get far enough. One that is meant to complete is
followed until it has, even if nothing waits for it this time.

One that is never restarted and serves nobody is likely to be meant to complete too, as a backup is.
But it may be a worker that never ends, so it is only marked as unfinished.
"""

from collections.abc import Mapping

from roost.cli.describe import is_active, task_events
from roost.cli.rollout.snapshot import Snapshot
from roost.cli.rollout.verdict import Outcome, Verdict, judge
from roost.model.problem import quoted

MOST_RESTARTS = 3
"""Of a dependency that is awaited. Without a limit, one that crashes would be awaited for ever."""

_WORST_FIRST = (Outcome.FAILED, Outcome.UNPLACED, Outcome.HELD, Outcome.SUCCEEDED)


def judge_all(
    snapshots: Mapping[str, Snapshot], failures: Mapping[str, Verdict]
) -> dict[str, Verdict | None]:
    """`snapshots` has each job after those that it depends on. `failures` are settled already."""
    verdicts: dict[str, Verdict | None] = {}
    groups = (group for each in snapshots.values() for group in each.submitted["TaskGroups"])
    needs = [need for group in groups for need in group["DependsOn"] or ()]
    needed = {each["Job"] for each in needs if each["Condition"] == "healthy"}
    to_complete = {each["Job"] for each in needs if each["Condition"] == "completed"}
    awaited = to_complete.union(*(each.awaits for each in snapshots.values()))
    for job_id, snapshot in snapshots.items():
        verdict = judge(snapshot)
        is_hopeful = verdict is None or verdict.outcome is Outcome.SUCCEEDED
        if job_id in failures:
            verdict = failures[job_id]
        elif verdict and verdict.blames_dependency:
            verdict = _given_up(snapshot, snapshots, verdicts)
        elif is_hopeful and job_id in awaited and _keeps_crashing(snapshot):
            sentence = f"{snapshot.subject} keeps failing."
            verdict = Verdict(Outcome.FAILED, sentence, blames_tasks=True)
        elif is_hopeful and job_id in to_complete and any(map(is_active, snapshot.current)):
            verdict = None
        elif verdict and is_hopeful and job_id not in needed and _runs_once(snapshot):
            sentence = f"{snapshot.subject} still runs, and is not restarted if it fails."
            verdict = Verdict(Outcome.SUCCEEDED, sentence, is_unfinished=True)
        verdicts[job_id] = verdict
    return verdicts


def worst(outcomes: list[Outcome]) -> Outcome:
    return min(outcomes, key=_WORST_FIRST.index, default=Outcome.SUCCEEDED)


def _given_up(
    snapshot: Snapshot, snapshots: Mapping[str, Snapshot], verdicts: Mapping[str, Verdict | None]
) -> Verdict | None:
    for other in snapshot.awaits:
        verdict = verdicts.get(other)
        if other not in snapshots:
            outcome, fate = Outcome.FAILED, "is no part of this deploy"
        elif verdict is None:
            continue
        elif verdict.outcome is Outcome.FAILED:
            fate = "cannot start either" if verdict.blames_dependency else "has failed"
            outcome = Outcome.FAILED
        elif verdict.outcome is not Outcome.SUCCEEDED:
            outcome, fate = verdict.outcome, "is waiting itself"
        elif any(map(is_active, snapshots[other].current)):
            continue
        else:
            outcome, fate = Outcome.FAILED, "has ended without meeting the condition"
        name = (other in snapshots and snapshots[other].service) or other
        sentence = f"{snapshot.subject} depends on {quoted(name)}, which {fate}."
        return Verdict(outcome, sentence, blames_dependency=True)
    return None


def _runs_once(snapshot: Snapshot) -> bool:
    group = snapshot.submitted["TaskGroups"][0]
    networks = group.get("Networks") or ()
    publishes = any(each["ReservedPorts"] or each["DynamicPorts"] for each in networks)
    once = group["MayFinish"] and group.get("RestartPolicy", {}).get("Attempts") == 0
    return once and not publishes and any(map(is_active, snapshot.current))


def _keeps_crashing(snapshot: Snapshot) -> bool:
    """Only after its deployment, which judges it until then."""
    if snapshot.deployment and snapshot.deployment["Status"] == "running":
        return False
    since_ns = snapshot.evaluation["CreateTime"]
    restarts = (
        sum(event["Type"] == "Restarting" and event["Time"] >= since_ns for _, event in events)
        for events in map(task_events, filter(is_active, snapshot.current))
    )
    return max(restarts, default=0) >= MOST_RESTARTS
