"""Shows the rollouts of a stack's jobs side by side, until each is over."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from roost.cli.client import Client
from roost.cli.output import Json, say
from roost.cli.rollout.ending import Ending, read_ending
from roost.cli.rollout.lines import News, wants_lines
from roost.cli.rollout.snapshot import Snapshot
from roost.cli.rollout.verdict import Outcome, Verdict
from roost.cli.rollout.watch import Watch, readings, rest_after
from roost.cli.stack.verdicts import judge_all

_ROUND_S = 0.2
_FINISH_S = 30  # How long an unfinished service is waited for, once all else is over.

_Draw = Callable[[Sequence[Snapshot]], None]


def follow_stack(client: Client, receipts: Mapping[str, Json], as_json: bool) -> list[Ending]:
    """`receipts` is by job, and has each after those that it depends on."""
    watches = {job: Watch(client, job, receipt, False) for job, receipt in receipts.items()}
    with _display(as_json) as draw:
        endings = _wait(watches, draw)
    return [read_ending(client, *each, in_full=as_json, beside=receipts) for each in endings]


def _wait(watches: dict[str, Watch], draw: _Draw) -> list[tuple[Snapshot, Verdict]]:
    """A lasting failure stands. Any other verdict is made again, since one job bears on another."""
    failures: dict[str, Verdict] = {}
    snapshots: dict[str, Snapshot] = {}
    before: dict[str, Verdict | None] = {}

    def read() -> dict[str, Snapshot] | None:
        # Dependents first: one that still waited then is judged by how its dependency is now.
        seen = {job: watches[job].read("1ms") for job in reversed(watches) if job not in failures}
        known = snapshots | {job: each for job, each in seen.items() if each}
        return {job: known[job] for job in watches} if all(seen.values()) else None

    rounds, over_s = readings(read), 0.0
    while True:
        if (reading := next(rounds)) is not None:
            snapshots = reading
            draw(list(snapshots.values()))
            verdicts = judge_all(snapshots, failures)
            # A round is many requests, and may be torn. Bad news must be seen twice.
            firm = {
                job: verdict
                for job, verdict in verdicts.items()
                if verdict and (verdict.outcome is Outcome.SUCCEEDED or verdict == before.get(job))
            }
            if len(firm) == len(watches):
                endings = [(snapshots[job], verdict) for job, verdict in firm.items()]
                over_s = over_s or time.monotonic()
                if time.monotonic() - over_s > _FINISH_S or not _may_soon_finish(endings):
                    return endings
            failures = {
                job: v
                for job, v in firm.items()
                if v.outcome is Outcome.FAILED and not v.may_recover
            }
            before = verdicts
        rest_after(*snapshots.values(), at_least_s=_ROUND_S)


def _may_soon_finish(endings: Sequence[tuple[Snapshot, Verdict]]) -> bool:
    """What an earlier deploy started has had its time."""
    return any(
        allocation["CreateTime"] >= snapshot.evaluation["CreateTime"]
        for snapshot, verdict in endings
        if verdict.is_unfinished
        for allocation in snapshot.current
    )


def _display(as_json: bool) -> contextlib.AbstractContextManager[_Draw]:
    if not wants_lines(as_json):
        from roost.cli.rollout.live import live_display, stack_picture

        return live_display(stack_picture)
    news = defaultdict[str, News](News)

    def draw(snapshots: Sequence[Snapshot]) -> None:
        for snapshot in snapshots:
            for line in news[snapshot.submitted["ID"]].lines(snapshot):
                say(line, err=as_json)

    return contextlib.nullcontext(draw)
