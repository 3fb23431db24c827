"""Values that operators keep for jobs. The core and the journal see them only encrypted."""

from collections.abc import Iterable, Mapping

from roost.model.record import Record, Stored

JOB_FILES = "roost/files/"
STACK_RECORDS = "roost/stacks/"
EXTERNALS = {"secret": "roost/secrets/", "config": "roost/configs/"}
MAX_EXTERNAL_BYTES = 1_000_000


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


def is_external(path: str) -> bool:
    """Whether it holds a secret or a config that was made apart from any stack."""
    return f"{path.rpartition('/')[0]}/" in EXTERNALS.values()


def further_parts(path: str, items: Mapping[str, str]) -> list[str]:
    """Where an external goes on that an earlier release stored in pieces."""
    return [each for each in items.get("rest", "").split() if each.startswith(f"{path}/")]


class WrappedKey(Record, frozen=True):
    """A key for variables, itself encrypted with one that is never in the journal."""

    id: str
    wrapped: bytes
    create_index: int = 0
    create_ns: int = 0
    is_rekeying: bool = False  # What it encrypts is being put under the newest key.
