"""Carries out a runner's actions on this machine, through the store, the keeper and the kernel.

A record is stored before the keeper hears of it. While the store takes no writes, nothing starts
and the keeper is not told to forget an exit; stops and reports go on, for they may free the disk.
Nor is the overlay acknowledged then, since the next agent would go back to the one that is stored.
"""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from roost.host.child_environment import python_environment
from roost.keeper import wire
from roost.model.binds import mounts_of
from roost.model.container.settings import Asked
from roost.model.messages import Assignments, CheckResult, Connect, Stamp
from roost.model.node import Fingerprint
from roost.model.problem import quoted
from roost.node.async_effects import AsyncEffects, CheckWrites
from roost.node.network import netns
from roost.node.network.plane import DataPlane
from roost.node.router.docker_apis import DockerApis
from roost.node.runner_loop import RunnerLoop
from roost.node.store.database import Store
from roost.node.store.ledger import Ledger
from roost.node.tasks.commands import Commands
from roost.node.tasks.environment import service_scope
from roost.node.tasks.eraser import Eraser
from roost.node.tasks.hooks import Hooks
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.keeper_line import KeeperLine
from roost.node.tasks.keeper_messages import limit_message, signal_message
from roost.node.tasks.launch import Launcher
from roost.node.tasks.preparation import Preparer
from roost.node.tasks.services import with_filled_services
from roost.node.tasks.signals import is_signal
from roost.node.tasks.task_exec import Command
from roost.node.tasks.trash import Trash
from roost.node.templates.source import ServerSource
from roost.node.volumes.disk_watch import DiskWatch
from roost.runner.events import (
    CancelFetch,
    ChangeVolume,
    Effect,
    Event,
    FetchImage,
    LimitRun,
    PrepareRun,
    Probe,
    ReleaseRun,
    RestartAsked,
    RunEnded,
    RunFailed,
    RunLacksImage,
    RunStarted,
    ServerHeard,
    SignalAsked,
    SignalRun,
    StartRun,
    StopRun,
    Survey,
    Suspend,
    Wire,
)
from roost.runner.node import Actions, NodeRunner
from roost.runner.records import AllocationRecord
from roost.runner.requests import Refused, restartable_tasks, running_tasks

