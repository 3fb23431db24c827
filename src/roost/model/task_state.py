"""What a node has seen of one task."""

from collections.abc import Mapping
from typing import Literal

from roost.model.record import Record

MAX_TASK_EVENTS = 10


class TaskEvent(Record, frozen=True):
    type: str  # Nomad's name, such as "Started", which programs match on.
    at_ns: int
    message: str
    exit_code: int = 0
    signal: int = 0
    fails_task: bool = False
    oom_killed: bool = False


class TaskState(Record, frozen=True):
    state: Literal["pending", "running", "dead"] = "pending"
    failed: bool = False
    restarts: int = 0
    # Runs that could not start, exited with an error, or were restarted by a check. Not those that
    # exited cleanly, were stopped, or went down with the node.
    failures: int = 0
    started_ns: int = 0
    finished_ns: int = 0
    last_restart_ns: int = 0
    events: tuple[TaskEvent, ...] = ()  # The newest MAX_TASK_EVENTS, oldest first.
    image_digest: str = ""  # Of the manifest or index, once the image is on the node.
    # The sources of its project's data that no container had written to when its last run ended.
    unwritten: tuple[str, ...] = ()
    image_port: int = 0  # The lowest that its image exposes.


def count_failures(tasks: Mapping[str, TaskState] | None) -> int:
    return sum(each.failures for each in tasks.values()) if tasks else 0
