"""How each of a stack's rollouts has ended. A pure function of their snapshots.

A job alone stops waiting for a dependency, but here that is being followed too. So its dependents
wait on, until it is clear that it will not get far enough.
"""

from collections.abc import Mapping

from roost.cli.describe import is_active, task_states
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
    for job_id, snapshot in snapshots.items():
        verdict = failures.get(job_id) or judge(snapshot)
        if verdict and verdict.blames_dependency and job_id not in failures:
            for other in snapshot.awaits:
                if other in verdicts and _keeps_crashing(snapshots[other], verdicts[other]):
                    sentence = f"Job {quoted(other)} keeps failing."
                    verdicts[other] = Verdict(Outcome.FAILED, sentence, blames_tasks=True)
            verdict = _given_up(snapshot, snapshots, verdicts)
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
            outcome, fate = Outcome.FAILED, "has failed"
        elif verdict.outcome is not Outcome.SUCCEEDED:
            outcome, fate = verdict.outcome, "is waiting itself"
        elif any(map(is_active, snapshots[other].current)):
            continue
        else:
            outcome, fate = Outcome.FAILED, "has ended without meeting the condition"
        name = quoted(snapshot.submitted["ID"])
        sentence = f"Job {name} depends on {quoted(other)}, which {fate}."
        return Verdict(outcome, sentence, blames_dependency=True)
    return None


def _keeps_crashing(snapshot: Snapshot, verdict: Verdict | None) -> bool:
    """Only after its deployment, which judges it until then."""
    is_deploying = snapshot.deployment is not None and snapshot.deployment["Status"] == "running"
    if is_deploying or (verdict and verdict.outcome is not Outcome.SUCCEEDED):
        return False
    since_ns = snapshot.evaluation["CreateTime"]
    restarts = (
        sum(each["Type"] == "Restarting" and each["Time"] >= since_ns for each in task["Events"])
        for allocation in filter(is_active, snapshot.current)
        for task in task_states(allocation).values()
    )
    return max(restarts, default=0) >= MOST_RESTARTS