if TYPE_CHECKING:
    from roost.node.tasks.pulls import Pulls

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        store: Store,
        launcher: Launcher,
        images: ImageHolds,
        data_dir: Path,
        node: Fingerprint,
        report: Callable[[Actions], None],
        source: ServerSource,
    ) -> None:
        stored = [images.with_digests(each) for each in store.allocations]
        self.runner = NodeRunner(stored, time.time_ns(), Random(), store.overlay)
        self.node = node
        self._launcher, self.images, self._data_dir = launcher, images, data_dir
        self._contact = source.contact
        self.plane = DataPlane(node.id, data_dir)
        self._applied: Stamp | None = None  # Not yet reported.
        self._report = report
        self._runner_loop = RunnerLoop(self.runner, self._act)
        tell = self._runner_loop.handle
        self._preparer = Preparer(launcher, source, data_dir, lambda: self.node, tell)
        self._keeper = KeeperLine(
            data_dir / "keeper", python_environment(), self._hear_keeper, self._connected
        )
        self._ledger = Ledger(
            store, lambda: self.node.address, lambda run: self._keeper.send(wire.Release(run))
        )
        self._trash = Trash(launcher.folders)
        self._eraser = Eraser(store, launcher.folders, self._trash)
        self._eraser.catch_up(self.runner.allocations)
        self.disk = DiskWatch(
            data_dir, launcher.folders, self._trash, images, self.runner.allocations, tell
        )
        self._pulls: Pulls | None = None
        self._async_effects = AsyncEffects(
            self.plane,
            self._preparer,
            launcher.folders,
            data_dir,
            source.contact,
            lambda: self.node,
            tell,
        )
        self._starts: set[asyncio.Task[None]] = set()
        self._acted = asyncio.Event()
        self._docker_apis = DockerApis(source.contact, launcher.folders, self.runner.allocations)
        self._commands = Commands(images)
        self._hooks = Hooks(data_dir, self.runner, self._commands, self._keeper, self._scope, tell)

    @property
    def pids(self) -> Mapping[str, int]:
        """Of each run's main process."""
        return self._keeper.pids

    async def connect(self) -> None:
        """Raises KeeperError."""
        await self._keeper.connect()

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        """These must run for as long as the agent does."""
        return [
            self._keeper.listen(),
            self._ledger.keep_trying(lambda: self._tell_server(Actions())),
            self._trash.keep_empty(),
            self._eraser.keep_up(self.runner.allocations),
            self.disk.keep_measuring(),
            self.images.keep_tidy(),
            self.plane.keep_tidy(),
            self.plane.follow_handshakes(),
        ]

    def assign(self, message: Assignments) -> None:
        self._ledger.stamp = message.stamp
        self._runner_loop.handle(message)

    def heard(self, asked_ns: int) -> None:
        self._runner_loop.handle(ServerHeard(asked_ns))

    def running(self, allocation_id: str, task: str) -> str:
        """The name of the task's run. Raises Refused."""
        allocation = self._allocation(allocation_id)
        return allocation.tasks[running_tasks(allocation, task)[0]].run

    async def command_in(self, id: str, task: str, asked: Asked, as_main: bool) -> Command:
        """Raises Refused."""
        allocation = self._allocation(id)
        spec = next(each for each in allocation.group.tasks if each.name == task)
        scope = partial(self._scope, allocation, task)
        return await self._commands.worked_out(id, spec, scope, asked, as_main)

    def socket_to(self, question: Connect) -> tuple[socket.socket, tuple[str, int]]:
        """A socket that is yet to connect, and where to. Raises Refused."""
        allocation, kind = self._allocation(question.allocation_id), socket.SOCK_STREAM
        if not allocation.group.has_namespace:  # Any other port would be the node's.
            for lease in allocation.assignment.ports:
                if question.port in lease.span.numbers:
                    return socket.socket(), (lease.address or self.node.address, question.port)
            raise Refused(f"it is on its node's network, and holds no port {question.port}")
        try:
            namespace = self.plane.folders.namespace(allocation.id)
            return netns.socket_in(namespace, socket.AF_INET, kind), ("127.0.0.1", question.port)
        except OSError:
            raise Refused("the replica is not running") from None

    def restart(self, allocation_id: str, task: str | None, all_tasks: bool) -> None:
        """Restarts the task, or else those that run, or all. Raises Refused."""
        tasks = restartable_tasks(self._allocation(allocation_id), task, all_tasks)
        self._runner_loop.handle(
            RestartAsked(allocation_id, tasks, "An operator asked for a restart")
        )

    def signal(self, allocation_id: str, task: str | None, signal: str) -> None:
        """Signals the task, or else those that run. Raises Refused."""
        name = signal.upper()
        if not is_signal(name):
            raise Refused(f"the node has no signal {quoted(signal)}; give a name such as SIGHUP")
        tasks = running_tasks(self._allocation(allocation_id), task)
        self._runner_loop.handle(
            SignalAsked(allocation_id, tasks, name, f"An operator sent {name}")
        )

    def check_results(self, allocation: AllocationRecord) -> list[CheckResult]:
        results = []
        for each in self.runner.check_results(allocation.id):
            scope = self._scope(allocation, each.task)
            check, service = scope.fill_known(each.check), scope.fill_known(each.service)
            results.append(replace(each, check=check, service=service))
        return results

    async def suspend(self) -> None:
        """Returns when every task has ended, and the node's network is gone as in a reboot."""
        self._runner_loop.handle(Suspend())
        while True:
            self._acted.clear()
            await self._acted.wait()
            if not self._has_runs and not self._async_effects.is_wiring:
                break
        self._runner_loop.close()
        await self.plane.clear()

    async def close(self) -> None:
        """The keeper stays only if it has runs."""
        self._runner_loop.close()
        self.disk.close()
        self._docker_apis.cancel()
        self._hooks.cancel()
        for start in self._starts:
            start.cancel()
        await self._async_effects.close()
        await self._preparer.close()
        if self._pulls:
            await self._pulls.close()
        self.images.close()
        await self.plane.close()
        await self._keeper.close(dismiss=not self._has_runs)

    @property
    def _has_runs(self) -> bool:
        return any(each.has_runs for each in self.runner.allocations.values())

    def _allocation(self, id: str) -> AllocationRecord:
        if id not in self.runner.allocations:
            raise Refused(f"its node does not have the allocation {id}")
        return self.runner.allocations[id]

    def _scope(self, about: AllocationRecord | StartRun, task: str) -> Scope:
        return service_scope(about, task, self.node, self._launcher.folders.of_task)

    def _hear_keeper(self, event: Event) -> None:
        if isinstance(event, RunEnded) and (owner := self.runner.owner(event.run)):
            sources = tuple(each.source for each in mounts_of(owner.group) if each.is_kept)
            if sources:
                self._async_effects.begin(CheckWrites(event, owner.assignment.volumes, sources))
                return
        is_new = isinstance(event, RunStarted) and self._hooks.is_starting(event.run)
        self._runner_loop.handle(event)
        if isinstance(event, RunStarted) and (owner := self.runner.owner(event.run)):
            self._docker_apis.ensure(owner)
            if is_new:
                self._hooks.after_start(event.run)

    def _connected(self) -> None:
        # The runner asks anew for each start that this keeper does not list.
        for start in self._starts:
            start.cancel()
        for allocation in self.runner.allocations.values():
            self._preparer.follow(allocation)
        self._release_images()

    def _act(self, actions: Actions) -> None:
        for id in actions.delete:
            self._preparer.forget(id)
            self._trash.put(id)
        self._ledger.enter(actions)
        for record in actions.store:
            self._preparer.follow(record)
        for effect in actions.effects:
            self._carry_out(effect)
        self._eraser.erase((*actions.delete, *(r.id for r in actions.store if r.has_ended)))
        if any(not r.started_ns or r.has_ended for r in actions.store):
            self.disk.wake()
        if actions.delete or any(r.has_ended and r.group.runs_images for r in actions.store):
            self._release_images()
        self._tell_server(with_filled_services(actions, self.runner.allocations, self._scope))
        self._acted.set()

    def _carry_out(self, effect: Effect) -> None:
        match effect:
            case PrepareRun(start) | (StartRun() as start) if self._has_lost_image(start):
                self._runner_loop.handle(RunLacksImage(start.run))
            case PrepareRun():
                self._preparer.begin(effect)
            case ReleaseRun():
                self._preparer.release(effect.run)
            case FetchImage():
                self._pull(effect.start)
            case CancelFetch() if self._pulls:
                self._pulls.cancel(effect.allocation_id, effect.task)
            case SignalRun():
                self._keeper.send(signal_message(effect))
            case StopRun():
                self._hooks.stop(effect)
            case LimitRun():
                self._keeper.send(limit_message(effect))
            case StartRun():
                self._begin(effect)
            case Probe() | ChangeVolume() | Wire() | Survey():
                self._async_effects.begin(effect)

    def _tell_server(self, actions: Actions) -> None:
        applied = actions.applied or self._applied
        self._applied = applied if self._ledger.error else None
        self._report(replace(actions, applied=None if self._ledger.error else applied))

    def _pull(self, start: StartRun) -> None:
        from roost.node.tasks.pulls import Pulls

        self._pulls = self._pulls or Pulls(
            self.images, self._preparer, self._contact, self._runner_loop.handle
        )
        self._pulls.begin(start)

    def _has_lost_image(self, start: StartRun) -> bool:
        id, task = start.assignment.id, start.task.name
        was_fetched = self.runner.allocations[id].tasks[task].image is not None
        return was_fetched and not self.images.has(id, task)

    def _release_images(self) -> None:
        allocations = self.runner.allocations.values()
        self.images.keep_only(each.id for each in allocations if not each.has_ended)

    def _begin(self, start: StartRun) -> None:
        if self._ledger.error:
            reason = f"The node cannot store its state: {self._ledger.error}"
            self._runner_loop.handle(RunFailed(start.run, "Setup Failure", reason, transient=True))
        else:
            work = asyncio.create_task(self._start(start))
            self._starts.add(work)
            work.add_done_callback(self._starts.discard)

    async def _start(self, start: StartRun) -> None:
        try:
            prepared = await asyncio.to_thread(
                self._prepare, start, self._preparer.variables(start)
            )
        except Exception as error:  # One task's surprise must not leave it starting for ever.
            log.exception("cannot prepare the task %r of %s", start.task.name, start.assignment.id)
            prepared = RunFailed(start.run, "Setup Failure", f"Cannot prepare the task: {error}")
        if isinstance(prepared, RunFailed):
            self._runner_loop.handle(prepared)
        else:
            self._keeper.send(prepared)

    def _prepare(self, start: StartRun, rendered: dict[str, str]) -> wire.Start | RunFailed:
        sandbox = None
        if start.job.groups[0].in_namespace(start.task):
            try:
                sandbox = self.plane.sandbox(start, self._scope(start, ""))
            except OSError as error:
                reason = f"Cannot set up the network at {error.filename}: {error.strerror}"
                return RunFailed(start.run, "Setup Failure", reason, transient=True)
        return self._launcher.prepare(start, self.node, sandbox, rendered)
