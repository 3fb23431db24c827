"""A simulated machine, and its agent: the real session and runner, driven as on a real node."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from random import Random

from roost.model.messages import (
    Ack,
    Assignments,
    FromServer,
    Heartbeat,
    Refusal,
    Stamp,
    Welcome,
)
from roost.model.node import Fingerprint
from roost.model.overlay import Overlay
from roost.model.record import MILLISECOND, SECOND
from roost.protocol.node_session import Holdings, NodeSession, ping_policy
from roost.runner.allocation import allocation_of
from roost.runner.events import (
    CancelFetch,
    ChangeVolume,
    Effect,
    Event,
    FetchImage,
    LimitRun,
    PrepareRun,
    ReleaseRun,
    RunPrepared,
    RunsListed,
    ServerHeard,
    StartRun,
    StopRun,
    Survey,
    Surveyed,
    Wire,
    Wired,
)
from roost.runner.node import NodeRunner
from roost.runner.records import AllocationRecord
from roost.sim.clock import Clock, Process
from roost.sim.images import Images
from roost.sim.keeper import Keeper
from roost.sim.kernel import Kernel
from roost.sim.network import Pipe, Route
from roost.sim.scenario import HEARTBEAT_TIMEOUT_NS
from roost.sim.server import ServerLink
from roost.sim.servers import Servers
from roost.sim.trace import Trace, Violation

# With a link that carries nothing.
_PATIENCE_NS = 30 * SECOND
_PATIENCE_AMONG_SERVERS_NS = (
    ping_policy(HEARTBEAT_TIMEOUT_NS / 4 / SECOND, True).patience_s * SECOND
)


@dataclass
class Store:
    stamp: Stamp | None = None
    allocations: dict[str, AllocationRecord] = field(default_factory=dict)
    overlay: Overlay | None = None


class Machine:
    def __init__(
        self, node: Fingerprint, clock: Clock, random: Random, trace: Trace, servers: Servers
    ) -> None:
        self.name = node.name
        self.clock, self.random, self.trace, self.servers = clock, random, trace, servers
        self.keeper = Keeper(node, clock, random, trace)
        self.kernel = Kernel(node.name)
        self.images = Images(random)
        self.on_signal: Callable[[str], None] = lambda _: None
        self.store = Store()
        self.up, self.down = Route(clock, random), Route(clock, random)
        self.stutters = False  # It sends each report twice.
        self.sluggish = False  # Each change to its kernel takes seconds.
        self.agent = Agent(self)

    @property
    def reachable(self) -> bool:
        return not (self.up.blocked or self.down.blocked)

    def reconnect(self) -> None:
        self.up.unblock()
        self.down.unblock()

    def restart_agent(self) -> None:
        if not self.agent.process.alive:
            self.agent = Agent(self)

    def tick(self, elapsed_ns: int) -> None:
        self.keeper.tick(elapsed_ns)
        if self.agent.process.awake:
            self.agent.tick(elapsed_ns)


class Agent:
    def __init__(self, machine: Machine) -> None:
        self.process = Process(machine.clock)
        self._machine, self._keeper, self._store = machine, machine.keeper, machine.store
        self._wall = machine.keeper.wall
        self._session = NodeSession(self._store.stamp, holdings=self._holdings)
        self._runner = NodeRunner(
            self._store.allocations.values(), self._wall.now_ns, machine.random, self._store.overlay
        )
        self._link: ServerLink | None = None
        self._pulls: dict[tuple[str, str], StartRun] = {}  # By allocation and task.
        self._links_dialled = self._unanswered_ns = 0
        self._welcomed = self._wants_ping = False
        self._keeper.tell = lambda event: self.process.run(partial(self._handle, event))
        for run in self._keeper.runs.values():
            self._handle(run.status)
        self._handle(RunsListed(tuple(self._keeper.runs)))

    @property
    def in_touch(self) -> bool:
        """Whether every heartbeat would arrive, and every ping be answered."""
        link, machine = self._link, self._machine
        if link is None or not (self._welcomed and link.to_node.open and link.to_server.open):
            return False
        return self.process.awake and machine.reachable and link.server.process.awake

    def may_use(self, volume_id: str) -> bool:
        return self._runner.may_use(volume_id)

    def _holdings(self) -> Holdings:
        return Holdings(self._runner.sticky_disks, self._keeper.storage.recall())

    def crash(self) -> None:
        self.process.alive = False
        self.hang_up()

    def hang_up(self) -> None:
        if self._link:
            self._link.sever()
        self._link, self._welcomed = None, False

    def tick(self, elapsed_ns: int) -> None:
        servers = self._machine.servers
        if self._link and servers.leader not in (None, self._link.server):
            self._machine.trace.mark("node stayed linked to a deposed leader")
        if self._link is None:
            self._dial()
        elif self.in_touch:
            self._unanswered_ns = 0
            self._link.receive(Heartbeat())
            if self._wants_ping:
                self._ping()
        elif self._unanswered_ns >= (_PATIENCE_NS if servers.alone else _PATIENCE_AMONG_SERVERS_NS):
            self.hang_up()
        else:
            self._unanswered_ns += elapsed_ns
            if self._welcomed:
                self._link.to_server.send(Heartbeat())

    def _dial(self) -> None:
        machine = self._machine
        if machine.reachable and (server := machine.servers.leader):
            self._links_dialled += 1
            self._unanswered_ns = 0
            read = partial(self._receive, self._links_dialled)
            self._link = server.accept(machine.up, Pipe(machine.down, self.process, read))
            self._link.to_server.send(self._session.hello(self._keeper.node))

    def _receive(self, link_number: int, message: FromServer | None) -> None:
        if link_number != self._links_dialled or self._link is None:
            return
        match message:
            case Welcome():
                self._welcomed = True
            case Assignments():
                self._judge(message)
            case Ack():
                self._session.acknowledge(message.sequence)
            case Refusal() | None:
                self.hang_up()
        self._speak()

    def _judge(self, message: Assignments) -> None:
        verdict = self._session.judge(message)
        if verdict.complaint:
            text = f"{self._machine.name} does not believe the server: {verdict.complaint}"
            raise Violation("invariant 7", text)
        if verdict.apply:
            self._keeper.storage.records = message.data or self._keeper.storage.records
            self._handle(message)
            self._wants_ping = self._runner.ping_interval_ns is not None
            if self._wants_ping:
                self._ping()

    def _ping(self) -> None:
        """The socket answers it, behind whatever the server has sent before."""
        machine, link, asked_ns = self._machine, self._link, self._keeper.steady_ns
        if link is None:
            return

        def answer() -> None:
            if link.to_node.open:
                machine.down.carry(partial(self.process.run, hear))

        def hear() -> None:
            if self._link is link and self._session.in_step:
                self._handle(ServerHeard(asked_ns))

        machine.up.carry(partial(link.server.process.run, answer))

    def _speak(self) -> None:
        while self._link and self._welcomed and (message := self._session.next_message()):
            for _ in range(1 + self._machine.stutters):
                self._link.to_server.send(message)

    def _handle(self, event: Event) -> None:
        self._runner.handle(event, self._wall.now_ns)
        self.process.alarm(MILLISECOND, self._advance)

    def _advance(self) -> None:
        actions, store = self._runner.advance(self._wall.now_ns), self._store
        for id in actions.delete:
            self._keeper.storage.delete_files(id)
            store.allocations.pop(id, None)
        store.allocations |= {record.id: record for record in actions.store}
        store.stamp = self._session.stamp
        for effect in actions.effects:
            if isinstance(effect, Wire):
                store.overlay = effect.overlay
        if actions.effects:  # A crash may come between storing an intent and carrying it out.
            self.process.after(20 * MILLISECOND, partial(self._carry_out, actions.effects))
        self._session.report(actions.reports, actions.volumes, actions.applied)
        self._speak()
        if (wake_ns := self._runner.next_wake_ns) is not None:
            self.process.alarm(wake_ns - self._wall.now_ns, self._advance)

    def _carry_out(self, effects: tuple[Effect, ...]) -> None:
        for effect in effects:
            match effect:
                case StartRun():
                    self._start(effect)
                case PrepareRun():
                    self._handle(RunPrepared(effect.start.run))
                case FetchImage():
                    self._pull(effect.start)
                case CancelFetch():
                    self._pulls.pop((effect.allocation_id, effect.task), None)
                case StopRun():
                    self._stop(effect)
                case Wire():
                    self._wire(effect)
                case Survey():
                    listening, busy = (self._machine.random.random() < p for p in (0.8, 0.3))
                    self._handle(Surveyed(effect.allocation_id, effect.number, listening, busy))
                case LimitRun():
                    self._keeper.limit(effect)
                case ReleaseRun():
                    self._keeper.release(effect.run)
                case ChangeVolume(order):
                    self._handle(self._keeper.change_volume(order))

    def _start(self, start: StartRun) -> None:
        if start.task.runs_image and not self._machine.images.has(start):
            text = f"{self._machine.name} starts {start.run[:4]} without its image"
            raise Violation("images", text)
        self._keeper.start(start)

    def _pull(self, start: StartRun) -> None:
        images, key = self._machine.images, (start.assignment.id, start.task.name)
        self._pulls[key] = start

        def finish() -> None:
            if self._pulls.get(key) is start:
                del self._pulls[key]
                self._handle(images.finish_pull(start, all_pushed=self._keeper.lenient))

        self.process.after(images.delay_ns(start), finish)

    def _stop(self, stop: StopRun) -> None:
        record = self._store.allocations.get(allocation_of(stop.run))
        if record and record.assignment.order == "stop":
            self._machine.on_signal(record.id)
        self._keeper.stop(stop)

    def _wire(self, wire: Wire) -> None:
        """In two parts, between which the agent may die. Now and then it is slow, or fails."""
        kernel, random = self._machine.kernel, self._machine.random
        catching_up = not kernel.lets_in(kernel.name)  # It has the most to do then.
        slow = self._machine.sluggish or random.random() < (0.3 if catching_up else 0.02)
        longest_ns = 12 * SECOND if slow else 200 * MILLISECOND
        delay_ns, fails = random.randrange(longest_ns), random.random() < 0.02

        def finish() -> None:
            if fails:
                missing = (each.id for each in wire.namespaces if each.id not in kernel.interfaces)
                self._handle(Wired(withheld=tuple(missing), error="The kernel is busy"))
            else:
                self._handle(kernel.program(wire))

        self.process.after(delay_ns // 2, partial(kernel.remove_unwanted, wire))
        self.process.after(delay_ns, finish)
