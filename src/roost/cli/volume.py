"""`roost volume`: host volumes, the claims on them, and sticky disks."""

from collections import defaultdict

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group
from roost.cli.describe import allocation_rows
from roost.cli.lookup import (
    POOLS,
    by_id,
    by_id_or_name,
    complete_job,
    complete_node,
    completer,
    confirm_guess,
    find_node,
    list_volumes,
    node_names,
    pick,
)
from roost.cli.output import (
    Json,
    print_fields,
    print_json,
    print_list,
    print_section,
    say,
    short,
    warn,
)
from roost.model.problem import quoted

_ACCESS_MODES = (
    "single-node-writer",
    "single-node-reader-only",
    "single-node-single-writer",
    "single-node-multi-writer",
)


@completer
def _complete_volume(client: Client, typed: str) -> list[str]:
    volumes = list_volumes(client)
    return sorted({each["Name"] for each in volumes}) + [short(v["ID"]) for v in volumes if typed]


@completer
def _complete_claim(client: Client, typed: str) -> list[str]:
    return [short(claim["ID"]) for claim in _claims(client)]


@click.group("volume", cls=Group)
def volume() -> None:
    """Create, inspect and delete host volumes and the claims on them.

    A host volume is a folder on one node that outlives allocations. Several nodes may each have a
    volume of the same name.

    \b
    Examples:
      roost volume create data --node worker-3
      roost volume claim list
    """


@volume.command("create", short_help="Make a volume on a node.")
@click.argument("name")
@click.option(
    "--node",
    metavar="NODE",
    shell_complete=complete_node,
    help="Where to make it. Default: the node with the fewest volumes that has none of this name.",
)
@click.option(
    "--node-pool", metavar="POOL", shell_complete=POOLS.complete, help="Choose a node of this pool."
)
@click.option(
    "--access-mode",
    "access_modes",
    type=click.Choice(_ACCESS_MODES),
    multiple=True,
    metavar="MODE",
    help=f"What jobs may ask for: {', '.join(_ACCESS_MODES)}. May be repeated. Default: all.",
)
@click.option("--mode", metavar="OCTAL", help="The folder's permissions. Default: 0700.")
@flags.number("--uid", metavar="ID", help="The folder's owner.")
@flags.number("--gid", metavar="ID", help="The folder's group.")
@flags.detach
@flags.as_json
@flags.namespace
def create(
    name: str,
    node: str | None,
    node_pool: str | None,
    access_modes: tuple[str, ...],
    detach: bool,
    as_json: bool,
    **parameters: str | int | None,
) -> None:
    """Make an empty host volume called NAME, and wait until it is ready.

    A job asks for it with a volume block whose source is NAME. For a group of several replicas,
    make one of that name on each of several nodes.

    \b
    Examples:
      roost volume create data
      roost volume create data --node worker-3 --access-mode single-node-single-writer
    """
    client = Client()
    request = {
        "Name": name,
        "Namespace": client.namespace,
        "PluginID": "mkdir",
        "NodeID": "" if node is None else find_node(client, node)["ID"],
        "NodePool": "" if node_pool is None else POOLS.find(client, node_pool),
        "RequestedCapabilities": [
            {"AccessMode": mode, "AttachmentMode": "file-system"}
            for mode in access_modes or _ACCESS_MODES
        ],
        "Parameters": {key: str(value) for key, value in parameters.items() if value is not None},
    }
    answer = client.put(route("volume", "host", "create"), {"Volume": request})
    for warning in (answer.get("Warnings") or "").splitlines():
        warn(warning)
    volume, home = answer["Volume"], route("node", answer["Volume"]["NodeID"])
    node_name = node_names(client).get(volume["NodeID"])  # None if the token may not read nodes.
    where = quoted(node_name) if node_name else short(volume["NodeID"])
    title = f"{quoted(name)} ({short(volume['ID'])}) on node {where}"

    def is_away() -> bool:
        return node_name is None or client.get(home)["Status"] != "ready"

    if not detach:
        volume = client.get_when(
            route("volume", "host", volume["ID"]),
            lambda now: now["State"] != "pending" or is_away(),
        )
        if volume["State"] == "pending":
            raise Failure(f"volume {title} is made only once that node is heard from again")
        if volume["State"] != "ready":
            raise Failure(f"volume {title} could not be made: {volume['StateDescription']}")
    if as_json:
        print_json(volume)
    elif detach:
        say(f"Volume {title} is being made.")
    else:
        say(f"Volume {title} is ready, at {volume['HostPath']}.", "green")


