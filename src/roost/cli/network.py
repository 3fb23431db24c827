"""`roost network`."""

import time

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group
from roost.cli.describe import allocation_status
from roost.cli.lookup import NamedKind, check_one_namespace
from roost.cli.output import (
    Json,
    clock_time,
    moment,
    print_fields,
    print_json,
    print_list,
    print_section,
    say,
    short,
)
from roost.model.encryption import IN_BETWEEN
from roost.model.ports import PortRange
from roost.model.problem import quoted

_SWITCH_WAIT_S, _SWITCH_POLL_S = 60, 0.2
_NETWORKS = NamedKind("network", "networks")
_SHARE_HELP = "Let this namespace's jobs join it too, or with `*` any namespace's. May be repeated."


@click.group("network", cls=Group)
def network() -> None:
    """Create, inspect, share and remove overlay networks.

    A group joins one with `network { mode = "overlay/NAME" }`. Its tasks then reach the network's
    other tasks on every node, by address and by service name.

    \b
    Examples:
      roost network create app
      roost network inspect app
    """


@network.command("create", short_help="Make an overlay network.")
@click.argument("name")
@click.option("--subnet", metavar="CIDR", help="From a /16 to a /30. Default: a free /22.")
@click.option("--internal", is_flag=True, help="Let nothing outside it be reached through it.")
@flags.repeated("--share", "shared_with", metavar="NAMESPACE", help=_SHARE_HELP)
@flags.as_json
@flags.namespace
def create(
    name: str, subnet: str | None, internal: bool, shared_with: tuple[str, ...], as_json: bool
) -> None:
    """Make the overlay network NAME. Work that waits for it starts at once.

    It belongs to the namespace, and no other's jobs can join it. Making one that exists changes
    only what the options name, and is an error if the subnet differs.

    \b
    Examples:
      roost network create app
      roost network create app --subnet 10.200.0.0/24
      roost network create proxy --share '*'
    """
    if "" in (name, subnet):  # As from a shell variable that is not set.
        raise click.UsageError(f"the {'subnet' if name else 'name'} is empty")
    client = Client()
    check_one_namespace(client, "network")
    wanted = {"Subnet": subnet, "Internal": internal or None, "SharedWith": shared_with or None}
    network = client.put(route("network", name), wanted)
    if as_json:
        print_json(network)
        return
    room = f"{network['Free']} of {network['Size']} addresses free"
    say(f"Network {quoted(name)} is {network['Subnet']}, with {room}.")


@network.command("list", short_help="List the networks, and how full they are.")
@flags.as_json
def list_networks(as_json: bool) -> None:
    """List the overlay networks, with their owners and how many addresses each has held and free.

    \b
    Example:
      roost network list
    """
    empty = "There are no networks. Make one with `roost network create NAME`."
    print_list(Client().get(route("networks")), as_json, _fields, empty)


@network.command("inspect", short_help="Show a network's services, and who holds each address.")
@click.argument("network", shell_complete=_NETWORKS.complete)
@flags.as_json
def inspect(network: str, as_json: bool) -> None:
    """Show NETWORK with its services, and each address that is not free with its holder.

    An address is held until its tasks are seen to have ended. On a lost node it is quarantined,
    since they may still run.

    \b
    Examples:
      roost network inspect app
      roost network inspect ingress
    """
    client = Client()
    found = client.get(route("network", _NETWORKS.find(client, network)))
    if as_json:
        print_json(found)
        return
    print_fields(_fields(found) | {"Size": found["Size"]})
    print_section("Services", list(map(_service_row, found["Services"])))
    print_section("Published ports", list(map(_port_row, found["Ports"])))
    print_section("Addresses", list(map(_lease_row, found["Leases"])))


def _service_row(service: Json) -> Json:
    return {
        "Name": service["Name"],
        "Address": service["Address"],
        "Serving": len(service["Replicas"]),
    }


def _port_row(port: Json) -> Json:
    return {
        "Port": PortRange(port["Port"], port["Port"] + port["Count"] - 1, port["Protocol"]),
        "Job": port["JobID"],
        "Group": port["TaskGroup"],
        "Label": port["Label"],
    }


