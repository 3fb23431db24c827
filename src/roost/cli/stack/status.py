"""`roost stack status`, `list` and `revisions`, which change nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command
from roost.cli.describe import (
    allocation_rows,
    is_active,
    namespace_column,
    runs_per_node,
    slot_index,
)
from roost.cli.explanation import print_warnings, reason_lines
from roost.cli.lookup import STACKS, pick_stack, volumes_of
from roost.cli.output import (
    Json,
    ago,
    print_heading,
    print_json,
    print_list,
    print_section,
    print_table,
    say,
    say_wrapped,
)

_MODES = {
    "service": "replicated",
    "system": "global",
    "batch": "replicated-job",
    "sysbatch": "global-job",
}
_PORT_PLACES = {"ingress": "", "default": "host:", "loopback": "127.0.0.1:"}
_SETTLED = ("healthy", "running", "complete", "stopped")


@click.command("status", cls=Command)
@click.argument("stack", required=False, shell_complete=STACKS.complete)
@flags.as_json
@flags.namespace
def status(stack: str | None, as_json: bool) -> None:
    """Show the services of STACK, why any of them waits, and its containers and volumes.

    STACK may be left out if there is only one.

    \b
    Examples:
      roost stack status shop
      roost stack status --json shop | jq .Settled
    """
    client = Client()
    found = pick_stack(client, stack)
    name = found["Name"]
    verdict = client.get(route("stack", name, "status"))
    services = [_service_view(client, each) for each in verdict["Services"]]
    services.sort(key=lambda each: str(each["Name"]))
    volumes = volumes_of(client, found)
    if as_json:
        print_json(
            {
                "Stack": name,
                "State": verdict["State"],
                "Message": verdict["Message"],
                "Settled": all(each["Why"]["Settled"] for each in services),
                "Services": services,
                "Networks": found["Networks"],
                "Volumes": volumes,
            }
        )
        return
    say(verdict["Message"])
    if services:
        say()
    print_table([_service_row(each) for each in services])
    for each in services:
        print_warnings(each["Why"])
    for explanation in (each["Why"] for each in services if each["Why"]["Reasons"]):
        print_heading(explanation["Headline"])
        for line in reason_lines(explanation, {each["JobID"] for each in services}):
            say_wrapped(f"  {line}")
    rows = allocation_rows(allocation for each in services for allocation in each["Allocations"])
    print_section("Containers", sorted(rows, key=lambda row: str(row["Name"])))
    rows = [{"Name": v["Name"], "Node": v["NodeName"], "State": v["State"]} for v in volumes]
    print_section("Volumes", rows)


def _service_view(client: Client, status: Json) -> Json:
    job_id, progress = status["JobID"], status["Groups"][0]
    job = client.get(route("job", job_id))
    group = job["TaskGroups"][0]
    allocations = _containers(job, client.get(route("job", job_id, "allocations")) or [])
    return {
        "Name": status["Service"] or job_id,
        "JobID": job_id,
        "Version": status["Version"],
        "State": status["State"],
        "Message": status["Message"],
        "Mode": _MODES[job["Type"]],
        "Image": group["Tasks"][0]["Config"].get("image", ""),
        "Replicas": "stopped" if job["Stop"] else progress["Text"],
        "Wanted": 0 if job["Stop"] else progress["Wanted"],
        "Running": sum(each["ClientStatus"] == "running" for each in allocations),
        "Ports": list(_ports(client, group, status["Allocations"] + allocations)),
        "Why": client.get(route("job", job_id, "why")),
        "Allocations": allocations,
    }


def _containers(job: Json, allocations: list[Json]) -> list[Json]:
    """Those that run, and those that have ended and left their place empty."""
    per_node, count = runs_per_node(job), job["TaskGroups"][0]["Count"]
    newest = {
        (slot_index(each), per_node and each["NodeID"]): each["ID"]
        for each in sorted(allocations, key=lambda each: each["CreateIndex"])
        if each["DesiredStatus"] == "run" and slot_index(each) < count
    }
    kept = set(newest.values())
    return [each for each in allocations if is_active(each) or each["ID"] in kept]


def _service_row(service: Json) -> dict[str, object]:
    columns = {key: service[key] for key in ("State", "Mode", "Replicas", "Version", "Image")}
    columns["Image"] = re.sub("(@sha256:.{12}).*", r"\1", service["Image"])
    return {"Service": service["Name"]} | columns | {"Ports": ", ".join(service["Ports"])}


def _ports(client: Client, group: Json, allocations: list[Json]) -> Iterator[str]:
    """As `8080->80`, after where it is unless it is on every node."""
    networks = group["Networks"] or ()
    ports = [port for network in networks for port in network["ReservedPorts"] or ()]
    running = next(filter(is_active, allocations), None)
    if running and any(network["DynamicPorts"] for network in networks):
        resources = client.get(route("allocation", running["ID"]))["AllocatedResources"]
        ports = resources["Shared"]["Ports"] or []
    for port in ports:
        where = _PORT_PLACES.get(port["HostNetwork"], f"{port['HostNetwork']}:")
        outer, inner = (_span(port["Value"], port), _span(port["To"] or port["Value"], port))
        protocol = "/udp" if port.get("Protocol") == "udp" else ""
        yield f"{where}{outer}->{inner}{protocol}"


def _span(first: int, port: Json) -> str:
    count = port.get("Count") or 1
    return f"{first}-{first + count - 1}" if count > 1 else str(first)


@click.command("list", cls=Command)
@flags.as_json
@flags.namespace
def list_stacks(as_json: bool) -> None:
    """List the stacks, each with the services that are not as they should be.

    One that was removed is listed for as long as it leaves a volume or a network.

    \b
    Example:
      roost stack list
    """
    client = Client()
    stacks = []
    for each in client.get(route("stacks")):
        with suppress(NotFound):  # It was removed a moment ago.
            path = route("stack", each["Name"], "status")
            stacks.append(_summary(client.get(path, namespace=each["Namespace"])))

    def row(stack: Json) -> Json:
        shown = {"Name": stack["Name"], "Services": len(stack["Services"]), "State": stack["State"]}
        shown["Unsettled"] = ", ".join(stack["Unsettled"])
        return namespace_column(client.namespace, stack) | shown

    empty = "There are no stacks. Deploy one with `roost stack deploy FILE`."
    print_list(stacks, as_json, row, empty)


def _summary(verdict: Json) -> Json:
    states = {each["Service"] or each["JobID"]: each["State"] for each in verdict["Services"]}
    return {
        "Namespace": verdict["Namespace"],
        "Name": verdict["Name"],
        "State": verdict["State"],
        "Status": _status(verdict),
        "Message": verdict["Message"],
        "Services": sorted(states),
        "Unsettled": sorted(name for name, state in states.items() if state not in _SETTLED),
    }


def _status(verdict: Json) -> str:
    """The state in fewer words, for scripts."""
    if any(each["Outcome"] == "failed" for each in verdict["Services"]):
        return "failed"
    if verdict["State"] in ("complete", "stopped", "removed"):
        return str(verdict["State"])
    return "running" if verdict["State"] in _SETTLED else "pending"


@click.command("revisions", cls=Command)
@click.argument("stack", required=False, shell_complete=STACKS.complete)
@flags.as_json
@flags.namespace
def list_revisions(stack: str | None, as_json: bool) -> None:
    """List the last revisions of STACK, newest first. A deploy that changes something makes one.

    STACK may be left out if there is only one.

    \b
    Example:
      roost stack revisions shop
    """
    client = Client()
    revisions = client.get(route("stack", pick_stack(client, stack)["Name"]))["Revisions"]
    print_list(
        revisions, as_json, _revision_row, "The stack has no revisions, since it was removed."
    )


def _revision_row(revision: Json) -> dict[str, object]:
    return {
        "Revision": revision["Revision"],
        "Deployed": ago(revision["CreateTime"]),
        "Services": len(revision["Services"]),
        "Changed": ", ".join(revision["Changed"]),
        "Rollback to": revision["Restores"] or "",
    }
