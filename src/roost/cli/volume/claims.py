"""`roost volume claim` and `roost volume disk`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Group
from roost.cli.lookup import (
    by_id,
    complete_job,
    completer,
    confirm_guess,
    node_names,
    pick,
)
from roost.cli.output import (
    Json,
    print_list,
    say,
    short,
)
from roost.cli.volume.finding import claimant, list_claims
from roost.model.problem import quoted


@completer
def _complete_claim(client: Client, typed: str) -> list[str]:
    return [short(claim["ID"]) for claim in list_claims(client)]


@click.group("claim", cls=Group, short_help="List and delete the claims of sticky replicas.")
def claim() -> None:
    """List and delete claims.

    A claim binds one replica of a job to the sticky volume that it first used, or a stack's
    replica to the node whose path it writes.

    \b
    Examples:
      roost volume claim list --job db
      roost volume claim delete 5f2c81d0
    """


@claim.command("list", short_help="List the claims.")
@click.option("--job", metavar="JOB", shell_complete=complete_job, help="Only this job's.")
@flags.as_json
@flags.namespace
def list_every_claim(job: str | None, as_json: bool) -> None:
    """List which replica is bound to which volume, or to which node's path.

    \b
    Examples:
      roost volume claim list
      roost volume claim list --job db
    """
    client = Client()
    claims = sorted(list_claims(client), key=claimant)
    if job is not None:  # Claims outlive a job that was only collected.
        jobs = {each["ID"] for each in client.get(route("jobs"))} | {c["JobID"] for c in claims}
        job_id = pick("job", job, sorted(jobs))
        claims = [claim for claim in claims if claim["JobID"] == job_id]
    nodes = node_names(client)

    def row(claim: Json) -> Json:
        return {
            "ID": short(claim["ID"]),
            "Replica": claimant(claim),
            "Volume": f"{claim['VolumeName']} ({short(claim['VolumeID']) or 'bind'})",
            "Node": nodes.get(claim["NodeID"], short(claim["NodeID"])),
        }

    print_list(claims, as_json, row, "There are no claims.")


@claim.command("delete", short_help="Free a replica to take another volume.")
@click.argument("claim", shell_complete=_complete_claim)
@flags.yes
@flags.namespace
def delete_claim(claim: str) -> None:
    """Delete CLAIM, so that its replica may next take another volume or node, without its data.

    No file is touched, and a running allocation keeps the volume that it has.

    \b
    Example:
      roost volume claim delete 5f2c81d0
    """
    client = Client()
    found = by_id("claim", claim, list_claims(client))
    confirm_guess(claim, "delete", short(found["ID"]), found["ID"])
    client.delete(route("volumes", "claim", found["ID"]))
    kind = "volume" if found["VolumeID"] else "path"
    say(f"{claimant(found)} is no longer bound to {kind} {quoted(found['VolumeName'])}.")


@click.group("disk", cls=Group, short_help="List and delete sticky disks.")
def disk() -> None:
    """List and delete sticky disks.

    A sticky disk stays on its node when its replica stops or moves, until the replica returns.

    \b
    Examples:
      roost volume disk list
      roost volume disk delete 5f2c81d0
    """


@disk.command("list", short_help="List the sticky disks.")
@flags.as_json
@flags.namespace
def list_disks(as_json: bool) -> None:
    """List which replica has a sticky disk on which node.

    \b
    Example:
      roost volume disk list
    """
    client = Client()
    disks = sorted(client.get(route("volumes", "disks")) or (), key=claimant)
    nodes = node_names(client)

    def row(disk: Json) -> Json:
        return {
            "ID": short(disk["ID"]),
            "Replica": claimant(disk),
            "Node": nodes.get(disk["NodeID"], short(disk["NodeID"])),
            "State": "in use" if disk["InUse"] else "kept",
        }

    print_list(disks, as_json, row, "There are no sticky disks.")


@disk.command("delete", short_help="Delete a sticky disk that nothing uses.")
@click.argument("disk")
@flags.yes
@flags.namespace
def delete_disk(disk: str) -> None:
    """Delete the sticky disk DISK (an id), with its files. One that is in use is refused.

    \b
    Example:
      roost volume disk delete 5f2c81d0
    """
    client = Client()
    found = by_id("sticky disk", disk, client.get(route("volumes", "disks")) or [])
    confirm_guess(disk, "delete", short(found["ID"]), found["ID"])
    client.delete(route("volumes", "disk", found["ID"]))
    say(f"Sticky disk {short(found['ID'])} of {claimant(found)} is being deleted.")
