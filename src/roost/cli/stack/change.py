"""`roost stack deploy`, `rollback` and `remove`. Each is one command to the server."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click
import msgspec

from roost.cli import flags
from roost.cli.client import Client, NotFound, route, variable_route
from roost.cli.command import Command, Failure
from roost.cli.explanation import why_command
from roost.cli.externals import read_external
from roost.cli.job.source import BadJob, server_warnings
from roost.cli.lookup import STACKS, check_one_namespace, confirm_guess, pick_stack, volumes_of
from roost.cli.output import Json, say, warn
from roost.cli.stack.project import project_flags, read_project
from roost.cli.stack.report import report, report_flags, wait_for_stack, warn_of_kept
from roost.model.hints import suggested
from roost.model.problem import Problem, counted, did_you_mean, quoted
from roost.model.stack_records import services_of
from roost.model.variable import STACK_RECORDS, job_files_prefix

if TYPE_CHECKING:
    from roost.formats.compose import Project
    from roost.formats.compose.translate import Stack

_KEY_BYTES = 32


@click.command("deploy", cls=Command)
@project_flags
@flags.repeated(
    "--service",
    "services",
    help="Deploy only this service, and leave the others as they are. May be repeated.",
)
@click.option(
    "--prune", is_flag=True, help="Remove the services and networks that the files no longer have."
)
@click.option("--build", is_flag=True, help="Build even the images that a registry has.")
@report_flags
@flags.namespace
def deploy(
    files: tuple[str, ...],
    name: str | None,
    profiles: tuple[str, ...],
    env_files: tuple[str, ...],
    services: tuple[str, ...],
    prune: bool,
    build: bool,
    dry_run: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Make the cluster run what the Compose FILEs describe, and follow it until it does.

    Without a FILE it reads compose.yaml and compose.override.yaml. Services with `build` are built
    here first. Nothing is changed unless all of it can be. A service that is as it was is left
    alone, unless it had failed. Ctrl-C ends the watching, and leaves the stack to go on.

    \b
    Exit status:
      0  every service runs, or has finished well
      1  the files were refused, or a service failed, was rolled back or lacks a dependency
      2  it is registered, but some of it has no place to run, or is on a silent node
      3  a deployment waits for an operator

    \b
    Examples:
      roost stack deploy
      roost stack deploy --dry-run --service web
      TAG=1.4 roost stack deploy --name shop --prune compose.yaml production.yaml
    """
    from roost.cli import project_files
    from roost.formats.compose.translate import Secrets, externals, translate

    if services and prune:
        raise Failure("--service leaves the other services as they are, so it cannot --prune")
    project = read_project(files, name, profiles, env_files)
    for warning in project.warnings:
        warn(str(warning))
    client = Client()
    check_one_namespace(client, "stack")
    key = _read_key(client, project.name)
    contents = {each: read_external(client, each.kind, each.name) for each in externals(project)}
    found = {each: content for each, content in contents.items() if content is not None}
    binds = project_files.read(client, project, key)
    stack = translate(project, Secrets(key, found, client.namespace), binds)
    if services:
        stack = _only(services, project, stack)
    if not stack.errors and any("build" in each for each in project.model["services"].values()):
        from roost.cli.builds.deploy import build_images

        stack = build_images(client, project, stack, forced=build, uploads=not dry_run)
    if not (dry_run or stack.errors):
        project_files.upload(client, binds)

    # With errors it has no jobs, and the server is asked only for the other obstacles.
    request = {"Key": key.hex(), "Prune": prune, "DryRun": dry_run or bool(stack.errors)}
    try:
        answer = client.put(route("stack", project.name), request | _parts(project, stack))
    except Failure as refusal:
        if type(refusal) is not Failure:
            raise
        raise BadJob([*stack.errors, *map(Problem, refusal.message.splitlines())]) from None
    if stack.errors:
        raise BadJob(stack.errors)

    for warning in stack.warnings:
        if warning not in project.warnings:
            warn(str(warning))
    for each in answer["Services"]:
        for text in server_warnings(each["Warnings"], stack.warnings):
            warn(str(project.place_of(("services", each["Name"])).problem(text)))
    answer["LeftOver"] = [e for e in answer["LeftOver"] if e not in project.model["services"]]
    report(client, answer, dry_run, detach, as_json)


