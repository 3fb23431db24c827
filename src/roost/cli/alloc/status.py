"""`roost alloc status`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import (
    allocation_rows,
    allocation_status,
    ingress_labels,
    port_addresses,
    standing,
    task_states,
)
from roost.cli.lookup import complete_allocation, find_allocation
from roost.cli.output import (
    Json,
    ago,
    clock_time,
    print_fields,
    print_heading,
    print_json,
    print_table,
    say,
    short,
    warn,
)
from roost.model.problem import quoted


@click.command("status", cls=Command)
@click.argument("allocation", required=False, shell_complete=complete_allocation)
@flags.as_json
@flags.namespace
def command(allocation: str | None, as_json: bool) -> None:
    """List the allocations, or show ALLOCATION with its addresses, checks and tasks' events.

    \b
    Examples:
      roost alloc status
      roost alloc status 5f2c
    """
    client = Client()
    if allocation is None:
        (print_json if as_json else _print_allocations)(client.get(route("allocations")))
        return
    found = client.get(route("allocation", find_allocation(client, allocation)))
    found["Checks"] = _checks(client, found)
    (print_json if as_json else _print_allocation)(found)


def _checks(client: Client, allocation: Json) -> list[Json]:
    """Only its node knows them, and the rest is worth showing without."""
    groups = allocation["Job"]["TaskGroups"]
    group = next(each for each in groups if each["Name"] == allocation["TaskGroup"])
    services = [s for owner in (group, *group["Tasks"]) for s in owner.get("Services") or ()]
    # Whether an image brings a check of its own, only the node knows too.
    has_image = any(task["Driver"] in ("docker", "podman") for task in group["Tasks"])
    has_checks = has_image or any(service.get("Checks") for service in services)
    if allocation["ClientStatus"] != "running" or not has_checks:
        return []
    try:
        results = client.get(route("client", "allocation", allocation["ID"], "checks")) or {}
    except Failure as error:
        warn(f"its checks cannot be read: {error.message}")
        return []
    return sorted(results.values(), key=lambda check: (check["Service"], check["Check"]))


def _print_allocations(allocations: list[Json]) -> None:
    if not allocations:
        say("There are no allocations.")
    print_table(allocation_rows(allocations))


def _print_allocation(allocation: Json) -> None:
    print_fields(
        {
            "ID": allocation["ID"],
            "Name": allocation["Name"],
            "Job": f"{allocation['JobID']}, version {allocation['Job']['Version']}",
            "Node": f"{allocation['NodeName']} ({short(allocation['NodeID'])})",
            "Status": allocation_status(allocation),
            "Reason": allocation["DesiredDescription"] or _doubt(allocation),
            "Health": standing(allocation),
            "Evicted by": short(allocation.get("PreemptedByAllocation") or ""),
            "Evicted": ", ".join(map(short, allocation.get("PreemptedAllocations") or ())),
            "Replaces": short(allocation.get("PreviousAllocation") or ""),
            "Replaced by": short(allocation.get("NextAllocation") or ""),
            "Created": f"{clock_time(allocation['CreateTime'])} ({ago(allocation['CreateTime'])})",
        }
    )
    _print_addresses(allocation)
    if allocation["Checks"]:
        print_heading("Checks")
        columns = ("Service", "Check", "Status", "Output")
        checks = (
            each | {"Service": each["Service"] or f"(task {each['Task']})"}
            for each in allocation["Checks"]
        )
        print_table([{name: check[name] for name in columns} for check in checks])
    resources = (allocation.get("AllocatedResources") or {}).get("Tasks") or {}
    for name, state in task_states(allocation).items():
        _print_task(name, state, resources.get(name))


def _print_addresses(allocation: Json) -> None:
    if attachments := (allocation.get("NetworkStatus") or {}).get("Attachments"):
        print_heading("Networks")
        print_table([each | {"Services": ", ".join(each["Services"])} for each in attachments])
    if addresses := port_addresses(allocation):
        for label in ingress_labels(allocation):
            addresses[label] += " (and on every other node)"
        print_heading("Ports")
        print_fields(addresses)


def _doubt(allocation: Json) -> str:
    is_in_doubt = allocation["ClientStatus"] in ("pending", "unknown")
    return allocation["ClientDescription"] if is_in_doubt else ""


def _print_task(name: str, state: Json, resources: Json | None) -> None:
    print_heading(f"Task {quoted(name)}")
    print_fields(
        {
            "State": "failed" if state["Failed"] else state["State"],
            "Restarts": state["Restarts"],
            "CPU": resources and f"{resources['Cpu']['CpuShares']} MHz",
            "Memory": resources and f"{resources['Memory']['MemoryMB']} MB",
        }
    )
    say()
    print_table(
        [
            {
                "Time": clock_time(event["Time"]),
                "Event": event["Type"],
                "Message": event["DisplayMessage"],
            }
            for event in state.get("Events") or ()
        ]
    )
