"""`roost deployment`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Group
from roost.cli.describe import allocation_rows, deployment_command, deployment_rows
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_deployment, complete_job, find_deployment, find_job, pick
from roost.cli.output import (
    Json,
    ago,
    print_fields,
    print_json,
    print_list,
    print_section,
    say,
    short,
)
from roost.cli.rollout import follow
from roost.model.problem import quoted


@click.group("deployment", cls=Group)
def deployment() -> None:
    """Inspect, promote, pause and fail the rollouts of new versions.

    Name a deployment by the start of its id, or by its job, which stands for the latest one.

    \b
    Examples:
      roost deployment status web
      roost deployment promote web
    """


@deployment.command("list", short_help="List the deployments, newest first.")
@click.argument("job", required=False, shell_complete=complete_job)
@flags.as_json
@flags.namespace
def list_deployments(job: str | None, as_json: bool) -> None:
    """List the deployments of JOB, or of every job, newest first.

    \b
    Examples:
      roost deployment list
      roost deployment list web
    """
    client = Client()
    owner = () if job is None else ("job", find_job(client, job))
    found = sorted(client.get(route(*owner, "deployments")) or (), key=lambda d: -d["CreateIndex"])
    print_list(found, as_json, _row, "There are no deployments.")


def _row(deployment: Json) -> Json:
    return {
        "ID": short(deployment["ID"]),
        "Job": deployment["JobID"],
        "Version": deployment["JobVersion"],
        "Status": deployment["Status"],
        "Started": ago(deployment["CreateTime"]),
        "Description": deployment["StatusDescription"],
    }


@deployment.command("status", short_help="Show a deployment with its allocations.")
@click.argument("deployment", shell_complete=complete_deployment)
@flags.as_json
@flags.namespace
def status(deployment: str, as_json: bool) -> None:
    """Show DEPLOYMENT (an id, or a job for its latest) with its groups and allocations.

    \b
    Examples:
      roost deployment status web
      roost deployment status 5f2c
    """
    client = Client()
    found = find_deployment(client, deployment)
    allocations = client.get(route("deployment", "allocations", found["ID"])) or []
    if as_json:
        print_json({"Deployment": found, "Allocations": allocations})
        return
    print_fields(
        {
            "ID": found["ID"],
            "Job": f"{found['JobID']}, version {found['JobVersion']}",
            "Status": f"{found['Status']} ({found['StatusDescription']})",
            "Started": ago(found["CreateTime"]),
        }
    )
    print_section("Groups", deployment_rows(found))
    print_section("Allocations", allocation_rows(allocations))
    if action := found["AwaitedAction"]:
        say()
        say(f"To go on: {deployment_command(action, found)}")
    elif found["Status"] == "running":
        say()
        say(f"`{why_command(found['JobID'], found['Namespace'])}` says what it waits for.")


@deployment.command("promote", short_help="Accept the canaries, and update the rest.")
@click.argument("deployment", shell_complete=complete_deployment)
@flags.repeated("--group", "groups", metavar="GROUP", help="Only this group. May be repeated.")
@flags.following
def promote(deployment: str, groups: tuple[str, ...], detach: bool, as_json: bool) -> None:
    """Accept the healthy canaries of DEPLOYMENT, and follow the rest as `job run` does.

    \b
    Examples:
      roost deployment promote web
      roost deployment promote --group frontend shop
    """
    client = Client()
    found = find_deployment(client, deployment)
    names = [pick("group", typed, found["TaskGroups"]) for typed in groups]
    receipt = _update(client, found, "promote", All=not names, Groups=names)
    part = f", for {', '.join(names)}" if names else ""
    say(f"{_title(found)} is promoted{part}.", err=as_json)
    outcome = follow(client, found["JobID"], receipt, detach=detach, as_json=as_json)
    raise click.exceptions.Exit(outcome)


@deployment.command("pause", short_help="Hold a deployment where it is.")
@click.argument("deployment", shell_complete=complete_deployment)
@flags.namespace
def pause(deployment: str) -> None:
    """Hold DEPLOYMENT: it updates nothing more, and its progress deadline stands still.

    \b
    Example:
      roost deployment pause web
    """
    client = Client()
    found = find_deployment(client, deployment)
    _update(client, found, "pause", Pause=True)
    say(f"{_title(found)} is paused, until `{deployment_command('resume', found)}`.")


@deployment.command("resume", short_help="Let a paused deployment go on.")
@click.argument("deployment", shell_complete=complete_deployment)
@flags.following
def resume(deployment: str, detach: bool, as_json: bool) -> None:
    """Let a paused DEPLOYMENT go on, and follow it as `job run` does.

    \b
    Example:
      roost deployment resume web
    """
    client = Client()
    found = find_deployment(client, deployment)
    receipt = _update(client, found, "pause", Pause=False)
    say(f"{_title(found)} goes on.", err=as_json)
    outcome = follow(client, found["JobID"], receipt, detach=detach, as_json=as_json)
    raise click.exceptions.Exit(outcome)


@deployment.command("fail", short_help="Give a deployment up.")
@click.argument("deployment", shell_complete=complete_deployment)
@flags.namespace
def fail(deployment: str) -> None:
    """Give DEPLOYMENT up. With auto_revert, its job goes back to the newest stable version.

    \b
    Example:
      roost deployment fail web
    """
    client = Client()
    found = find_deployment(client, deployment)
    version = _update(client, found, "fail")["RevertedJobVersion"]
    say(f"{_title(found)} is marked as failed.")
    if version is None:
        say("The job stays as it is, until `roost job run` or `roost job revert` changes it.")
    else:
        why = why_command(found["JobID"], found["Namespace"])
        say(f"The job is going back to version {version}. `{why}` says how far it is.")


def _update(client: Client, deployment: Json, action: str, **fields: object) -> Json:
    """The receipt, with the index of the job's version that `follow` needs."""
    request = {"DeploymentID": deployment["ID"], **fields}
    receipt: Json = client.put(route("deployment", action, deployment["ID"]), request)
    return receipt | {"JobModifyIndex": deployment["JobModifyIndex"]}


def _title(deployment: Json) -> str:
    return f"Deployment {short(deployment['ID'])} of job {quoted(deployment['JobID'])}"
