"""Runs a container's `post_start` and `pre_stop` hooks."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from roost.model.container.settings import read_hooks
from roost.model.job import Task
from roost.model.problem import quoted
from roost.model.record import SECOND
from roost.node.drivers.docker.config import read_config
from roost.node.drivers.driver import CannotStart
from roost.node.tasks.commands import Commands
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.keeper_line import KeeperLine
from roost.node.tasks.keeper_messages import signal_message, stop_message
from roost.node.tasks.task_exec import CannotEnter, run_in_task
from roost.runner.events import Event, Note, SignalRun, StopRun
from roost.runner.node import NodeRunner
from roost.runner.records import AllocationRecord
from roost.runner.requests import Refused

_POST_START_NS = 600 * SECOND
_OUTPUT_BYTES = 300


@dataclass
class Hooks:
    data_dir: Path
    runner: NodeRunner
    commands: Commands
    keeper: KeeperLine
    scope_of: Callable[[AllocationRecord, str], Scope]
    tell: Callable[[Event], None]
    _stopping: dict[str, StopRun] = field(default_factory=dict)  # By run, while its hooks run.
    _running: set[asyncio.Task[None]] = field(default_factory=set)

    def is_starting(self, run: str) -> bool:
        """The keeper tells a new agent of each run again, which is no new start."""
        owner = self.runner.owner(run)
        return bool(owner and any(e.run == run and e.phase == "starting" for _, e in owner.members))

    def after_start(self, run: str) -> None:
        self._begin("post_start", run, partial(self._kill_if, run))

    def stop(self, stop: StopRun) -> None:
        """A stop that is repeated while the hooks run waits for them too."""
        then = partial(self._send_stop, stop.run)
        if stop.run in self._stopping or self._begin("pre_stop", stop.run, then):
            self._stopping[stop.run] = stop
        else:
            self.keeper.send(stop_message(stop))

    def cancel(self) -> None:
        for each in self._running:
            each.cancel()

    def _kill_if(self, run: str, has_failed: bool) -> None:
        """Killed, it goes by its restart policy, as after any other failure."""
        if has_failed and run in self.keeper.pids:
            self.keeper.send(signal_message(SignalRun(run, "SIGKILL")))

    def _send_stop(self, run: str, _: bool) -> None:
        self.keeper.send(stop_message(self._stopping.pop(run)))

    def _begin(self, name: str, run: str, then: Callable[[bool], None]) -> bool:
        """Returns whether there are any. `then` is told whether one failed."""
        owner = self.runner.owner(run)
        if owner is None or run not in self.keeper.pids:
            return False
        task = next((spec for spec, record in owner.members if record.run == run), None)
        if not (task and task.runs_image and task.config.get(name)):
            return False

        async def run_them() -> None:
            if failure := await self._first_failure(name, owner, task, run):
                self.tell(Note(owner.id, (task.name,), "Task hook failed", failure))
            then(bool(failure))

        self._running.add(work := asyncio.create_task(run_them()))
        work.add_done_callback(self._running.discard)
        return True

    async def _first_failure(self, name: str, owner: AllocationRecord, task: Task, run: str) -> str:
        limit_ns = task.kill_timeout_ns if name == "pre_stop" else _POST_START_NS
        scope = partial(self.scope_of, owner, task.name)
        try:
            config = {name: scope().fill_config(task.config[name])}
            for hook in read_config(config, lambda fields: read_hooks(fields, name)):
                argv, changes = await self.commands.worked_out(owner.id, task, scope, hook, False)
                code, output = await run_in_task(
                    self.data_dir, run, argv, limit_ns, _OUTPUT_BYTES, changes
                )
                if code != 0:
                    how = "took too long" if code is None else f"exited with {code}"
                    return f"The {name} hook {quoted(hook.argv[0])} {how}: {output.strip()}"
        except (CannotStart, CannotEnter, Refused) as error:
            return f"A {name} hook cannot run: {error}"
        return ""
