"""Shows what the server answered to a deploy or a rollback, and follows that to its end."""

import time
from collections.abc import Callable, Sequence
from typing import NoReturn

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Failure, Outcome
from roost.cli.diff import diff_lines
from roost.cli.output import Json, print_json, say, warn
from roost.cli.rollout import (
    Ending,
    Follower,
    display,
    print_addresses,
    print_ending,
    print_verdict,
    read_ending,
    readings,
    statuses,
    worst,
)
from roost.cli.routes import tell_routes
from roost.model.hints import suggested
from roost.model.problem import counted, quoted

_NETWORK_PATIENCE_S = 10
report_flags = flags.together(
    click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing."),
    flags.detach,
    flags.as_json,
)
"""Gives a command the arguments `dry_run`, `detach` and `as_json`."""
_FINISH_S = 30  # How long an unfinished service is waited for, once all else is over.


def report(client: Client, answer: Json, dry_run: bool, detach: bool, as_json: bool) -> NoReturn:
    for name in map(quoted, answer["LeftOver"]):
        warn(f"service {name} is no longer in the files, and is left as it is; see --prune")
    if dry_run:
        if as_json:
            print_json(_summary(answer, "planned", []))
        else:
            _print_plan(answer)
        raise click.exceptions.Exit(0)

    stack = answer["Name"]
    if answer["Removed"] and not detach:
        wait_for_stack(client, stack, lambda now: not now["PrunedJobs"])
    for name in map(quoted, answer["Removed"]):
        say(f"Service {name} is {'being removed' if detach else 'removed'}.", err=as_json)
    for each in answer["Services"]:
        say(f"Service {quoted(each['Name'])} is {each['Change']}.", err=as_json)
    endings = [] if detach else _follow(client, answer, as_json)
    outcome = worst([each.outcome for each in endings])
    if answer["PrunedNetworks"] and not detach and outcome is Outcome.SUCCEEDED:
        until_s = time.monotonic() + _NETWORK_PATIENCE_S
        pruned = wait_for_stack(
            client, stack, lambda now: not now["PrunedNetworks"] or time.monotonic() > until_s
        )
        warn_of_kept(pruned)
    if as_json:
        print_json(_summary(answer, "registered" if detach else outcome.name.lower(), endings))
    elif not detach:
        _print_endings(client, stack, endings, outcome)
    raise click.exceptions.Exit(outcome)


def _summary(answer: Json, outcome: str, endings: Sequence[Ending]) -> Json:
    views = {each.job_id: each.as_json() for each in endings}
    services = [
        {key: each[key] for key in ("Name", "JobID", "Change", "Diff") if key in each}
        | views.get(each["JobID"], {})
        for each in answer["Services"]
    ]
    summary = {"Stack": answer["Name"], "Outcome": outcome, "Services": services}
    return summary | {key: answer[key] for key in ("Revision", "Removed", "LeftOver")}


def _print_plan(answer: Json) -> None:
    for name in map(quoted, answer["NewNetworks"]):
        say(f"Network {name} would be created.", "green")
    for each in answer["Services"]:
        change = "stay as it is" if each["Change"] == "unchanged" else f"be {each['Change']}"
        say(f"Service {quoted(each['Name'])} would {change}.")
        for line in diff_lines(each["Diff"]) if each["Change"] == "updated" else ():
            say(f"  {line.text}", line.colour)
    for kind, key in (("Service", "Removed"), ("Network", "PrunedNetworks")):
        for name in map(quoted, answer[key]):
            say(f"{kind} {name} would be removed.", "red")
    say("This was a dry run, so nothing has changed.")


def _print_endings(client: Client, stack: str, endings: Sequence[Ending], outcome: Outcome) -> None:
    troubled = [each for each in endings if each.outcome is not Outcome.SUCCEEDED]
    unfinished = [each for each in endings if each.status["Unfinished"]]
    for ending in (*troubled, *unfinished):
        if ending.status["Blames"] == "dependency":  # It names the one whose ending says why.
            print_verdict(ending.outcome, ending.status["Message"])
        else:
            print_ending(ending)
    services = counted(len(endings), "service")
    if troubled:
        names = ", ".join(each.service for each in troubled)
        state = f"is not deployed in {len(troubled)} of {services}: {names}"
    elif unfinished:
        names = ", ".join(each.service for each in unfinished)
        status = suggested("stack status", client.namespace, stack)
        state = f"has started its {services}; `{status}` will tell the end of {names}"
    else:
        state = f"is deployed, with {services}"
    print_verdict(outcome, f"Stack {quoted(stack)} {state}.")
    print_addresses(*endings)
    tell_routes(client, [each.job_id for each in endings if each not in troubled])


def _follow(client: Client, deploy: Json, as_json: bool) -> list[Ending]:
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


def wait_for_stack(client: Client, name: str, is_so: Callable[[Json], bool]) -> Json | None:
    """The stack once `is_so` holds of it. None if it is gone."""

    def read() -> Json:
        stack: Json = client.get_when(route("stack", name), lambda s: s["Error"] or is_so(s))
        return stack

    try:
        stack = next(filter(None, readings(read)))
    except NotFound:
        return None
    if stack["Error"]:
        raise Failure(f"the server met a bug in stack {quoted(name)}: {stack['Error']}")
    return stack


def warn_of_kept(stack: Json | None) -> None:
    for reason in stack["Kept"] if stack else ():
        warn(f"{reason}; it is kept")
