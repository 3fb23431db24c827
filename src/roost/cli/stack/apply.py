"""Carries out a plan, in an order that leaves nothing half usable if it is cut short.

The record comes first, so that `remove` finds all that was made. Networks come next, as the last
thing that the server may refuse. A job is registered once its files are there, and after the jobs
that it depends on.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from roost.cli.client import Client, Conflict, Unreachable, route
from roost.cli.command import Failure
from roost.cli.job.source import BadJob
from roost.cli.output import Json
from roost.cli.stack.members import (
    StackRecord,
    delete_record,
    list_files,
    read_snapshot,
    save_record,
)
from roost.cli.stack.networks import is_stacks_own
from roost.cli.stack.plan import ServicePlan, StackPlan
from roost.cli.var.paths import variable_route
from roost.model.problem import quoted
from roost.model.variable import job_files_prefix


@dataclass(frozen=True)
class Registered:
    service: str
    job_id: str
    change: Literal["created", "updated", "retried", "unchanged"]
    receipt: Json


def prepare(client: Client, plan: StackPlan) -> StackRecord:
    """Make the networks, or none of them. Returns the record, which has them."""
    stack, old = plan.stack, plan.record
    lacking = [n for n in stack.networks if not n.external and n.name not in plan.networks]
    requests = (each for job in stack.jobs for g in job.groups for each in g.volumes.values())
    provisioned = {each.source for each in requests if each.provision}
    networks = old.networks | {each.name for each in lacking}
    volumes = old.volumes | (provisioned - plan.volumes)
    # What the files now call external is no longer the stack's to remove.
    record = replace(
        old,
        networks=networks - {each.name for each in stack.networks if each.external},
        volumes=volumes - {each.name for each in stack.volumes if each.external},
        jobs=old.jobs | {job.id for job in stack.jobs},
    )
    if record != old or not record.index:
        record = save_record(client, record)
    # Those with a subnet of their own go first, or Roost might choose it for another.
    lacking.sort(key=lambda each: not each.subnet)
    for count, network in enumerate(lacking):
        try:
            wanted = {"Subnet": network.subnet or None, "Internal": network.internal}
            client.put(route("network", network.name), wanted)
        except Unreachable:
            raise
        except Failure as refusal:
            for made in lacking[:count]:
                client.delete(route("network", made.name))
            if old.index:
                save_record(client, replace(old, index=record.index))
            else:
                delete_record(client, stack.name)
            raise BadJob([network.place.problem(refusal.message)]) from None
    for network in stack.networks:
        found = plan.networks.get(network.name)
        if found and found["Internal"] != network.internal and is_stacks_own(client, record, found):
            client.put(route("network", network.name), {"Internal": network.internal})
    return record


def register_all(client: Client, plan: StackPlan) -> Iterator[Registered]:
    indexes = {each.name: _announce(client, each) for each in _late_sharers(plan)}
    for service in plan.services:
        yield _register(client, plan, service, indexes.get(service.name, service.index))


def _late_sharers(plan: StackPlan) -> Iterator[ServicePlan]:
    """The new services that must run beside a volume which an earlier one is about to make."""
    coming: set[str] = set()
    for job, service in zip(plan.stack.jobs, plan.services, strict=True):
        sources = {each for group in job.groups for each in group.sole_volumes} - plan.volumes
        if sources & coming and not (service.index or service.inherits_a_port):
            yield service
        coming |= sources


def _announce(client: Client, service: ServicePlan) -> int:
    """With no replica it starts nothing, but it has a say in where the volume is made."""
    groups = [group | {"Count": 0} for group in service.job["TaskGroups"]]
    receipt = _submit(client, service.job | {"TaskGroups": groups}, service.index)
    return int(receipt["JobModifyIndex"])


def _register(client: Client, plan: StackPlan, service: ServicePlan, index: int) -> Registered:
    job_id = service.job["ID"]
    stored = {each["Path"] for each in list_files(client, job_id)}
    for variable in plan.stack.variables:
        if variable.path.startswith(job_files_prefix(job_id)) and variable.path not in stored:
            client.put(variable_route(variable.path), {"Items": dict(variable.items)})
    # What it lacked may be there now, such as its image, and only a new version tries again.
    retries = service.is_unchanged and (
        read_snapshot(client, job_id).has_failed or _is_left_behind(client, plan, service)
    )
    receipt = _submit(client, service.job, index, force=retries)
    if stored:
        _delete_unused_files(client, job_id, receipt["JobModifyIndex"])
    if receipt["JobModifyIndex"] == service.index:
        return Registered(service.name, job_id, "unchanged", receipt)
    if retries:
        return Registered(service.name, job_id, "retried", receipt)
    return Registered(service.name, job_id, "updated" if service.index else "created", receipt)


def _submit(client: Client, job: Json, index: int, force: bool = False) -> Json:
    request = {"Job": job, "EnforceIndex": True, "JobModifyIndex": index, "Force": force}
    try:
        receipt: Json = client.put(route("jobs"), request)
    except Conflict:
        raise Failure(f"job {quoted(job['ID'])} was changed just now; deploy again") from None
    return receipt


def _is_left_behind(client: Client, plan: StackPlan, service: ServicePlan) -> bool:
    """It is held since a dependency was rolled back, and the files now agree with that."""
    if not any(group["DependsOn"] for group in service.job["TaskGroups"]):
        return False
    newer = {e.job["ID"] for e in plan.services if e.is_unchanged and e.index > service.index}
    return not newer.isdisjoint(client.get(route("job", service.job["ID"], "why"))["Awaits"])


def _delete_unused_files(client: Client, job_id: str, job_index: int) -> None:
    """Any version that is kept may run again. A file newer than them all is another deploy's."""
    versions = json.dumps(client.get(route("job", job_id, "versions"))["Versions"])
    for variable in list_files(client, job_id):
        if variable["Path"] not in versions and variable["ModifyIndex"] < job_index:
            client.delete(variable_route(variable["Path"]))
