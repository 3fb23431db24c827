"""`roost stack deploy`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.lookup import check_one_namespace
from roost.cli.output import Json, counted, print_json, say, warn
from roost.cli.rollout.ending import Ending, print_addresses, print_ending, print_verdict
from roost.cli.rollout.verdict import Outcome, Verdict
from roost.cli.stack.follow import follow_stack
from roost.cli.stack.members import StackRecord, save_record, service_of
from roost.cli.stack.source import project_flags, read_project
from roost.cli.stack.teardown import remove_jobs, remove_networks
from roost.cli.stack.verdicts import worst
from roost.model.hints import suggested
from roost.model.problem import quoted

if TYPE_CHECKING:
    from roost.cli.stack.apply import Registered
    from roost.cli.stack.plan import StackPlan


@click.command("deploy", cls=Command)
@project_flags
@click.option(
    "--prune", is_flag=True, help="Remove the services and networks that the files no longer have."
)
@flags.detach
@flags.as_json
@flags.namespace
def command(
    files: tuple[str, ...],
    name: str | None,
    profiles: tuple[str, ...],
    env_files: tuple[str, ...],
    prune: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Make the cluster run what the Compose FILEs describe, and follow it until it does.

    Without a FILE it reads compose.yaml and compose.override.yaml. Nothing is changed unless all
    of it can be. A service that is as it was is left alone, unless it had failed. Ctrl-C ends the
    watching, and leaves the stack to go on.

    \b
    Exit status:
      0  every service runs, or has finished well
      1  the files were refused, or a service failed, was rolled back or lacks a dependency
      2  it is registered, but some of it has no place to run, or is on a silent node
      3  a deployment waits for an operator

    \b
    Examples:
      roost stack deploy
      TAG=1.4 roost stack deploy --name shop --prune compose.yaml production.yaml
    """
    from roost.cli.stack.apply import prepare, register_all
    from roost.cli.stack.plan import plan_stack

    project = read_project(files, name, profiles, env_files)
    for warning in project.warnings:
        warn(str(warning))
    client = Client()
    check_one_namespace(client, "stack")
    plan = plan_stack(client, project, prune)
    for warning in plan.warnings:
        if warning not in project.warnings:
            warn(str(warning))

    record = prepare(client, plan)
    _see_off(client, plan.leavers, prune, as_json)
    registered = []
    for each in register_all(client, plan):
        registered.append(each)
        say(f"Service {quoted(each.service)} is {each.change}.", err=as_json)

    receipts = {each.job_id: each.receipt for each in registered}
    endings = [] if detach else follow_stack(client, receipts, as_json)
    outcome = worst([each.verdict.outcome for each in endings])
    if prune and not detach and outcome is Outcome.SUCCEEDED:
        _prune_networks(client, plan, record)
    if as_json:
        leavers = [service_of(job) for job in plan.leavers]
        print_json(
            {
                "Stack": project.name,
                "Outcome": "registered" if detach else outcome.name.lower(),
                "Services": _service_views(registered, endings),
                "Removed": leavers if prune else [],
                "LeftOver": [] if prune else leavers,
            }
        )
    elif not detach:
        _print_endings(client, project.name, endings, outcome)
    raise click.exceptions.Exit(outcome)


def _see_off(client: Client, leavers: Sequence[Json], prune: bool, as_json: bool) -> None:
    if prune:
        remove_jobs(client, [job["ID"] for job in leavers])
    for name in map(quoted, map(service_of, leavers)):
        if prune:
            say(f"Service {name} is removed.", err=as_json)
        else:
            warn(f"service {name} is no longer in the files, and is left as it is; see --prune")


def _prune_networks(client: Client, plan: "StackPlan", record: StackRecord) -> None:
    if unwanted := record.networks - {each.name for each in plan.stack.networks}:
        gone = unwanted - remove_networks(client, unwanted, record.jobs)
        save_record(client, replace(record, networks=record.networks - gone))


def _service_views(registered: Sequence["Registered"], endings: Sequence[Ending]) -> list[Json]:
    views = {each.job["ID"]: each.as_json() for each in endings}
    return [
        {"Name": each.service, "JobID": each.job_id, "Change": each.change}
        | views.get(each.job_id, {})
        for each in registered
    ]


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
        names = ", ".join(service_of(each.job) for each in troubled)
        state = f"is not deployed in {len(troubled)} of {services}: {names}"
    elif unfinished:
        names = ", ".join(service_of(each.job) for each in unfinished)
        status = suggested("stack status", client.namespace, stack)
        state = f"has started its {services}; `{status}` will tell the end of {names}"
    else:
        state = f"is deployed, with {services}"
    print_verdict(Verdict(outcome, f"Stack {quoted(stack)} {state}."))
    print_addresses(*endings)
