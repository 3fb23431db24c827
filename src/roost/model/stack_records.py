"""A stack as the cluster stores it: what it owns, and what its last deploys asked for."""

from collections.abc import Mapping
from typing import Literal

from roost.model.job import Job
from roost.model.record import Record, Stored
from roost.model.stack import SERVICE_META, STACK_META


def stack_key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}"


def stack_key_of(job: Job) -> str:
    """The key of the job's stack. For a job outside any stack, it is one that no stack has."""
    return stack_key(job.namespace, job.meta.get(STACK_META, ""))


class NetworkSpec(Record, frozen=True):
    name: str
    subnet: str = ""  # Empty to leave it to Roost.
    external: bool = False  # It must exist, and is not the stack's to make or remove.
    internal: bool = False


class SealedFile(Record, frozen=True):
    """A variable that a stack brings along, encrypted."""

    path: str
    key_id: str
    sealed: bytes


class StackSpec(Record, frozen=True):
    jobs: tuple[Job, ...] = ()  # Each after those that it depends on.
    networks: tuple[NetworkSpec, ...] = ()
    external_volumes: tuple[str, ...] = ()
    files: tuple[SealedFile, ...] = ()  # Configs and secrets. A path never gets other content.


class Stack(Stored, frozen=True, kw_only=True):
    """Its jobs are those whose meta names it."""

    namespace: str
    name: str
    # A removed stack is remembered while it leaves a volume or a network.
    state: Literal["active", "removing", "removed"] = "active"
    revision: int = 0
    networks: tuple[str, ...] = ()  # Those that it made.
    volumes: tuple[str, ...] = ()  # Likewise, by the names that its jobs use.
    job_ids: tuple[str, ...] = ()  # Past ones too, since their claims on volumes are kept.
    pruned_jobs: tuple[str, ...] = ()  # The ids of those that are still to be removed.
    pruned_networks: tuple[str, ...] = ()
    deletes_volumes: bool = False  # Its removal does.
    kept: tuple[str, ...] = ()  # Why the last prune or removal left a network or a volume.

    @property
    def key(self) -> str:
        return stack_key(self.namespace, self.name)

    @property
    def is_tearing_down(self) -> bool:
        return self.state == "removing" or bool(self.pruned_jobs or self.pruned_networks)


class StackRevision(Stored, frozen=True, kw_only=True):
    """All of a stack after one deploy. It has its own copy of the files, so it can always run."""

    stack: str
    number: int
    spec: StackSpec
    job_indexes: dict[str, int]  # By job id: the version that it made or found.
    restores: int = 0  # The earlier revision that a rollback brought back.

    @property
    def key(self) -> str:
        return f"{self.stack}/{self.number}"


def placed(places: Mapping[str, str], section: str, name: str, message: str) -> str:
    """A message about a service, a network or a volume, after where that was written."""
    part = f"{section}.{name}"
    return f"{places.get(part, part)}: {message}"


def service_name(job: Job) -> str:
    return job.meta.get(SERVICE_META, job.id)


def services_of(job: Job) -> list[str]:
    """One for each task: its own, and then those that share its network."""
    return [service_name(job), *(each.name for each in job.groups[0].tasks[1:])]
