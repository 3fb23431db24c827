"""Which of an allocation's images are being fetched.

A task's image is asked for as soon as the allocation is assigned, even if it must wait its turn.
What came is stored with the task, so no later start needs a registry or meets another image. What
is on its way is not stored, so a new agent asks again.

An image is *late* if it rests on the task's own files. It is asked for once those are in place, and
does not count towards `has_images`: waiting for it would keep its predecessor running for ever.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from roost.model.job import Task
from roost.runner.events import CancelFetch, FetchImage, StartRun
from roost.runner.lifecycle import is_unwanted
from roost.runner.records import AllocationRecord, TaskRecord

# Those of a config that say what to fetch, and how.
IMAGE_SETTINGS = (
    "image",
    "auth",
    "auth_soft_fail",
    "platform",
    "load",
    "force_pull",
    "image_pull_timeout",
)
_FOREIGN_REFERENCE = re.compile(r"\$\{(?!\s*(env\.)?(NOMAD_|attr\b|meta\b|node\.))")


@dataclass
class Fetches:
    _out: set[str] = field(default_factory=set)  # By task.

    def follow(
        self, allocation: AllocationRecord, may_fetch: bool, now_ns: int
    ) -> Iterator[FetchImage | CancelFetch]:
        for spec, record in allocation.members:
            wanted = may_fetch and _is_due(allocation, spec, record, now_ns)
            if wanted and spec.name not in self._out:
                self._out.add(spec.name)
                about = (record.run, allocation.assignment, allocation.job, spec)
                yield FetchImage(StartRun(*about, address=allocation.address))
            elif not wanted and spec.name in self._out:
                self._out.remove(spec.name)
                yield CancelFetch(allocation.id, spec.name)

    def settle(self, task: str) -> bool:
        """Whether an answer about this task's image was still awaited."""
        awaited = task in self._out
        self._out.discard(task)
        return awaited


def is_late(spec: Task) -> bool:
    if spec.config.get("load"):
        return True
    settings = str([spec.config.get(name) for name in IMAGE_SETTINGS])
    return any(each.env for each in spec.templates) and bool(_FOREIGN_REFERENCE.search(settings))


def awaits_image(spec: Task, record: TaskRecord) -> bool:
    """Whether the task may not even be prepared yet."""
    return record.lacks_image(spec) and not is_late(spec)


def has_images(allocation: AllocationRecord) -> bool:
    awaited = (awaits_image(spec, record) for spec, record in allocation.members)
    return allocation.group.runs_images and not any(awaited)


def _is_due(allocation: AllocationRecord, spec: Task, record: TaskRecord, now_ns: int) -> bool:
    if not record.lacks_image(spec) or is_unwanted(allocation, spec):
        return False
    if is_late(spec):
        return record.phase == "prepared"
    return record.phase == "waiting" and record.due_ns <= now_ns