def _read_key(client: Client, stack: str) -> bytes:
    """The key that versions the stack's configs and secrets; a new one, if it has none."""
    path = STACK_RECORDS + stack
    try:
        return bytes.fromhex(client.get(variable_route(path))["Items"]["key"])
    except NotFound:
        return secrets.token_bytes(_KEY_BYTES)
    except (KeyError, ValueError):
        raise Failure(f"variable {quoted(path)} does not hold a stack's key; purge it") from None


def _only(services: Sequence[str], project: "Project", stack: "Stack") -> "Stack":
    known = project.model["services"]
    for name in (each for each in services if each not in known):
        raise Failure(f"the files have no service {quoted(name)}{did_you_mean(name, known)}")
    jobs = tuple(job for job in stack.jobs if {*services_of(job)} & {*services})
    groups = [group for job in jobs for group in job.groups]
    networks = {name for group in groups for name in group.overlays}
    volumes = {each.source for group in groups for each in group.volumes.values()}
    prefixes = tuple(job_files_prefix(job.id) for job in jobs)
    return replace(
        stack,
        jobs=jobs,
        networks=tuple(each for each in stack.networks if each.name in networks),
        volumes=tuple(each for each in stack.volumes if each.name in volumes),
        variables=tuple(each for each in stack.variables if each.path.startswith(prefixes)),
    )


def _parts(project: "Project", stack: "Stack") -> Json:
    places = {f"services.{e}": project.place_of(("services", e)) for e in project.model["services"]}
    places |= {f"networks.{each.name}": each.place for each in stack.networks}
    places |= {f"volumes.{each.name}": each.place for each in stack.volumes}
    return {
        "Jobs": msgspec.to_builtins(stack.jobs),
        "Networks": [
            {"Name": e.name, "Subnet": e.subnet, "External": e.external, "Internal": e.internal}
            for e in stack.networks
        ],
        "ExternalVolumes": [each.name for each in stack.volumes if each.external],
        "Files": {each.path: dict(each.items) for each in stack.variables if stack.jobs},
        "Places": {part: str(e.problem("")).removesuffix(": ") for part, e in places.items()},
    }


@click.command("rollback", cls=Command)
@click.argument("stack", shell_complete=STACKS.complete)
@click.option(
    "--to",
    "revision",
    type=click.IntRange(min=1),
    metavar="REVISION",
    help="The revision to return to. Default: the one before the latest.",
)
@report_flags
@flags.yes
@flags.namespace
def rollback(stack: str, revision: int | None, dry_run: bool, detach: bool, as_json: bool) -> None:
    """Return every service of STACK to an earlier revision, with its images, configs and secrets.

    Services and networks that came since are removed. Volumes stay as they are now. The exit status
    is that of `roost stack deploy`.

    \b
    Examples:
      roost stack rollback shop
      roost stack rollback --dry-run --to 3 shop
    """
    client = Client()
    name = pick_stack(client, stack)["Name"]
    if not dry_run:
        confirm_guess(stack, "roll back", name)
    answer = client.put(route("stack", name, "rollback"), {"Revision": revision, "DryRun": dry_run})
    verb = "would return" if dry_run else "returns"
    say(f"Stack {quoted(name)} {verb} to revision {answer['Restores']}.", err=as_json)
    report(client, answer, dry_run, detach, as_json)


@click.command("remove", cls=Command)
@click.argument("stack", shell_complete=STACKS.complete)
@click.option(
    "--volumes", is_flag=True, help="Also delete the volumes that it made, with their data."
)
@flags.yes
@flags.namespace
def remove(stack: str, volumes: bool) -> None:
    """Stop the services of STACK, wait until they have ended, and remove them and its networks.

    Its volumes are kept, and the next deploy finds its data in them. What is external stays.
    Ctrl-C ends the waiting, and the server finishes the removal.

    \b
    Examples:
      roost stack remove shop
      roost stack remove --volumes shop
    """
    client = Client()
    found = pick_stack(client, stack)
    name = found["Name"]
    confirm_guess(stack, "remove", name)
    client.delete(route("stack", name), volumes=volumes)
    if found["Services"]:
        why = why_command(name, client.namespace)
        say(f"Stopping {counted(len(found['Services']), 'service')}. `{why}` says what is left.")
    left = wait_for_stack(client, name, lambda now: now["State"] != "removing")
    warn_of_kept(left)
    say(f"Stack {quoted(name)} is removed.", "green")
    if left and not volumes and (kept := volumes_of(client, left)):
        hint = suggested("stack remove", client.namespace, "--volumes", name)
        say(f"It leaves {counted(len(kept), 'volume')}, which `{hint}` deletes.")