@volume.command("list", short_help="List the volumes.")
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="Only this node's.")
@flags.as_json
@flags.namespace
def list_host_volumes(node: str | None, as_json: bool) -> None:
    """List the host volumes, with the replicas that claim them.

    Those that a node offers with --host-volume are in `roost node status NODE` instead.

    \b
    Examples:
      roost volume list
      roost volume list --node worker-3
    """
    client = Client()
    volumes = list_volumes(client, node)
    claimants = defaultdict(list)
    for claim in _claims(client):
        claimants[claim["VolumeID"]].append(_claimant(claim))

    def row(volume: Json) -> Json:
        return {
            "ID": short(volume["ID"]),
            "Name": volume["Name"],
            "Node": volume["NodeName"],
            "State": volume["State"],
            "Claimed by": ", ".join(sorted(claimants[volume["ID"]])),
        }

    empty = "There are no volumes. Make one with `roost volume create NAME`."
    print_list(volumes, as_json, row, empty)


@volume.command("status", short_help="Show a volume with its claims and users.")
@click.argument("volume", shell_complete=_complete_volume)
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="The one on this node.")
@flags.as_json
@flags.namespace
def status(volume: str, node: str | None, as_json: bool) -> None:
    """Show VOLUME (a name or an id) with its path, its claims and the allocations that use it.

    \b
    Examples:
      roost volume status 5f2c
      roost volume status data --node worker-3
    """
    client = Client()
    listed = _find_volume(client, volume, node)
    found = client.get(route("volume", "host", listed["ID"]))
    claims = [claim for claim in _claims(client) if claim["VolumeID"] == found["ID"]]
    if as_json:
        print_json({"Volume": found, "Claims": claims})
        return
    modes = (each["AccessMode"] for each in found["RequestedCapabilities"] or ())
    print_fields(
        {
            "ID": found["ID"],
            "Name": found["Name"],
            "Node": f"{listed['NodeName']} ({short(found['NodeID'])})",
            "State": found["State"],
            "Problem": found["StateDescription"],
            "Path": found["HostPath"],
            "Access": ", ".join(modes),
        }
    )
    print_section(
        "Claims", [{"ID": short(each["ID"]), "Replica": _claimant(each)} for each in claims]
    )
    print_section("Allocations", allocation_rows(found["Allocations"]))


@volume.command("delete", short_help="Delete a volume and its files.")
@click.argument("volume", shell_complete=_complete_volume)
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="The one on this node.")
@click.option("--force", is_flag=True, help="Delete the claims on it too.")
@flags.yes
@flags.namespace
def delete(volume: str, node: str | None, force: bool) -> None:
    """Delete VOLUME (a name or an id). If Roost made its folder, the files in it go too.

    A volume that is in use is refused, and so is one that a replica claims, without --force.

    \b
    Example:
      roost volume delete data --node worker-3
    """
    client = Client()
    found = _find_volume(client, volume, node)
    confirm_guess(volume, "delete", found["Name"], found["ID"])
    client.delete(route("volume", "host", found["ID"]), force=force)
    say(f"Volume {quoted(found['Name'])} on node {quoted(found['NodeName'])} is being deleted.")


@volume.group("claim", short_help="List and delete the claims of sticky replicas.")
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
def list_claims(job: str | None, as_json: bool) -> None:
    """List which replica is bound to which volume, or to which node's path.

    \b
    Examples:
      roost volume claim list
      roost volume claim list --job db
    """
    client = Client()
    claims = sorted(_claims(client), key=_claimant)
    if job is not None:  # Claims outlive a job that was only collected.
        jobs = {each["ID"] for each in client.get(route("jobs"))} | {c["JobID"] for c in claims}
        job_id = pick("job", job, sorted(jobs))
        claims = [claim for claim in claims if claim["JobID"] == job_id]
    nodes = node_names(client)

    def row(claim: Json) -> Json:
        return {
            "ID": short(claim["ID"]),
            "Replica": _claimant(claim),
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
    found = by_id("claim", claim, _claims(client))
    confirm_guess(claim, "delete", short(found["ID"]), found["ID"])
    client.delete(route("volumes", "claim", found["ID"]))
    kind = "volume" if found["VolumeID"] else "path"
    say(f"{_claimant(found)} is no longer bound to {kind} {quoted(found['VolumeName'])}.")


@volume.group("disk", short_help="List and delete sticky disks.")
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
    disks = sorted(client.get(route("volumes", "disks")) or (), key=_claimant)
    nodes = node_names(client)

    def row(disk: Json) -> Json:
        return {
            "ID": short(disk["ID"]),
            "Replica": _claimant(disk),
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
    say(f"Sticky disk {short(found['ID'])} of {_claimant(found)} is being deleted.")


def _find_volume(client: Client, typed: str, node: str | None) -> Json:
    volumes = list_volumes(client, node)
    return by_id_or_name("volume", typed, volumes, "{0[Name]} on {0[NodeName]}".format)


def _claims(client: Client) -> list[Json]:
    return client.get(route("volumes", "claims")) or []


def _claimant(claim: Json) -> str:
    """The name of the slot that holds a claim."""
    return f"{claim['JobID']}.{claim['TaskGroupName']}[{claim['Slot']}]"
