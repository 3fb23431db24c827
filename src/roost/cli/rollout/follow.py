"""Shows a job's rollout until it is over, and then how it ended."""

import contextlib
import threading
from collections.abc import Callable

from roost.cli.client import Client
from roost.cli.output import Json, print_json, say
from roost.cli.rollout.ending import print_addresses, print_ending, read_ending
from roost.cli.rollout.lines import News, wants_lines
from roost.cli.rollout.snapshot import Snapshot
from roost.cli.rollout.verdict import Outcome, Verdict, judge
from roost.cli.rollout.watch import Watch, readings, rest_after


def follow(
    client: Client,
    job_id: str,
    receipt: Json,
    *,
    detach: bool = False,
    as_json: bool = False,
    abandon: threading.Event | None = None,
    past_failure: bool = False,
) -> Outcome:
    """Follow the change that the server acknowledged with `receipt`, until `abandon` is set."""
    # Periodic and parameterized jobs start nothing when they are registered.
    if detach or not receipt.get("EvalID"):
        if as_json:
            print_json(receipt)
        return Outcome.SUCCEEDED
    with _display(as_json) as draw:
        last = _wait(
            Watch(client, job_id, receipt, past_failure), draw, abandon or threading.Event()
        )
    if last is None:
        return Outcome.FAILED
    ending = read_ending(client, *last, in_full=as_json)
    if as_json:
        print_json(ending.as_json())
    else:
        print_ending(ending)
        print_addresses(ending)
    return ending.verdict.outcome


def _display(as_json: bool) -> contextlib.AbstractContextManager[Callable[[Snapshot], None]]:
    if not wants_lines(as_json):
        from roost.cli.rollout.live import job_picture, live_display

        return live_display(job_picture)
    news = News()

    def draw(snapshot: Snapshot) -> None:
        for line in news.lines(snapshot):
            say(line, err=as_json)

    return contextlib.nullcontext(draw)


def _wait(
    watch: Watch, draw: Callable[[Snapshot], None], abandon: threading.Event
) -> tuple[Snapshot, Verdict] | None:
    suspected = None
    for seen in readings(watch.read):
        if abandon.is_set():
            break
        if seen:
            draw(seen)
            verdict = judge(seen)
            # A snapshot is several requests, and may be torn. Bad news must be seen twice.
            if verdict and verdict.outcome in (Outcome.SUCCEEDED, suspected):
                return seen, verdict
            suspected = verdict.outcome if verdict else None
            rest_after(seen)
    return None
