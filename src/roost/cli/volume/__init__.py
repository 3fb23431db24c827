"""`roost volume`: host volumes, the claims on them, and sticky disks."""

from collections import defaultdict

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group
from roost.cli.describe import allocation_rows
from roost.cli.lookup import (
    POOLS,
    complete_node,
    confirm_guess,
    find_node,
    list_volumes,
    node_names,
)
from roost.cli.output import (
    Json,
    ago,
    print_fields,
    print_json,
    print_list,
    print_section,
    say,
    short,
    warn,
)
from roost.cli.volume import archives, claims, moves
from roost.cli.volume.finding import claimant, complete_volume, find_volume, list_claims
from roost.model.problem import quoted
from roost.model.units import format_bytes

_ACCESS_MODES = (
    "single-node-writer",
    "single-node-reader-only",
    "single-node-single-writer",
    "single-node-multi-writer",
)


@click.group("volume", cls=Group)
def volume() -> None:
    """Create, move and delete host volumes and the claims on them.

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
    """List the host volumes, with their sizes, their last backups and who claims them.

    Those that a node offers with --host-volume are in `roost node status NODE` instead.

    \b
    Examples:
      roost volume list
      roost volume list --node worker-3
    """
    client = Client()
    volumes = list_volumes(client, node, with_copies=True)
    sizes = client.get(route("volumes", "sizes"))
    taken = {
        part["Lineage"]: backup["TakenTime"]
        for backup in client.get(route("backups")) or ()
        for part in backup["Volumes"]
        if part["Snapshot"] and backup["Status"] != "deleting"
    }
    for each in volumes:
        each |= {"SizeBytes": sizes.get(each["ID"]), "LastBackupTime": taken.get(each["Lineage"])}
    claimants = defaultdict(list)
    for claim in list_claims(client):
        claimants[claim["VolumeID"]].append(claimant(claim))

    def row(volume: Json) -> Json:
        return {
            "ID": short(volume["ID"]),
            "Name": volume["Name"],
            "Node": volume["NodeName"],
            "State": volume["State"],
            "Size": _size(volume["SizeBytes"]),
            "Backup": ago(volume["LastBackupTime"]) if volume["LastBackupTime"] else "never",
            "Claimed by": ", ".join(sorted(claimants[volume["ID"]])),
        }

    empty = "There are no volumes. Make one with `roost volume create NAME`."
    print_list(volumes, as_json, row, empty)


@volume.command("status", short_help="Show a volume with its claims and users.")
@click.argument("volume", shell_complete=complete_volume)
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
    listed = find_volume(client, volume, node)
    found = client.get(route("volume", "host", listed["ID"]))
    own = [claim for claim in list_claims(client) if claim["VolumeID"] == found["ID"]]
    found["SizeBytes"] = client.get(route("volumes", "sizes"), volume_id=found["ID"]).get(
        found["ID"]
    )
    if as_json:
        print_json({"Volume": found, "Claims": own})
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
            "Size": _size(found["SizeBytes"]),
            "Access": ", ".join(modes),
        }
    )
    print_section("Claims", [{"ID": short(each["ID"]), "Replica": claimant(each)} for each in own])
    print_section("Allocations", allocation_rows(found["Allocations"]))


@volume.command("delete", short_help="Delete a volume and its files.")
@click.argument("volume", shell_complete=complete_volume)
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
    found = find_volume(client, volume, node)
    confirm_guess(volume, "delete", found["Name"], found["ID"])
    client.delete(route("volume", "host", found["ID"]), force=force)
    say(f"Volume {quoted(found['Name'])} on node {quoted(found['NodeName'])} is being deleted.")


def _size(size_bytes: int | None) -> str:
    return "" if size_bytes is None else format_bytes(size_bytes)


for command in (moves.move, moves.list_moves, archives.export, archives.import_archive):
    volume.add_command(command)
volume.add_command(claims.claim)
volume.add_command(claims.disk)
