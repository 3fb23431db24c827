"""What a cluster holds of a stack: its jobs, which their meta names, and its record.

The record is a variable. It has what the jobs cannot tell: which networks and volumes are the
stack's own, which jobs it has ever had, and the key that versions its secrets and configs.
"""

import secrets
from dataclasses import dataclass, field, replace

from roost.cli.client import Client, Conflict, NotFound, route
from roost.cli.command import Failure
from roost.cli.lookup import check_one_namespace, completer, list_volumes, pick
from roost.cli.output import Json
from roost.cli.rollout.snapshot import Snapshot
from roost.cli.var.paths import variable_route
from roost.model.problem import quoted
from roost.model.stack import SERVICE_META, STACK_META
from roost.model.variable import STACK_RECORDS, job_files_prefix

_KEY_BYTES = 32
_FORMAT = "1"
_LISTS = ("networks", "volumes", "jobs")


@dataclass(frozen=True)
class StackRecord:
    stack: str
    key: bytes = field(default_factory=lambda: secrets.token_bytes(_KEY_BYTES), repr=False)
    networks: frozenset[str] = frozenset()
    volumes: frozenset[str] = frozenset()
    jobs: frozenset[str] = frozenset()
    """Those that are gone too, since their claims on volumes are kept."""
    index: int = 0
    """0 until it is saved."""


def read_record(client: Client, stack: str, namespace: str = "") -> StackRecord:
    """A new record, if the cluster has none."""
    path = STACK_RECORDS + stack
    try:
        variable = client.get(variable_route(path), namespace=namespace or client.namespace)
        items = variable["Items"]
        if items["format"] != _FORMAT:
            raise Failure(f"stack {quoted(stack)} was deployed by a newer Roost; upgrade this one")
        networks, volumes, jobs = (frozenset(items[name].split()) for name in _LISTS)
        key = bytes.fromhex(items["key"])
    except NotFound:
        return StackRecord(stack)
    except (KeyError, ValueError):
        raise Failure(f"variable {quoted(path)} is not a stack's record; purge it") from None
    return StackRecord(stack, key, networks, volumes, jobs, variable["ModifyIndex"])


def save_record(client: Client, record: StackRecord) -> StackRecord:
    items = {name: " ".join(sorted(getattr(record, name))) for name in _LISTS}
    items |= {"format": _FORMAT, "key": record.key.hex()}
    try:
        saved = client.put(
            variable_route(STACK_RECORDS + record.stack), {"Items": items}, cas=record.index
        )
    except Conflict:
        raise Failure(f"someone else is changing stack {quoted(record.stack)}; try again") from None
    return replace(record, index=saved["ModifyIndex"])


def delete_record(client: Client, stack: str) -> None:
    client.delete(variable_route(STACK_RECORDS + stack))


def stack_of(job: Json) -> str:
    return str((job.get("Meta") or {}).get(STACK_META, ""))


def service_of(job: Json) -> str:
    return str((job.get("Meta") or {}).get(SERVICE_META, job["ID"]))


def list_jobs(client: Client) -> list[Json]:
    jobs: list[Json] = client.get(route("jobs"), meta="true")
    return jobs


def list_stacks(client: Client) -> dict[tuple[str, str], list[Json]]:
    """Each stack's jobs, by its namespace and name. One that has only its record left has none."""
    stacks: dict[tuple[str, str], list[Json]] = {
        (each["Namespace"], each["Path"].removeprefix(STACK_RECORDS)): []
        for each in client.get(route("vars"), prefix=STACK_RECORDS)
    }
    for job in list_jobs(client):
        if stack := stack_of(job):
            stacks.setdefault((job["Namespace"], stack), []).append(job)
    return dict(sorted(stacks.items()))


def find_stack(client: Client, typed: str | None) -> tuple[str, list[Json]]:
    """The stack's whole name, and its jobs."""
    check_one_namespace(client, "stack")
    stacks = {name: jobs for (_, name), jobs in list_stacks(client).items()}
    if not stacks:
        raise Failure("there are no stacks; deploy one with `roost stack deploy FILE`")
    name = pick("stack", typed, stacks)
    return name, stacks[name]


def read_snapshot(client: Client, job_id: str) -> Snapshot:
    """Of its current version, as it is now."""
    job = client.get(route("job", job_id))
    latest = client.get(route("job", job_id, "deployment"))
    deployment = latest if latest and latest["JobVersion"] == job["Version"] else None
    allocations = client.get(route("job", job_id, "allocations")) or []
    return Snapshot(job, {}, job, deployment, allocations, [])


def list_files(client: Client, job_id: str) -> list[Json]:
    """The variables that hold the versions of its configs and secrets."""
    variables: list[Json] = client.get(route("vars"), prefix=job_files_prefix(job_id))
    return variables


def own_volumes(client: Client, record: StackRecord) -> list[Json]:
    return [each for each in list_volumes(client) if volume_source(each) in record.volumes]


def volume_source(volume: Json) -> str:
    """What jobs call it. One that is a slot's own has the slot's number after that."""
    return str(volume["Name"].partition("[")[0])


@completer
def complete_stack(client: Client, typed: str) -> list[str]:
    return [name for _, name in list_stacks(client)]
