"""Values that operators keep for jobs. The core and the journal see them only encrypted."""

from collections.abc import Iterable

from roost.model.record import Record, Stored

JOB_FILES = "roost/files/"
STACK_RECORDS = "roost/stacks/"


class Variable(Stored, frozen=True, kw_only=True):
    namespace: str
    path: str
    key_id: str
    sealed: bytes  # Its items.

    @property
    def key(self) -> str:
        return variable_key(self.namespace, self.path)

    @property
    def folder(self) -> str:
        """Its path, up to and with the last slash."""
        return self.path[: self.path.rfind("/") + 1]


def variable_key(namespace: str, path: str) -> str:
    return f"{namespace}/{path}"


def own_paths(job_id: str, group: str, tasks: Iterable[str]) -> tuple[str, ...]:
    """The variables that the tasks of a group read with no policy, the most general first."""
    job = f"nomad/jobs/{job_id}"
    return ("nomad/jobs", job, f"{job}/{group}", *(f"{job}/{group}/{each}" for each in tasks))


def job_files_prefix(job_id: str) -> str:
    """How the paths begin of the variables that hold a job's configs and secrets."""
    return f"{JOB_FILES}{job_id.replace('.', '~')}/"  # A path cannot hold a dot.


class WrappedKey(Record, frozen=True):
    """A key for variables, itself encrypted with one that is never in the journal."""

    id: str
    wrapped: bytes
