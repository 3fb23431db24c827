"""Taking a stack's parts away. Each step can be repeated, so a removal that was cut short can."""

import contextlib
import time
from collections.abc import Collection, Sequence

from roost.cli.client import Client, NotFound, Unreachable, route
from roost.cli.command import Failure
from roost.cli.job.stop import wait_until_ended
from roost.cli.output import Json, warn
from roost.cli.stack.members import list_files
from roost.cli.var.paths import variable_route

_RELEASE_PATIENCE_S = 10


def remove_jobs(client: Client, job_ids: Sequence[str]) -> None:
    """Their claims stay, so that each replica of a later deploy finds its data."""
    for wave in _dependents_first(client, job_ids):
        for job_id in wave:
            client.delete(route("job", job_id))
        for job_id in wave:
            wait_until_ended(client, job_id, is_quiet=True)
    for job_id in job_ids:
        client.delete(route("job", job_id), purge="true", keep_claims="true")
        remove_files(client, job_id)


def remove_files(client: Client, job_id: str) -> None:
    for variable in list_files(client, job_id):
        client.delete(variable_route(variable["Path"]))


def remove_networks(client: Client, names: Collection[str], job_ids: Collection[str]) -> set[str]:
    """Returns those that are still in use, after a warning for each."""
    kept = set()
    for name in sorted(names):
        with contextlib.suppress(NotFound):
            _wait_for_release(client, name, job_ids)
        if not _delete(client, route("network", name)):
            kept.add(name)
    return kept


def remove_volumes(client: Client, volumes: Sequence[Json]) -> list[Json]:
    """Returns those that another job uses or claims, after a warning for each."""
    return [each for each in volumes if not _delete(client, route("volume", "host", each["ID"]))]


def _delete(client: Client, path: str) -> bool:
    try:
        client.delete(path)
    except NotFound:
        pass
    except Unreachable:
        raise
    except Failure as refusal:
        warn(f"{refusal.message}; it is kept")
        return False
    return True


def _dependents_first(client: Client, job_ids: Sequence[str]) -> list[list[str]]:
    """So that a service can still reach its database while it shuts down."""
    needs = {}
    for job_id in job_ids:
        groups = client.get(route("job", job_id))["TaskGroups"]
        needs[job_id] = {each["Job"] for group in groups for each in group["DependsOn"] or ()}
    waves = []
    while needs:
        needed = set().union(*needs.values())
        waves.append([each for each in needs if each not in needed] or list(needs))
        needs = {job_id: others for job_id, others in needs.items() if job_id not in waves[-1]}
    return waves


def _wait_for_release(client: Client, network: str, job_ids: Collection[str]) -> None:
    """An address is free only once every node has let go of it, a moment after its task ends."""
    deadline_s = time.monotonic() + _RELEASE_PATIENCE_S

    def is_released(answer: Json) -> bool:
        held = (lease["JobID"] for lease in answer["Leases"] or () if lease["State"] == "held")
        return not any(each in job_ids for each in held) or time.monotonic() > deadline_s

    client.get_when(route("network", network), is_released)
