"""Carries out the effects that the runner awaits one answer to: probes, volumes and the kernel."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from roost.model.node import Fingerprint
from roost.model.overlay import Overlay
from roost.model.volume import VolumeLease
from roost.node.link.contact import Contact
from roost.node.network.plane import DataPlane
from roost.node.project_data import unwritten
from roost.node.tasks.environment import service_scope
from roost.node.tasks.folders import AllocationFolders, remove_tree
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.preparation import Preparer
from roost.node.tasks.probes import try_check, try_script
from roost.node.volumes.folders import VolumeFolders
from roost.runner.container_check import CONTAINER
from roost.runner.events import (
    ChangeVolume,
    Event,
    Probe,
    Probed,
    RunEnded,
    StartRun,
    Survey,
    Wire,
    Wired,
)

if TYPE_CHECKING:
    from roost.node.router.router import Router

log = logging.getLogger(__name__)


class CheckWrites(NamedTuple):
    """Answered by that end, with those of the project's data that are still unwritten."""

    end: RunEnded
    leases: tuple[VolumeLease, ...]
    sources: tuple[str, ...]


AsyncEffect = Probe | ChangeVolume | Wire | Survey | CheckWrites


class AsyncEffects:
    def __init__(
        self,
        plane: DataPlane,
        preparer: Preparer,
        folders: AllocationFolders,
        data_dir: Path,
        contact: Contact,
        node: Callable[[], Fingerprint],
        tell: Callable[[Event], None],
    ) -> None:
        self.is_wiring = False
        self._plane, self._preparer, self._folders = plane, preparer, folders
        self._data_dir, self._node, self._tell = data_dir, node, tell
        self._volumes, self._contact = VolumeFolders(data_dir), contact
        self._router: Router | None = None
        self._work: set[asyncio.Task[None]] = set()

    def begin(self, effect: AsyncEffect) -> None:
        self.is_wiring |= isinstance(effect, Wire)
        work = asyncio.create_task(self._answer(effect))
        self._work.add(work)
        work.add_done_callback(self._work.discard)

    async def close(self) -> None:
        for work in self._work:
            work.cancel()
        await self._close_router()

    async def _answer(self, effect: AsyncEffect) -> None:
        match effect:
            case Probe():
                self._tell(await self._probe(effect))
            case ChangeVolume():
                self._tell(await asyncio.to_thread(self._volumes.apply, effect.order))
            case Wire():
                self._tell(await self._wire(effect))
            case Survey():
                self._tell(await self._plane.survey(effect))
            case CheckWrites(end, leases, sources):
                found = await asyncio.to_thread(unwritten, leases, sources)
                self._tell(replace(end, unwritten=found))

    async def _wire(self, wanted: Wire) -> Wired:
        try:
            answer = await self._plane.apply(wanted, self._node().address)
            await self._route(wanted.overlay)
            return answer
        except Exception as error:  # Without an answer, the kernel would never be changed again.
            log.exception("cannot set up the node's network")
            ids = (*(each.id for each in wanted.namespaces), *wanted.unwanted)
            return Wired(dict.fromkeys(ids, ascii(error)), error=ascii(error))
        finally:
            self.is_wiring = False

    async def _route(self, view: Overlay | None) -> None:
        """A failure must not fail the node's other tasks."""
        folder, node_id = self._data_dir / "router", self._node().id
        try:
            if view and any(each.node_id == node_id for each in view.routers):
                from roost.node.router.router import Router  # Most nodes never load a web server.

                self._router = self._router or Router(folder, self._contact)
                await self._router.apply(view)
            elif view and folder.exists():  # The keys go with the proxy.
                await self._close_router()
                await asyncio.to_thread(remove_tree, folder)
        except OSError as error:
            log.warning("cannot configure the proxy: %s", error)

    async def _close_router(self) -> None:
        if self._router:
            await self._router.close()
        self._router = None

    async def _probe(self, probe: Probe) -> Probed:
        try:
            if probe.check.type in ("script", CONTAINER):
                return await try_script(probe, await self._script_scope(probe), self._data_dir)
            scope = self._scope(probe, probe.task)
            namespace = self._plane.folders.namespace(probe.assignment.id)
            return await try_check(probe, scope, namespace if probe.address else None)
        except Exception as error:  # Without an outcome, the check would never be tried again.
            return Probed(probe.assignment.id, probe.number, "critical", ascii(error))

    async def _script_scope(self, probe: Probe) -> Scope:
        name = probe.task or probe.check.task
        task = probe.job.groups[0].task(name)
        if task is None or not task.runs_image:
            return self._scope(probe, name)
        start = StartRun(probe.run, probe.assignment, probe.job, task, address=probe.address)
        return await self._preparer.task_scope(start)

    def _scope(self, probe: Probe, task: str) -> Scope:
        return service_scope(probe, task, self._node(), self._folders.of_task)
