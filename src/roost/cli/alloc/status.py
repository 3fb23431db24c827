"""`roost alloc status`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import (
    allocation_rows,
    allocation_status,
    health,
    port_addresses,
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
)
from roost.model.problem import quoted


@click.command("status", cls=Command)
@click.argument("allocation", required=False, shell_complete=complete_allocation)
@flags.as_json
def command(allocation: str | None, as_json: bool) -> None:
    """List the allocations, or show ALLOCATION with its ports and its tasks' events.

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
    (print_json if as_json else _print_allocation)(found)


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
            "Reason": allocation.get("DesiredDescription"),
            "Health": health(allocation),
            "Replaces": short(allocation.get("PreviousAllocation") or ""),
            "Replaced by": short(allocation.get("NextAllocation") or ""),
            "Created": f"{clock_time(allocation['CreateTime'])} ({ago(allocation['CreateTime'])})",
        }
    )
    if addresses := port_addresses(allocation):
        print_heading("Ports")
        print_fields(addresses)
    resources = (allocation.get("AllocatedResources") or {}).get("Tasks") or {}
    for name, state in task_states(allocation).items():
        _print_task(name, state, resources.get(name))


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
