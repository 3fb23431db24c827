"""Puts a task's files in place before it starts: payload, artifacts, project files and templates.

All but the templates come once for each task. Templates are rendered before the first start,
and then followed until the task is dead; so a restart needs no server, unless `render_templates`
has it render them anew. A new agent follows those of a running task without disturbing it.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from roost.model.binds import project_mounts
from roost.model.node import Fingerprint
from roost.node.artifacts import ArtifactError
from roost.node.drivers.docker.project_mounts import ProjectMount, download
from roost.node.drivers.driver import CannotStart
from roost.node.tasks.environment import task_environment
from roost.node.tasks.folders import TaskFolders
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.launch import START_ERRORS, Launcher, Site, start_failure
from roost.node.tasks.payload import write_payload
from roost.node.templates.source import ServerSource
from roost.runner.events import (
    Event,
    Note,
    PrepareRun,
    RunFailed,
    RunFetched,
    RunPrepared,
    StartRun,
)
from roost.runner.records import AllocationRecord

if TYPE_CHECKING:
    from roost.node.tasks.reactions import Follower
    from roost.node.templates.task_templates import TaskTemplates

log = logging.getLogger(__name__)


class Preparer:
    def __init__(
        self,
        launcher: Launcher,
        source: ServerSource,
        data_dir: Path,
        node: Callable[[], Fingerprint],
        tell: Callable[[Event], None],
    ) -> None:
        self._launcher, self._source, self._data_dir = launcher, source, data_dir
        self._node, self._tell = node, tell
        self._work: dict[str, asyncio.Task[None]] = {}  # By run.
        self._followers: dict[tuple[str, str], Follower] = {}  # By allocation and task.

    def begin(self, order: PrepareRun) -> None:
        self._work[order.start.run] = asyncio.create_task(self._answer(order))

    def release(self, run: str) -> None:
        if work := self._work.pop(run, None):
            work.cancel()

    def variables(self, start: StartRun) -> dict[str, str]:
        """What the task's templates add to its environment."""
        follower = self._followers.get((start.assignment.id, start.task.name))
        return dict(follower.variables or {}) if follower else {}

    def folders(self, start: StartRun) -> TaskFolders:
        return self._launcher.folders.of_task(start.assignment.id, start.task.name)

    def early_scope(self, start: StartRun) -> Scope:
        """What is known before the task has any files."""
        node = self._node()
        return Scope(node, task_environment(start, node, self.folders(start), {}))

    async def task_scope(self, start: StartRun) -> Scope:
        """What the task itself sees. Raises one of START_ERRORS."""
        site = await self._site(start)
        return Scope(self._node(), site.env | self.variables(start))

    def follow(self, allocation: AllocationRecord) -> None:
        """Call whenever the record changes, and once for each when the agent starts."""
        for spec, record in allocation.members:
            key = allocation.id, spec.name
            if record.phase == "dead":
                self._unfollow(key)
            elif spec.templates and record.phase == "running" and key not in self._followers:
                about = (record.run, allocation.assignment, allocation.job, spec)
                start = StartRun(*about, address=allocation.address)
                self._new_follower(start).adopt(partial(self._templates, start))
            if follower := self._followers.get(key):
                follower.see(record)

    def forget(self, allocation_id: str) -> None:
        for key in [each for each in self._followers if each[0] == allocation_id]:
            self._unfollow(key)

    async def close(self) -> None:
        for run in list(self._work):
            self.release(run)
        for key in list(self._followers):
            self._unfollow(key)

    async def _answer(self, order: PrepareRun) -> None:
        start, run = order.start, order.start.run
        try:
            if order.fetch:
                await self._fetch(start)
                self._tell(RunFetched(run))
            if start.task.templates:
                await self._render(start)
        except ArtifactError as error:
            self._tell(RunFailed(run, "Failed Artifact Download", str(error), error.transient))
        except START_ERRORS as error:
            self._tell(start_failure(run, error))
        except Exception as error:  # One task's surprise must not leave it preparing for ever.
            log.exception("cannot prepare the task %r of %s", start.task.name, start.assignment.id)
            self._tell(RunFailed(run, "Setup Failure", f"Cannot prepare the task: {error}"))
        else:
            self._tell(RunPrepared(run))

    async def _fetch(self, start: StartRun) -> None:
        task, site = start.task, await self._site(start)
        if task.dispatch_payload and start.job.dispatched:
            file, payload = task.dispatch_payload.file, start.job.payload
            await asyncio.to_thread(write_payload, payload, file, site.folders, site.owner)
        if task.artifacts:
            self._note(start, "Downloading Artifacts", "Downloading the task's artifacts")
        for artifact in task.artifacts:
            from roost.node.artifacts.fetching import fetch  # Most nodes never load its unpackers.

            await fetch(artifact, site.folders, site.owner, self._scope(site).fill_known)
        note = partial(self._note, start, "Downloading Files")
        for mount in project_mounts(task):
            of_project = ProjectMount(mount, site.folders, start.assignment.volumes)
            await of_project.fetch(partial(download, self._source.contact, start, note))

    async def _render(self, start: StartRun) -> None:
        from roost.formats.templates import TemplateError

        key = start.assignment.id, start.task.name
        known = self._followers.get(key)
        if known and known.variables is not None and not start.task.restart.render_templates:
            return
        self._unfollow(key)
        try:
            await self._new_follower(start).render(partial(self._templates, start))
        except TemplateError as error:
            raise CannotStart("Setup Failure", f"Template failed: {error}") from None

    def _new_follower(self, start: StartRun) -> Follower:
        from roost.node.tasks.reactions import Follower

        follower = Follower(start, self._data_dir, self._tell)
        self._followers[start.assignment.id, start.task.name] = follower
        return follower

    async def _templates(self, start: StartRun) -> tuple[TaskTemplates, Scope]:
        from roost.node.templates.task_templates import TaskTemplates

        site = await self._site(start)
        templates = TaskTemplates(
            allocation_id=start.assignment.id,
            job=start.job,
            task=start.task,
            folders=site.folders,
            owner=site.owner,
            environment=site.env,
            node=self._node(),
            source=self._source,
            note=partial(self._note, start, "Template"),
        )
        return templates, self._scope(site)

    async def _site(self, start: StartRun) -> Site:
        return await asyncio.to_thread(self._launcher.site, start, self._node())

    def _scope(self, site: Site) -> Scope:
        return Scope(self._node(), site.env)

    def _note(self, start: StartRun, type: str, message: str) -> None:
        self._tell(Note(start.assignment.id, (start.task.name,), type, message))

    def _unfollow(self, key: tuple[str, str]) -> None:
        if follower := self._followers.pop(key, None):
            follower.cancel()
