"""Many simulated nodes in one process, each on a real WebSocket.

An active node runs the real session and runner. Its tasks are pretence: each starts at once, a
batch task or a hook then succeeds, and any other runs until it is stopped. Checks pass, and no file
or volume is made. An image takes up to a second to pull. The node takes `bridge` mode and joins
the overlay, with no kernel behind either. A passive node only heartbeats, and so cannot join.
A node's id follows from its name, so a fleet that is started again is the same fleet.
"""

import asyncio
import ipaddress
import logging
import resource
import time
import uuid
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import roost
from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.model.encryption import stand_in_key
from roost.model.messages import Assignments, Call, Failure, VolumeOrder, VolumeReport
from roost.model.node import DriverStatus, Fingerprint
from roost.model.record import SECOND
from roost.model.resources import Resources
from roost.node.fingerprint import NOMAD_VERSION
from roost.node.link.calls import Calls
from roost.node.link.connection import ServerConnection
from roost.node.link.contact import Contact
from roost.node.link.membership import Membership
from roost.node.link.servers import KnownServers
from roost.node.runner_loop import RunnerLoop
from roost.node.tasks.environment import service_scope
from roost.node.tasks.folders import TaskFolders
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.services import with_filled_services
from roost.protocol.node_session import NodeSession
from roost.runner.events import (
    ChangeVolume,
    FetchImage,
    PrepareRun,
    Probe,
    Probed,
    RunEnded,
    RunPrepared,
    RunsListed,
    RunStarted,
    ServerHeard,
    StartRun,
    StopRun,
    Survey,
    Surveyed,
    Wire,
    Wired,
)
from roost.runner.lifecycle import is_errand, is_sidecar
from roost.runner.node import Actions, NodeRunner
from roost.runner.records import AllocationRecord
from roost.sim.images import Images

log = logging.getLogger(__name__)

_DISK_MB = 2**20
_FIRST_ADDRESS = ipaddress.IPv4Address("198.18.0.1")  # Set aside for benchmarks by RFC 2544.
_DRIVERS = ("raw_exec", "docker")
_LONGEST_PULL_NS = SECOND
_SPARE_FILES = 256
_ASSIGNMENTS_PER_TURN = 200
_ID_NAMESPACE = uuid.UUID("7c1d0c5e-52c3-4f0b-9a57-0d6f6e1b8a41")


@dataclass(frozen=True)
class FleetConfig:
    server: str
    token: str = field(repr=False)
    count: int
    cpu_mhz: int
    memory_mb: int
    racks: int
    passive: bool
    ca_file: Path | None = None
    first: int = 0  # The first node's number. Fleets that run together must not share one.


async def run_fleet(config: FleetConfig, stop: asyncio.Event) -> None:
    """Runs the fleet until `stop` is set. Raises StartupError."""
    _allow_open_files(config.count + _SPARE_FILES)
    numbers = range(config.first, config.first + config.count)
    waiting = set(numbers)

    def joined(number: int) -> None:
        if waiting == {number}:
            log.info("all %d simulated nodes have joined", config.count)
        waiting.discard(number)

    async with aclosing(Contact(KnownServers(config.server), config.token)) as contact:
        contact.adopt(Membership(), config.ca_file)
        inbox = Inbox()
        nodes = [SimulatedNode(config, number, contact, inbox, joined) for number in numbers]
        await run_until(stop.wait(), *(node.link.keep_up() for node in nodes))


class Inbox:
    """Hands assignments to their nodes in order, and only so many in one turn of the loop.

    Real nodes each have a processor. These share one, and 100,000 assignments at once would keep it
    from their heartbeats until the server took them for lost. A node that has fallen behind gets
    its messages together, and so answers them together, as a real one would.
    """

    def __init__(self) -> None:
        self._waiting: OrderedDict[Callable[[Assignments], None], deque[Assignments]] = (
            OrderedDict()
        )
        self._allowance = _ASSIGNMENTS_PER_TURN
        self._next_turn: asyncio.Handle | None = None

    def put(self, deliver: Callable[[Assignments], None], message: Assignments) -> None:
        self._waiting.setdefault(deliver, deque()).append(message)
        self._hand_out()

    def _hand_out(self) -> None:
        self._next_turn = self._next_turn or asyncio.get_running_loop().call_soon(self._turn)
        while self._waiting and self._allowance > 0:
            deliver, messages = next(iter(self._waiting.items()))
            message = messages.popleft()
            if not messages:
                del self._waiting[deliver]
            self._allowance -= len(message.changed) + (message.overlay is not None)
            deliver(message)

    def _turn(self) -> None:
        self._allowance, self._next_turn = _ASSIGNMENTS_PER_TURN, None
        if self._waiting:
            self._hand_out()


