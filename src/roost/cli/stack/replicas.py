"""Finds the services and replicas that a user names."""

from collections.abc import Sequence
from typing import NamedTuple

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure
from roost.cli.describe import slot_index, task_states
from roost.cli.lookup import pick, pick_stack
from roost.cli.output import Json
from roost.model.hints import suggested
from roost.model.problem import quoted

replica_flag = flags.count("--replica", help="Its number, from 1. Default: the lowest that runs.")


class Service(NamedTuple):
    stack: str
    name: str
    job_id: str
    task: str


def find_services(client: Client, stack: str | None, typed: Sequence[str]) -> list[Service]:
    """All of them, if none is typed."""
    found = pick_stack(client, stack)
    known = {
        name: Service(found["Name"], name, job["JobID"], task)
        for job in found["Services"]
        for name, task in job["Tasks"].items()
    }
    return [known[pick("service", each, known)] for each in typed] or list(known.values())


def running(client: Client, service: Service) -> list[Json]:
    """Its allocations, by their replicas' numbers."""
    found = (
        each
        for each in client.get(route("job", service.job_id, "allocations")) or ()
        if each["ClientStatus"] == "running"
        and task_states(each).get(service.task, {}).get("State") == "running"
    )
    return sorted(found, key=lambda a: (a["DesiredStatus"] != "run", slot_index(a), a["NodeName"]))


def find_replica(client: Client, service: Service, number: int | None) -> str:
    """Its allocation's id."""
    for each in running(client, service):
        if number in (None, slot_index(each) + 1):
            return str(each["ID"])
    which = f"replica {number}" if number else "no replica"
    why = suggested("why", client.namespace, service.stack)
    state = "is not running" if number else "is running"
    raise Failure(f"{which} of service {quoted(service.name)} {state}; `{why}` says why")
