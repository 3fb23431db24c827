"""`roost node status`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import allocation_rows, holds_resources
from roost.cli.lookup import complete_node, find_node
from roost.cli.output import (
    Json,
    clock_time,
    moment,
    print_fields,
    print_heading,
    print_json,
    print_section,
    print_table,
    say,
    short,
)


@click.command("status", cls=Command)
@click.argument("node", required=False, shell_complete=complete_node)
@click.option("--verbose", is_flag=True, help="Also show the attributes that constraints can use.")
@flags.as_json
def command(node: str | None, verbose: bool, as_json: bool) -> None:
    """List the nodes, or show NODE (a name or an id) with what it runs.

    \b
    Examples:
      roost node status
      roost node status --verbose worker-3
    """
    client = Client()
    if node is None:
        (print_json if as_json else _print_nodes)(client.get(route("nodes")))
        return
    node_id = find_node(client, node)["ID"]
    found = client.get(route("node", node_id))
    allocations = client.get(route("node", node_id, "allocations")) or []
    if as_json:
        print_json({"Node": found, "Allocations": allocations})
    else:
        _print_node(found, allocations, verbose)


def _print_nodes(nodes: list[Json]) -> None:
    if not nodes:
        say("There are no nodes. Start one with `roost node`.")
    print_table(
        [
            {"ID": short(node["ID"]), **_basics(node), "Address": node["Address"]}
            for node in sorted(nodes, key=lambda node: node["Name"])
        ]
    )


def _basics(node: Json) -> dict[str, str]:
    is_eligible = node["SchedulingEligibility"] == "eligible"
    remark = " (draining)" if node["Drain"] else "" if is_eligible else " (ineligible)"
    if node["StatusDescription"] and node["Status"] == "ready":
        remark = remark or " (short of disk)"
    remark = " (revoked)" if node["Admission"] == "revoked" else remark
    drivers = (node.get("Drivers") or {}).items()
    return {
        "Name": node["Name"],
        "Status": node["Status"] + remark,
        "Datacenter": node["Datacenter"],
        "Pool": node["NodePool"],
        "Class": node["NodeClass"],
        "Drivers": ",".join(sorted(name for name, driver in drivers if driver["Healthy"])),
        "Networks": _modes(node["Networking"]),
    }


def _modes(networking: Json) -> str:
    modes = ["host", *(mode.lower() for mode in ("Bridge", "Overlay") if networking[mode])]
    return ",".join(modes) + (" (fenced)" if networking["Fenced"] else "")


def _lacks(node: Json) -> dict[str, str]:
    """Why it takes no work of some kind."""
    drivers, networking = sorted(node["Drivers"].items()), node["Networking"]
    lacks = {name: each["HealthDescription"] for name, each in drivers if not each["Healthy"]}
    if modes := [mode.lower() for mode in ("Bridge", "Overlay") if not networking[mode]]:
        lacks[", ".join(modes)] = networking["Note"]
    lacks["network"] = networking.get("Fault", "")
    lacks["disk"] = node["StatusDescription"]
    return {what: why for what, why in lacks.items() if why}


def _print_node(node: Json, allocations: list[Json], verbose: bool) -> None:
    addresses = {
        "Address": node["Address"],
        "Overlay address": node["Networking"]["OverlayAddress"],
    }
    more = {"Admission": node["Admission"], "Drain": _drain(node)}
    print_fields({"ID": node["ID"], **_basics(node), **addresses, **more})
    print_section("Not available", _lacks(node))
    print_heading("Resources")
    _print_resources(node["NodeResources"], list(filter(holds_resources, allocations)))
    for title in ("Meta", "Attributes") if verbose else ("Meta",):
        print_section(title, dict(sorted((node.get(title) or {}).items())))
    print_section("Host networks", dict(sorted((node["Networking"]["HostNetworks"] or {}).items())))
    volumes = {
        name: volume["Path"] + (" (read-only)" if volume["ReadOnly"] else "")
        for name, volume in sorted((node.get("HostVolumes") or {}).items())
    }
    print_section("Host volumes", volumes)
    events = [
        {"Time": clock_time(moment(each["Timestamp"])), "Event": each["Message"]}
        for each in node.get("Events") or ()
    ]
    print_section("Events", events)
    print_section("Allocations", allocation_rows(allocations))


def _drain(node: Json) -> str:
    drain, last = node["DrainStrategy"], node["LastDrain"]
    if drain is None:
        return f"{last['Status']} at {clock_time(moment(last['UpdatedAt']))}" if last else ""
    end = f"until {clock_time(moment(drain['ForceDeadline']))} at the latest"
    spared = ", sparing system jobs" if drain["IgnoreSystemJobs"] else ""
    return (end if drain["Deadline"] else "with no deadline") + spared


def _print_resources(total: Json, allocations: list[Json]) -> None:
    held = [allocation["AllocatedResources"] for allocation in allocations]
    tasks = [task for each in held for task in each["Tasks"].values()]
    cpu_mhz = sum(task["Cpu"]["CpuShares"] for task in tasks)
    memory_mb = sum(task["Memory"]["MemoryMB"] for task in tasks)
    disk_mb = sum(each["Shared"]["DiskMB"] for each in held)
    print_fields(
        {
            "CPU": f"{cpu_mhz} of {total['Cpu']['CpuShares']} MHz allocated",
            "Memory": f"{memory_mb} of {total['Memory']['MemoryMB']} MB allocated",
            "Disk": f"{disk_mb} of {total['Disk']['DiskMB']} MB allocated",
        }
    )
