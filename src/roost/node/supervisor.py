"""Carries out a runner's actions on this machine, through the store, the keeper and the kernel.

A record is stored before the keeper hears of it. While the store takes no writes, nothing starts
and the keeper is not told to forget an exit; stops and reports go on, for they may free the disk.
Nor is the overlay acknowledged then, since the next agent would go back to the one that is stored.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from random import Random
from typing import Any

from msgspec.structs import replace

from roost.keeper import wire
from roost.model.messages import Assignments, CheckResult, Stamp, VolumeOrder
from roost.model.node import Fingerprint
from roost.model.overlay import Overlay
from roost.model.problem import quoted
from roost.node.environment import service_scope
from roost.node.interpolation import Scope
from roost.node.keeper_client import KeeperClient, KeeperError
from roost.node.launch import (
    Launcher,
    is_signal,
    limit_message,
    run_event,
    signal_message,
    stop_message,
)
from roost.node.overlay.plane import DataPlane
from roost.node.pacer import Pacer
from roost.node.preparation import Preparer
from roost.node.probes import try_check, try_script
from roost.node.services import with_filled_services
from roost.node.store import Store, StoreError
from roost.node.templates import ServerSource
from roost.node.volumes import VolumeFolders
from roost.runner.events import (
    ChangeVolume,
    LimitRun,
    PrepareRun,
    Probe,
    Probed,
    ReleaseRun,
    RestartAsked,
    RunFailed,
    RunsListed,
    ServerHeard,
    SignalAsked,
    SignalRun,
    StartRun,
    StopRun,
    Survey,
    Suspend,
    Wire,
    Wired,
)
from roost.runner.node import Actions, NodeRunner
from roost.runner.records import AllocationRecord
from roost.runner.requests import Refused, restartable_tasks, running_tasks

log = logging.getLogger(__name__)

_RETRY_S = 1.0


class Supervisor:
    def __init__(
        self,
        store: Store,
        launcher: Launcher,
        data_dir: Path,
        node: Fingerprint,
        report: Callable[[Actions], None],
        source: ServerSource,
    ) -> None:
        self.runner = NodeRunner(store.allocations, time.time_ns(), Random(), store.overlay)
        self.node = node
        self.pids: dict[str, int] = {}  # Of each run's main process.
        self._store, self._launcher, self._data_dir = store, launcher, data_dir
        self._volumes = VolumeFolders(data_dir)
        self._plane = DataPlane(node.id, data_dir)
        self._overlay = store.overlay
        self._applied: Stamp | None = None  # Not yet reported.
        self._report = report
        self._pacer = Pacer(self.runner, self._act)
        self._preparer = Preparer(launcher, source, data_dir, lambda: self.node, self._pacer.handle)
        self._keeper: KeeperClient | None = None
        self._stamp = store.stamp
        self._stored = (store.stamp, store.address, store.overlay)
        self._unstored: dict[str, AllocationRecord | None] = {}  # None is a deletion.
        self._unreleased: list[str] = []
        self._store_error = ""
        self._is_wiring = False
        self._starts: set[asyncio.Task[None]] = set()
        # Probes, and changes to volumes or the kernel.
        self._errands: set[asyncio.Task[None]] = set()
        self._acted, self._has_trash, self._store_failed = (asyncio.Event() for _ in range(3))

    async def connect(self) -> None:
        """Raises KeeperError."""
        folder = self._data_dir / "keeper"
        try:
            keeper = await KeeperClient.connect(folder, self._launcher.inherited)
        except OSError as error:
            raise KeeperError(f"cannot reach the keeper in {folder}: {error}") from None
        # The runner asks anew for each start that this keeper does not list.
        for start in self._starts:
            start.cancel()
        self._keeper = keeper
        for status in keeper.statuses:
            self._hear(status)
        self._pacer.handle(RunsListed(tuple(keeper.runs)))
        for allocation in self.runner.allocations.values():
            self._preparer.follow(allocation)

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        """These must run for as long as the agent does."""
        own = [self._listen_to_keeper(), self._empty_trash(), self._retry_store()]
        return [*own, self._plane.keep_tidy()]

    def assign(self, message: Assignments) -> None:
        self._stamp = message.stamp
        self._pacer.handle(message)

    def heard(self, asked_ns: int) -> None:
        self._pacer.handle(ServerHeard(asked_ns))

    def running(self, allocation_id: str, task: str) -> str:
        """The name of the task's run. Raises Refused."""
        allocation = self._allocation(allocation_id)
        return allocation.tasks[running_tasks(allocation, task)[0]].run

    def restart(self, allocation_id: str, task: str | None, all_tasks: bool) -> None:
        """Restarts the task, or else those that run, or all. Raises Refused."""
        tasks = restartable_tasks(self._allocation(allocation_id), task, all_tasks)
        self._pacer.handle(RestartAsked(allocation_id, tasks, "An operator asked for a restart"))

    def signal(self, allocation_id: str, task: str | None, signal: str) -> None:
        """Signals the task, or else those that run. Raises Refused."""
        name = signal.upper()
        if not is_signal(name):
            raise Refused(f"the node has no signal {quoted(signal)}; give a name such as SIGHUP")
        tasks = running_tasks(self._allocation(allocation_id), task)
        self._pacer.handle(SignalAsked(allocation_id, tasks, name, f"An operator sent {name}"))

    def check_results(self, allocation: AllocationRecord) -> list[CheckResult]:
        results = []
        for each in self.runner.check_results(allocation.id):
            scope = self._scope(allocation, each.task)
            check, service = scope.fill_known(each.check), scope.fill_known(each.service)
            results.append(replace(each, check=check, service=service))
        return results

    async def suspend(self) -> None:
        """Returns when every task has ended, and the node's network is gone as in a reboot."""
        self._pacer.handle(Suspend())
        while True:
            self._acted.clear()
            await self._acted.wait()
            if not self._has_runs and not self._is_wiring:
                break
        self._pacer.close()
        await self._plane.clear()

    async def close(self) -> None:
        """The keeper stays only if it has runs."""
        self._pacer.close()
        for work in (*self._starts, *self._errands):
            work.cancel()
        await self._preparer.close()
        await self._plane.close()
        if self._keeper:
            await (self._keeper.close() if self._has_runs else self._keeper.dismiss())

    @property
    def _to_store(self) -> tuple[Stamp | None, str, Overlay | None]:
        return self._stamp, self.node.address, self._overlay

    @property
    def _has_runs(self) -> bool:
        return any(each.has_runs for each in self.runner.allocations.values())

    def _allocation(self, id: str) -> AllocationRecord:
        if id not in self.runner.allocations:
            raise Refused(f"its node does not have the allocation {id}")
        return self.runner.allocations[id]

    def _scope(self, about: AllocationRecord | Probe | StartRun, task: str) -> Scope:
        return service_scope(about, task, self.node, self._launcher.folders.of_task)

    def _act(self, actions: Actions) -> None:
        for id in actions.delete:
            self._preparer.forget(id)
            self._discard_files(id)
            self._unstored[id] = None
        self._unstored |= {record.id: record for record in actions.store}
        self._unreleased += (each.run for each in actions.effects if isinstance(each, ReleaseRun))
        for wiring in (each for each in actions.effects if isinstance(each, Wire)):
            self._overlay, self._is_wiring = wiring.overlay, True
        if self._unstored or self._unreleased or self._stored != self._to_store:
            self._save()
        for record in actions.store:
            self._preparer.follow(record)
        for effect in actions.effects:
            match effect:
                case PrepareRun():
                    self._preparer.begin(effect)
                case ReleaseRun():
                    self._preparer.release(effect.run)
                case SignalRun():
                    self._send(signal_message(effect))
                case StopRun():
                    self._send(stop_message(effect))
                case LimitRun():
                    self._send(limit_message(effect))
                case StartRun():
                    self._begin(effect)
                case Probe():
                    _spawn(self._probe(effect), self._errands)
                case ChangeVolume():
                    _spawn(self._change_volume(effect.order), self._errands)
                case Wire():
                    _spawn(self._wire(effect), self._errands)
                case Survey():
                    _spawn(self._survey(effect), self._errands)
        self._tell_server(with_filled_services(actions, self.runner.allocations, self._scope))
        self._acted.set()

    def _tell_server(self, actions: Actions) -> None:
        applied = actions.applied or self._applied
        self._applied = applied if self._store_error else None
        self._report(replace(actions, applied=None if self._store_error else applied))

    def _save(self) -> None:
        records = [record for record in self._unstored.values() if record]
        deleted = [id for id, record in self._unstored.items() if not record]
        try:
            self._store.write(self._stamp, self.node.address, records, deleted, self._overlay)
        except StoreError as error:
            if not self._store_error:
                log.error("cannot store the node's state, so no task can start: %s", error)
            self._store_error = str(error)
            self._store_failed.set()
            return
        self._stored = self._to_store
        for run in self._unreleased:
            self._send(wire.Release(run))
        self._unstored, self._unreleased, self._store_error = {}, [], ""

    def _begin(self, start: StartRun) -> None:
        if self._store_error:
            reason = f"The node cannot store its state: {self._store_error}"
            self._pacer.handle(RunFailed(start.run, "Setup Failure", reason, transient=True))
        else:
            _spawn(self._start(start), self._starts)

    async def _start(self, start: StartRun) -> None:
        try:
            prepared = await asyncio.to_thread(
                self._prepare, start, self._preparer.variables(start)
            )
        except Exception as error:  # One task's surprise must not leave it starting for ever.
            log.exception("cannot prepare the task %r of %s", start.task.name, start.assignment.id)
            prepared = RunFailed(start.run, "Setup Failure", f"Cannot prepare the task: {error}")
        if isinstance(prepared, RunFailed):
            self._pacer.handle(prepared)
        else:
            self._send(prepared)

    def _prepare(self, start: StartRun, rendered: dict[str, str]) -> wire.Start | RunFailed:
        sandbox = None
        if start.job.groups[0].in_namespace(start.task):
            try:
                sandbox = self._plane.sandbox(start, self._scope(start, ""))
            except OSError as error:
                reason = f"Cannot set up the network at {error.filename}: {error.strerror}"
                return RunFailed(start.run, "Setup Failure", reason, transient=True)
        return self._launcher.prepare(start, self.node, sandbox, rendered)

    async def _wire(self, wanted: Wire) -> None:
        try:
            answer = await self._plane.apply(wanted, self.node.address)
        except Exception as error:  # Without an answer, the kernel would never be changed again.
            log.exception("cannot set up the node's network")
            ids = (*(each.id for each in wanted.namespaces), *wanted.unwanted)
            answer = Wired(dict.fromkeys(ids, ascii(error)), error=ascii(error))
        self._is_wiring = False
        self._pacer.handle(answer)

    async def _survey(self, survey: Survey) -> None:
        self._pacer.handle(await self._plane.survey(survey))

    async def _probe(self, probe: Probe) -> None:
        try:
            if probe.check.type == "script":
                scope = self._scope(probe, probe.task or probe.check.task)
                outcome = await try_script(probe, scope, self._data_dir)
            else:
                scope = self._scope(probe, probe.task)
                namespace = self._plane.folders.namespace(probe.assignment.id)
                outcome = await try_check(probe, scope, namespace if probe.address else None)
        except Exception as error:  # Without an outcome, the check would never be tried again.
            outcome = Probed(probe.assignment.id, probe.number, "critical", ascii(error))
        self._pacer.handle(outcome)

    async def _change_volume(self, order: VolumeOrder) -> None:
        self._pacer.handle(await asyncio.to_thread(self._volumes.carry_out, order))

    def _send(self, message: wire.Order) -> None:
        if self._keeper:
            self._keeper.send(message)

    def _hear(self, status: wire.Status) -> None:
        if status.state == "running":
            self.pids[status.run] = status.pid
        else:
            self.pids.pop(status.run, None)
        self._pacer.handle(run_event(status))

    async def _listen_to_keeper(self) -> None:
        while self._keeper:
            while isinstance(status := await self._keeper.receive(), wire.Status):
                self._hear(status)
            log.warning("the keeper has gone; starting another, which takes over its tasks")
            await self._reconnect()

    async def _reconnect(self) -> None:
        complaint = ""
        while True:
            try:
                return await self.connect()
            except KeeperError as error:
                if str(error) != complaint:
                    complaint = str(error)
                    log.error("%s; no task can start or stop until that is mended", complaint)
            await asyncio.sleep(_RETRY_S)

    async def _retry_store(self) -> None:
        while await self._store_failed.wait():
            await asyncio.sleep(_RETRY_S)
            self._store_failed.clear()
            self._save()
            self._tell_server(Actions())

    def _discard_files(self, allocation_id: str) -> None:
        try:
            self._launcher.folders.discard(allocation_id)
        except OSError as error:
            log.warning("cannot delete the files of the allocation %s: %s", allocation_id, error)
        self._has_trash.set()

    async def _empty_trash(self) -> None:
        while True:
            self._has_trash.clear()
            try:
                await asyncio.to_thread(self._launcher.folders.empty_trash)
            except (OSError, RecursionError) as error:
                log.warning("cannot delete the files of a forgotten allocation: %s", error)
            await self._has_trash.wait()


def _spawn(work: Coroutine[Any, Any, None], among: set[asyncio.Task[None]]) -> None:
    task = asyncio.create_task(work)
    among.add(task)
    task.add_done_callback(among.discard)