class SimulatedNode:
    def __init__(
        self,
        config: FleetConfig,
        number: int,
        contact: Contact,
        inbox: Inbox,
        joined: Callable[[int], None],
    ) -> None:
        self.link = ServerConnection(contact, NodeSession(passive=config.passive), self)
        self._config, self._number, self._joined = config, number, joined
        self._calls, self._inbox = Calls(contact), inbox
        random = Random(number)
        self._runner = NodeRunner((), time.time_ns(), random)
        self._images = Images(random, _LONGEST_PULL_NS)
        self._runner_loop = RunnerLoop(self._runner, self._act)
        if not config.passive:
            self._runner_loop.handle(RunsListed(()))

    def fingerprint(self, local_address: str) -> Fingerprint:
        config, name = self._config, f"sim-{self._number}"
        address = str(_FIRST_ADDRESS + self._number)
        return Fingerprint(
            id=str(uuid.uuid5(_ID_NAMESPACE, name)),
            name=name,
            datacenter="dc1",
            address=address,
            capacity=Resources(config.cpu_mhz, config.memory_mb, _DISK_MB),
            drivers=dict.fromkeys(_DRIVERS, DriverStatus(True, True, "Simulated")),
            rolling_restarts=not config.passive,
            attributes={
                "cpu.arch": "amd64",
                "cpu.totalcompute": str(config.cpu_mhz),
                **{f"driver.{driver}": "1" for driver in _DRIVERS},
                "kernel.name": "linux",
                "memory.totalbytes": str(config.memory_mb * 2**20),
                "nomad.version": NOMAD_VERSION,
                "roost.version": roost.__version__,
                "unique.hostname": name,
                "unique.network.ip-address": address,
            },
            meta={"rack": f"r{self._number % config.racks}"},
            bridge=True,
            overlay=not config.passive,
            wireguard_key=stand_in_key(name),
            network_note="it is simulated, and passive" if config.passive else "",
        )

    def welcomed(self) -> None:
        self._joined(self._number)

    def assigned(self, message: Assignments) -> None:
        self._inbox.put(self._runner_loop.handle, message)

    def ping_interval_ns(self) -> int | None:
        return self._runner.ping_interval_ns

    def heard(self, asked_ns: int) -> None:
        if self._runner.ping_interval_ns is not None:
            self._runner_loop.handle(ServerHeard(asked_ns))

    def called(self, call: Call) -> None:
        self._calls.answer(call.id, _no_answer())

    def _act(self, actions: Actions) -> None:
        now_ns = time.time_ns()
        for effect in actions.effects:
            if isinstance(effect, FetchImage):
                delay_s = self._images.delay_ns(effect.start) / SECOND
                asyncio.get_running_loop().call_later(delay_s, self._pulled, effect.start)
            if isinstance(effect, PrepareRun):
                self._runner_loop.handle(RunPrepared(effect.start.run))
            if isinstance(effect, StartRun):
                self._runner_loop.handle(RunStarted(effect.run, now_ns))
            if isinstance(effect, StopRun) or (isinstance(effect, StartRun) and _is_brief(effect)):
                self._runner_loop.handle(RunEnded(effect.run, now_ns, now_ns, exit_code=0))
            if isinstance(effect, Probe):
                self._runner_loop.handle(Probed(effect.assignment.id, effect.number, "passing"))
            if isinstance(effect, Survey):
                self._runner_loop.handle(Surveyed(effect.allocation_id, effect.number, True, False))
            if isinstance(effect, ChangeVolume):
                self._runner_loop.handle(_pretended(effect.order))
            if isinstance(effect, Wire):
                self._runner_loop.handle(Wired())
        self.link.report(with_filled_services(actions, self._runner.allocations, self._scope))

    def _pulled(self, start: StartRun) -> None:
        self._runner_loop.handle(self._images.finish_pull(start))

    def _scope(self, allocation: AllocationRecord, task: str) -> Scope:
        return service_scope(allocation, task, self.fingerprint(""), _pretended_folders)


def _is_brief(start: StartRun) -> bool:
    """That a service's task may finish does not say that it will."""
    return is_errand(start.task) or (
        start.job.type.endswith("batch") and not is_sidecar(start.task)
    )


def _pretended_folders(allocation_id: str, task: str) -> TaskFolders:
    allocation = Path("/simulated/alloc", allocation_id)
    return TaskFolders(allocation / "alloc", allocation / task)


def _pretended(order: VolumeOrder) -> VolumeReport:
    if order.order != "create":
        return VolumeReport(order.id, "deleted")
    return VolumeReport(order.id, "created", f"/simulated/volumes/{order.id}")


async def _no_answer() -> AsyncIterator[Failure]:
    yield Failure(404, "a simulated node has no logs and measures nothing")


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < count:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, max(count, hard)))
        except (ValueError, OSError):
            raise StartupError(
                f"this fleet needs {count} open files, over the limit of {hard}; raise `ulimit -Hn`"
            ) from None