def _lease_row(lease: Json) -> Json:
    until = lease["QuarantinedUntil"]
    return {
        "Address": lease["Address"],
        "State": lease["State"] + (f" until {clock_time(moment(until))}" if until else ""),
        "Holder": f"{lease['JobID']}.{lease['TaskGroup']}[{lease['Slot']}]",
        "Allocation": short(lease["AllocID"]),
        "Status": allocation_status(lease),
        "Node": lease["NodeName"],
    }


@network.command("update", short_help="Share a network with other namespaces, or make it internal.")
@click.argument("network", shell_complete=_NETWORKS.complete)
@flags.repeated("--share", metavar="NAMESPACE", help=_SHARE_HELP)
@flags.repeated("--unshare", metavar="NAMESPACE", help="Undo a --share.")
@click.option(
    "--internal/--no-internal",
    default=None,
    help="Whether nothing outside it may be reached through it.",
)
@flags.as_json
def update(
    network: str,
    share: tuple[str, ...],
    unshare: tuple[str, ...],
    internal: bool | None,
    as_json: bool,
) -> None:
    """Change who may join NETWORK, or whether it is internal. No task is restarted.

    A namespace cannot be shut out while it has addresses there.

    \b
    Examples:
      roost network update proxy --share shop
      roost network update back --internal
    """
    if not (share or unshare) and internal is None:
        raise click.UsageError("give --share, --unshare, --internal or --no-internal")
    client = Client()
    found = client.get(route("network", network))
    if unknown := sorted(set(unshare) - {*found["SharedWith"], *share}):
        raise Failure(f"network {quoted(network)} has no --share {unknown[0]} to undo")
    wanted = {"Internal": internal, "Share": share, "Unshare": unshare}
    changed = client.put(route("network", network), wanted, namespace=found["Namespace"])
    if as_json:
        print_json(changed)
    else:
        print_fields(_fields(changed))


@network.command("remove", short_help="Remove a network that is not in use.")
@click.argument("network", shell_complete=_NETWORKS.complete)
@flags.yes
def remove(network: str) -> None:
    """Remove NETWORK. That is refused while any of its addresses is held or quarantined.

    \b
    Example:
      roost network remove app
    """
    _NETWORKS.delete(network, "network", verb="remove")


@network.command("encryption", short_help="Show, or turn on or off, the encryption of overlays.")
@click.argument("wanted", metavar="[on|off]", type=click.Choice(["on", "off"]), required=False)
@flags.detach
@flags.as_json
def encryption(wanted: str | None, detach: bool, as_json: bool) -> None:
    """Turn the encryption of all overlay networks on or off. Connections stay open.

    With no argument, show how it stands, and which nodes are in its way. Encrypted, nodes must
    reach each other on UDP port 4647; otherwise on 4789, and without NAT.

    \b
    Examples:
      roost network encryption
      roost network encryption on
    """
    client, path = Client(), route("operator", "network", "encryption")
    found = client.put(path, {"Enabled": wanted == "on"}) if wanted else client.get(path)
    waits, deadline_s = wanted and not detach, time.monotonic() + _SWITCH_WAIT_S
    while waits and found["Stage"] in IN_BETWEEN and time.monotonic() < deadline_s:
        time.sleep(_SWITCH_POLL_S)
        found = client.get(path)
    if as_json:
        print_json(found)
    else:
        _print_encryption(found)
    if waits and found["Stage"] != wanted:
        raise Failure(
            f"encryption is not {wanted} yet; `roost network encryption` shows its progress"
        )


def _print_encryption(found: Json) -> None:
    stage, goal = found["Stage"], "on" if found["Enabled"] else "off"
    is_moving = stage in IN_BETWEEN
    say(f"Encryption is being turned {goal} ({stage})." if is_moving else f"Encryption is {stage}.")
    title = (
        "Waiting for" if is_moving else f"{'Not working' if stage == 'on' else 'Not possible'} on"
    )
    rows = [{"Node": each["NodeName"], "Because": each["Reason"]} for each in found["Obstacles"]]
    print_section(title, rows)


def _fields(network: Json) -> Json:
    return {
        "Name": network["Name"],
        "Subnet": network["Subnet"],
        "Held": network["Held"],
        "Quarantined": network["Quarantined"],
        "Free": network["Free"],
        "Namespace": network["Namespace"],
        "Shared with": ", ".join(network["SharedWith"]),
        "Internal": "yes" if network["Internal"] else "no",
    }
