"""Follows one task's templates, and applies each one's `change_mode` when it changes.

Of templates that change together, a restart stands for all. Otherwise each signal is sent once, and
each script is run. A task that does not run needs nothing, for its next start finds the new files;
but one that is just starting may have read the old ones, so the change waits until it runs.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from pathlib import Path

from roost.formats.templates import TemplateError
from roost.model.duration import format_duration
from roost.model.job.files import ChangeScript, Template
from roost.model.problem import quoted
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.task_exec import CannotEnter, run_in_task
from roost.node.templates.task_templates import TaskTemplates
from roost.runner.events import Event, FailAsked, Note, RestartAsked, SignalAsked, StartRun
from roost.runner.records import TaskRecord

log = logging.getLogger(__name__)

Opener = Callable[[], Awaitable[tuple[TaskTemplates, Scope]]]


class Follower:
    def __init__(self, start: StartRun, data_dir: Path, tell: Callable[[Event], None]) -> None:
        self._subject = start.assignment.id, (start.task.name,)
        self._data_dir, self._tell = data_dir, tell
        self._rendered: TaskTemplates | None = None  # Once it is known to have written every file.
        self._run = ""  # While the task runs.
        self._settled = asyncio.Event()
        self._work: asyncio.Task[None] | None = None

    @property
    def variables(self) -> dict[str, str] | None:
        """Those of the `env` templates; None if the templates have yet to be rendered."""
        return self._rendered.env if self._rendered else None

    async def render(self, open_templates: Opener) -> None:
        """Writes every file, and follows them from then on. Raises TemplateError."""
        templates, scope = await open_templates()
        await templates.first_render()
        self._rendered = templates
        self._work = asyncio.create_task(self._guarded(lambda: self._follow(templates, scope)))

    def adopt(self, open_templates: Opener) -> None:
        """Follows the files that an earlier agent wrote."""

        async def follow() -> None:
            await self._follow(*await open_templates())

        self._work = asyncio.create_task(self._guarded(follow))

    def see(self, record: TaskRecord) -> None:
        self._run = record.run if record.phase == "running" else ""
        if record.phase == "starting":
            self._settled.clear()
        else:
            self._settled.set()

    def cancel(self) -> None:
        if self._work:
            self._work.cancel()

    async def _guarded(self, follow: Callable[[], Awaitable[None]]) -> None:
        try:
            await follow()
        except TemplateError as error:
            await self._settled.wait()
            self._rendered = None
            self._tell(FailAsked(*self._subject, f"Template failed: {error}"))
        except Exception as error:  # The node's own fault is no reason to stop a task that runs.
            log.exception("cannot follow the templates of the allocation %s", self._subject[0])
            self._rendered = None
            message = f"Changes are not followed until the task restarts: {error}"
            self._tell(Note(*self._subject, "Template", message))

    async def _follow(self, templates: TaskTemplates, scope: Scope) -> None:
        async with aclosing(templates.changes()) as changes:
            async for change in changes:
                await self._settled.wait()
                if self._run:
                    variables = {**scope.variables, **change.env}
                    await self._react(change.templates, Scope(scope.node, variables))

    async def _react(self, changed: Sequence[Template], scope: Scope) -> None:
        def cause(template: Template) -> str:
            return f"The template {quoted(template.destination)} has changed"

        if restarting := [each for each in changed if each.change_mode == "restart"]:
            self._tell(RestartAsked(*self._subject, cause(restarting[0])))
            return
        signals = {e.change_signal.upper(): e for e in changed if e.change_mode == "signal"}
        for name, each in signals.items():
            self._tell(SignalAsked(*self._subject, name, f"{cause(each)}; sent {name}"))
        for each in changed:
            if each.change_mode == "script" and each.change_script:
                await self._run_script(each.change_script, scope)

    async def _run_script(self, script: ChangeScript, scope: Scope) -> None:
        argv = [scope.fill_known(word) for word in (script.command, *script.args)]
        name, run = f"The change_script {quoted(script.command)}", self._run
        try:
            code = (await run_in_task(self._data_dir, run, argv, script.timeout_ns)).exit_code
            late = f"did not finish within {format_duration(script.timeout_ns)}"
            fault = "" if code == 0 else late if code is None else f"exited with {code}"
        except CannotEnter as error:
            fault = f"could not run: {error}"
        if not fault:
            self._tell(Note(*self._subject, "Task hook message", f"{name} has succeeded"))
        elif run and run == self._run:  # Or else it only went down with its task.
            self._tell(Note(*self._subject, "Task hook failed", f"{name} {fault}"))
            if script.fail_on_error:
                self._tell(FailAsked(*self._subject, f"{name} failed, and has fail_on_error"))
