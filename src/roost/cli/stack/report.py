"""Shows what the server answered to a deploy or a rollback, and follows that to its end."""

import time
from collections.abc import Sequence
from typing import NoReturn

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Outcome
from roost.cli.job.diff import diff_lines
from roost.cli.output import Json, print_json, say, warn
from roost.cli.rollout.ending import Ending, print_addresses, print_ending, print_verdict
from roost.cli.rollout.verdict import Verdict, worst
from roost.cli.stack.follow import follow_deploy
from roost.cli.stack.members import wait_for_stack, warn_of_kept
from roost.model.hints import suggested
from roost.model.problem import counted, quoted

_NETWORK_PATIENCE_S = 10

report_flags = flags.together(
    click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing."),
    flags.detach,
    flags.as_json,
)
"""Gives a command the arguments `dry_run`, `detach` and `as_json`."""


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
    endings = [] if detach else follow_deploy(client, answer, as_json)
    outcome = worst([each.verdict.outcome for each in endings])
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
    troubled = [each for each in endings if each.verdict.outcome is not Outcome.SUCCEEDED]
    unfinished = [each for each in endings if each.verdict.is_unfinished]
    for ending in (*troubled, *unfinished):
        if ending.verdict.blames_dependency:  # Its sentence names the one whose ending says why.
            print_verdict(ending.verdict)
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
    print_verdict(Verdict(outcome, f"Stack {quoted(stack)} {state}."))
    print_addresses(*endings)
