"""When each of a task's templates is rendered.

A template is rendered again only when something that it read has changed, and has then been quiet
for its `wait`. The `splay` passes before the file is written, not after: an agent that restarts
meanwhile then finds the file outdated, and the change still reaches the task.
"""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from roost.formats.templates import TemplateError
from roost.formats.templates.values import from_bytes
from roost.model.job import Job, Task
from roost.model.job.files import Template, Wait
from roost.model.node import Fingerprint
from roost.model.problem import quoted
from roost.model.record import MINUTE, SECOND
from roost.node.batches import in_batch
from roost.node.tasks.folders import TaskFolders
from roost.node.tasks.interpolation import Scope
from roost.node.templates.env_file import parse_env_file
from roost.node.templates.files import DiskFull, TaskFiles
from roost.node.templates.renderer import Attempt, Renderer, Setting
from roost.node.templates.source import Reader, ServerSource, Watches

_DEFAULT_WAIT = Wait(min_ns=5 * SECOND, max_ns=4 * MINUTE)
_FILE_POLL_NS = _DISK_RETRY_NS = 2 * SECOND


class Change(NamedTuple):
    templates: tuple[Template, ...]
    env: dict[str, str]


@dataclass
class _Progress:
    template: Template
    renderer: Renderer
    attempt: Attempt | None = None
    written: bytes | None = None
    env: dict[str, str] = field(default_factory=dict)
    pending: bytes | None = None  # What is to replace `written`, at `due_ns`.
    due_ns: int = 0
    latest_ns: int = 0
    disk_trouble: str = ""  # Why `pending` could not be written.

    @property
    def finished(self) -> bool:
        if self.written is None or self.pending is not None:
            return False
        attempt = self.attempt
        return self.template.once or not (attempt is None or attempt.asked or attempt.files_read)

    def propose(self, content: bytes | None) -> None:
        if content is None or content == self.written:
            self.pending, self.disk_trouble = None, ""
        elif content != self.pending:
            wait, now_ns = self.template.wait or _DEFAULT_WAIT, time.monotonic_ns()
            quiet_ns = 5 * SECOND if wait.min_ns is None else wait.min_ns
            if self.pending is None:
                self.latest_ns = now_ns + (wait.max_ns or 4 * quiet_ns)
            self.pending, self.due_ns = content, min(now_ns + quiet_ns, self.latest_ns)

    def write(self, content: bytes) -> None:
        self.renderer.write(content)
        self.adopt(content)

    def adopt(self, content: bytes) -> None:
        if self.template.env:
            self.env = parse_env_file(from_bytes(content))
        self.written, self.pending, self.disk_trouble = content, None, ""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except TemplateError as error:
            place = f"template {quoted(self.template.destination)}"
            raise TemplateError(f"{place}{',' if error.line else ':'} {error}") from None


