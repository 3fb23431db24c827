"""The server's verdict on a stack: as it is now, or followed until each rollout is over."""

import time

from roost.cli.client import Client, NotFound, route
from roost.cli.output import Json
from roost.cli.rollout.ending import Ending, read_ending
from roost.cli.rollout.follow import display
from roost.cli.rollout.watch import Follower, statuses
from roost.model.problem import quoted

_FINISH_S = 30  # How long an unfinished service is waited for, once all else is over.


def read_verdict(client: Client, stack: Json) -> Json:
    """`stack` is its entry in the list of stacks."""
    name = quoted(stack["Name"])
    try:
        path = route("stack", stack["Name"], "status")
        verdict: Json = client.get(path, namespace=stack["Namespace"])
    except NotFound:
        verdict = {"State": "removed", "Message": f"Stack {name} has no services.", "Services": []}
    if stack["State"] == "removing":
        verdict |= {"State": "removing", "Message": f"Stack {name} is being removed."}
    return verdict


def follow_deploy(client: Client, deploy: Json, as_json: bool) -> list[Ending]:
    """`deploy` is the server's answer to it."""
    followers = {each["JobID"]: Follower() for each in deploy["Services"]}
    if not followers:
        return []
    path, since, over_s = route("stack", deploy["Name"], "status"), deploy["Index"], 0.0
    with display(as_json) as draw:
        for status in filter(None, statuses(client, path, since=since)):
            by_job = {each["JobID"]: each for each in status["Services"]}
            for job, follower in followers.items():
                # One that is missing was purged, which its own route says.
                follower.take(
                    by_job.get(job) or client.get(route("job", job, "status"), since=since)
                )
            jobs = [each.status for each in followers.values()]
            draw(jobs)
            if all(each.is_over for each in followers.values()):
                over_s = over_s or time.monotonic()
                if time.monotonic() - over_s > _FINISH_S or not any(map(_may_soon_finish, jobs)):
                    break
    return [read_ending(client, each, in_full=as_json, beside=followers) for each in jobs]


def _may_soon_finish(status: Json) -> bool:
    """What an earlier deploy started has had its time."""
    is_new = any(each["CreateTime"] >= status["Since"] for each in status["Allocations"])
    return is_new and bool(status["Unfinished"])
