"""Shows a job's rollout until it is over, and then how it ended."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence

from roost.cli.client import Client, route
from roost.cli.command import Outcome
from roost.cli.output import Json, print_json, say
from roost.cli.rollout.ending import print_addresses, print_ending, read_ending
from roost.cli.rollout.lines import News, wants_lines
from roost.cli.rollout.watch import Follower, statuses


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
    path, follower = route("job", job_id, "status"), Follower()
    since = receipt["EvalCreateIndex"]
    with display(as_json) as draw:
        for status in statuses(client, path, since=since, past_failure=past_failure):
            if abandon and abandon.is_set():
                return Outcome.FAILED
            if status:
                follower.take(status)
                draw([follower.status])
                if follower.is_over:
                    break
    ending = read_ending(client, follower.status, in_full=as_json)
    if as_json:
        print_json(ending.as_json())
    else:
        print_ending(ending)
        print_addresses(ending)
    return ending.verdict.outcome


def display(as_json: bool) -> contextlib.AbstractContextManager[Callable[[Sequence[Json]], None]]:
    """Yields the function that shows some jobs' statuses."""
    if not wants_lines(as_json):
        from roost.cli.rollout.live import live_display

        return live_display()
    news = defaultdict[str, News](News)

    def draw(jobs: Sequence[Json]) -> None:
        for status in jobs:
            for line in news[status["JobID"]].lines(status):
                say(line, err=as_json)

    return contextlib.nullcontext(draw)