class TaskTemplates:
    """Its methods raise `TemplateError`, and leave nothing running when they end."""

    def __init__(
        self,
        *,
        allocation_id: str,
        job: Job,
        task: Task,
        folders: TaskFolders,
        owner: tuple[int, int] | None,
        environment: Mapping[str, str],
        node: Fingerprint,
        source: ServerSource,
        note: Callable[[str], None],
    ) -> None:
        names = ("nomad/jobs", job.parent_id or job.id, job.groups[0].name, task.name)
        own_paths = tuple("/".join(names[:length]) for length in (4, 3, 2, 1))
        files = TaskFiles(folders, owner, confined=environment.get("NOMAD_ALLOC_DIR") == "/alloc")
        setting = Setting(job.namespace, own_paths, Scope(node, environment), files)
        self._all = [_Progress(each, Renderer(each, setting)) for each in task.templates]
        role = (job.id, names, tuple(each.name for each in job.groups[0].tasks))
        self._watches = Watches(source, Reader(job.namespace, allocation_id, task.name, role))
        self._note, self._noted = note, ""

    @property
    def env(self) -> dict[str, str]:
        return {name: value for each in self._all for name, value in each.env.items()}

    async def first_render(self) -> dict[str, str]:
        """Writes every file, which waits for data that is missing. Returns `env`."""
        for each in self._all:
            each.attempt = each.written = each.pending = None
        try:
            while True:
                await self._refresh()
                written = await self._write(self._all)
                if all(each.written is not None for each in self._all):
                    return self.env
                if not written:  # Or else another template may be waiting for that file.
                    self._tell_what_is_missing()
                    await self._watches.news(self._patience_s())
        finally:
            self._watches.follow_only(set())

    async def changes(self) -> AsyncGenerator[Change, None]:
        """Yields after files were replaced, and ends when none can change any more."""
        try:
            for each in self._all:
                if each.written is None:
                    await self._resume(each)
            while True:
                await self._refresh()
                if all(each.finished for each in self._all):
                    return
                if not (due := self._due()):
                    self._tell_what_is_missing()
                    await self._watches.news(self._patience_s())
                    continue
                splay_ns = max(
                    0 if each.template.change_mode == "noop" else each.template.splay_ns
                    for each in due
                )
                if splay_ns:
                    await asyncio.sleep(random.uniform(0, splay_ns) / SECOND)
                    await self._refresh()
                if changed := await self._write(due + self._due()):
                    yield Change(changed, self.env)
        finally:
            self._watches.follow_only(set())

    async def _resume(self, each: _Progress) -> None:
        """Takes over from an earlier agent. What reads nothing that can change stays as it is."""
        content = await in_batch(each.renderer.on_disk)
        with suppress(TemplateError):  # The task may have edited the file.
            if content is not None:
                each.adopt(content)
        with suppress(TemplateError):  # Rendering it again will tell.
            attempt = await in_batch(each.renderer.attempt, {})
            if attempt.content is not None and not (attempt.asked or attempt.files_read):
                each.attempt = attempt
                each.adopt(attempt.content if each.written is None else each.written)

    async def _refresh(self) -> None:
        for each in self._all:
            with each.blamed():
                if not each.finished and await self._is_outdated(each.attempt):
                    answers = dict(self._watches.answers)
                    each.attempt = await in_batch(each.renderer.attempt, answers)
                    each.propose(each.attempt.content)
        attempts = [each.attempt for each in self._all if each.attempt and not each.finished]
        self._watches.follow_only({query for attempt in attempts for query in attempt.asked})

    async def _is_outdated(self, attempt: Attempt | None) -> bool:
        if attempt is None:
            return True
        for query, was in attempt.asked.items():
            now = self._watches.answers.get(query)
            if now and now != was:
                return True
        return bool(attempt.files_read) and await in_batch(attempt.files_changed)

    async def _write(self, chosen: list[_Progress]) -> tuple[Template, ...]:
        """Those that have something pending."""
        written = []
        for each in chosen:
            if (content := each.pending) is not None:
                with each.blamed():
                    try:
                        await in_batch(each.write, content)
                    except DiskFull as error:
                        each.disk_trouble = str(error)
                        each.due_ns = time.monotonic_ns() + _DISK_RETRY_NS
                        continue
                written.append(each.template)
        return tuple(written)

    def _due(self) -> list[_Progress]:
        now_ns = time.monotonic_ns()
        return [each for each in self._all if each.pending is not None and each.due_ns <= now_ns]

    def _patience_s(self) -> float | None:
        now_ns = time.monotonic_ns()
        times_ns = [each.due_ns - now_ns for each in self._all if each.pending is not None]
        if any(each.attempt and each.attempt.files_read for each in self._all):
            times_ns.append(_FILE_POLL_NS)
        return min(times_ns) / SECOND if times_ns else None

    def _tell_what_is_missing(self) -> None:
        missing = {each.attempt.missing for each in self._all if each.attempt} - {""}
        message = f"Missing: {', '.join(sorted(missing))}" if missing else ""
        if self._watches.trouble and any(each.written is None for each in self._all):
            message = f"Waiting for the server: {self._watches.trouble}"
        if trouble := next((each.disk_trouble for each in self._all if each.disk_trouble), ""):
            message = f"Waiting for room on the node's disk: {trouble}"
        if message and message != self._noted:
            self._note(message)
        self._noted = message
