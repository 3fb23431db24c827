"""A machine that runs the real `server.loop`, and shows each of its commits to the checkers.

A commit is three events: it is prepared, written, and confirmed. The server can be made to die
after any of them, and messages and commands arrive in between.
"""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Literal, NamedTuple, Protocol, TypeVar

from roost.core.controllers import CONTROLLERS
from roost.core.slices import Sliced, at_once
from roost.core.step import Core, Step
from roost.journal.contract import Journal
from roost.journal.history import History
from roost.model.commands import BeginTerm, Command, Receipt, Refused, Result
from roost.model.messages import Ack, FromNode, FromServer, Welcome
from roost.protocol.commit import Reply
from roost.server import loop
from roost.server.acknowledgements import Acknowledgements
from roost.server.leader import Leader
from roost.server.runtime import Runtime
from roost.server.sessions import Session
from roost.sim.checkers.whole_pass import CHECKED_CONTROLLERS
from roost.sim.clock import Clock, Process, Stopwatch, WallClock
from roost.sim.disk import Disk
from roost.sim.event_loop import EventLoop
from roost.sim.journal import LocalJournal, Mishap
from roost.sim.network import Pipe, Route
from roost.sim.scenario import HEARTBEAT_TIMEOUT_NS, Scenario
from roost.sim.trace import Trace, Violation
from roost.state.committed import Committed
from roost.state.tables import Change

T = TypeVar("T")
CrashPoint = Literal["prepared", "written", "confirmed"]


class Commit(NamedTuple):
    """One step, as it reaches the disk."""

    commands: list[Command]  # Those from operators.
    writes: list[Change]  # Each write, in order, where the batch has only each row's last.
    core: Core
    disk: Disk
    acknowledgements: Acknowledgements


class Witness(Protocol):
    def loaded(self, state: Committed, restored: bool) -> None: ...

    def written(self, commit: Commit) -> None: ...

    def elected(self, election: int) -> None: ...

    def deposed(self) -> None: ...

    def read(self, server: "Server") -> Callable[[], None]: ...

    def landed(self, name: str, election: int) -> None: ...

    def acknowledged(self, name: str, state: Committed) -> None: ...

    def followed(self, name: str, state: Committed) -> None: ...


class Surroundings(NamedTuple):
    """What all the servers of a run share."""

    scenario: Scenario
    clock: Clock
    wall: WallClock
    time: Stopwatch  # Their steady clocks follow it.
    random: Random
    trace: Trace
    witness: Witness


class _WatchedLeader(Leader):
    def __init__(self, server: "Server", state: Committed, heartbeat_timeout_ns: int) -> None:
        random, work = Random(server.random.getrandbits(64)), server.scenario.work_per_step
        kinds = CHECKED_CONTROLLERS if server.scenario.rehearses_passes else CONTROLLERS
        super().__init__(state, random, heartbeat_timeout_ns, server.steady_ns(), work, kinds)
        self.asked: list[Command] = []
        heard = self.sessions.acknowledgements
        self.commit = Commit([], [], self.core, server.disk, heard)  # The latest.
        self.is_written = True
        self._server = server

    def insist_on_durability(self, what: str) -> None:
        if not self.is_written:
            raise Violation("invariant 7", f"{what} left the server before its commit was written")

    def prepare(self, now_ns: int, sweep: bool) -> Sliced[Step]:
        only_sweeps = (due_ns := self.idle_until_ns(now_ns)) is None or due_ns > now_ns
        self.commit = self.commit._replace(commands=self.asked, writes=self.core.work.log)
        self.asked, self.is_written = [], False
        step = yield from super().prepare(now_ns, sweep)
        for job, error in step.faults:
            raise Violation("core fault", f"{job}: {error!r}", job) from error
        for result in step.results:
            if not isinstance(result, Receipt | Refused):
                raise Violation("core fault", f"a command raised {result!r}") from result
        if not step.batch:
            self.is_written = True
            if self._server.is_rightful and not only_sweeps:
                self._server.witness.written(self.commit)
        return step

    def announce(self, changes: list[Change]) -> Sliced[None]:
        yield from super().announce(changes)
        if changes:
            self._server.confirmed()
        self._server.set_alarm()

    def resign(self, reason: str) -> None:
        self.is_written = True  # What leaves from now on is a refusal.
        if self._server.process.alive:
            self._server.trace.note(f"{self._server.name} stands down: {reason}")
        super().resign(reason)


class ServerLink:
    """The server's end of a link to a node. It belongs to one term."""

    def __init__(
        self, server: "Server", leader: _WatchedLeader, route: Route, to_node: Pipe[FromServer]
    ) -> None:
        self.server, self.to_node = server, to_node
        self.to_server: Pipe[FromNode] = Pipe(route, server.process, self.receive)
        self._leader, self._session = leader, Session(self)

    def receive(self, message: FromNode | None) -> None:
        if message is None:
            self._leader.sessions.end(self._session)
        else:
            self._leader.sessions.receive(self._session, message)
        if self._leader.commits.waiting:
            self.server.wake()

    def send(self, message: FromServer) -> None:
        if isinstance(message, Ack | Welcome):
            self._leader.insist_on_durability(type(message).__name__)
        self.to_node.send(message)

    def close(self) -> None:
        self.to_node.close()

    def sever(self) -> None:
        self.to_node.sever()
        self.to_server.sever()


class Server(Runtime):
    """One that is alone, with a journal on its own disk."""

    def __init__(self, around: Surroundings, name: str = "the server", pace: float = 1) -> None:
        self.name, self.disk = name, Disk()
        self.scenario, self._clock, self.wall, self._time = around[:4]
        self.random, self.trace, self.witness = around[4:]
        self.process = Process(self._clock)
        self.process.alive = False
        self.restoring = False  # The disk holds an older backup, and no leader has said so yet.
        self.mishap: Mishap | None = None
        self.on_commit: Callable[[], None] = lambda: None
        self.loop: EventLoop
        self._real: loop.Server
        self._leader: _WatchedLeader
        self._pace = pace
        self._loops: list[EventLoop] = []  # One for each life.
        self._links: list[ServerLink] = []
        self._crash_at: tuple[CrashPoint, Callable[[], None]] | None = None
        self._alarm_clock = Process(self._clock)

    @property
    def state(self) -> Committed:
        return self._real.state

    @property
    def core(self) -> Core:
        return self._leader.core

    @property
    def serving(self) -> bool:
        """Whether it has begun a term, and has not stood down."""
        return self.process.alive and self._real.leads

    @property
    def leads(self) -> bool:
        """Whether it takes requests and links."""
        return self.serving

    @property
    def is_rightful(self) -> bool:
        """Whether a write of its own would be let in."""
        return self.process.alive

    @property
    def is_calm(self) -> bool:
        """Whether its timers have nothing to find out, as long as every node is in touch."""
        return self.serving

    def start(self) -> None:
        self.process = Process(self._clock)
        self.loop = EventLoop(self.process, self._time, self._pace)  # type: ignore[abstract]
        self._loops.append(self.loop)
        history = History(self._open_journal(), smallest_log_bytes=self.scenario.smallest_log_bytes)
        self._real = self._real_server(history)
        self._launch(history)

    def crash(self) -> None:
        self.process.alive = False
        for link in self._links:
            link.sever()
        self._links = []
        self.cancel_faults()

    def close(self) -> None:
        self.crash()
        for each in self._loops:
            each.close()

    def crash_at(self, point: CrashPoint, die: Callable[[], None]) -> None:
        """Call `die` when the next commit has come this far."""
        self._crash_at = point, die

    def cancel_faults(self) -> None:
        self._crash_at = self.mishap = None

    def execute(self, command: Command, reply: Reply) -> None:
        leader, process = self._leader, self.process

        def answer(result: Result) -> None:
            if process.alive:
                leader.insist_on_durability(f"the answer to {type(command).__name__}")
                reply(result)

        leader.asked.append(command)
        leader.commits.submit(command, answer)
        self.wake()

    def accept(self, route: Route, to_node: Pipe[FromServer]) -> ServerLink:
        self._links.append(ServerLink(self, self._leader, route, to_node))
        return self._links[-1]

    def wake(self) -> None:
        self._real.wake()

    def clocks_changed(self) -> None:
        """The stopwatch has started or stopped, or the date has jumped."""
        self.loop.set_alarm()
        self._ring()

    def set_alarm(self) -> None:
        """While the stopwatch stands still, the loop's own timer would not ring for the core."""
        due_ns = self.core.next_timer_ns if self.serving and not self._time.running else None
        if due_ns and due_ns > self.wall.now_ns:
            self._alarm_clock.alarm(due_ns - self.wall.now_ns, self._ring)

    def writing(self) -> Callable[[], None]:
        leader = self._leader
        self._reach("prepared")
        return partial(self._written, leader, leader.commit)

    def confirmed(self) -> None:
        self.on_commit()
        self._reach("confirmed")

    # As a Runtime.

    def wall_ns(self) -> int:
        return self.wall.now_ns

    def steady_ns(self) -> int:
        return self.loop.now_ns

    def uptime_ns(self) -> int:
        return self.loop.now_ns

    def new_leader(self, state: Committed, heartbeat_timeout_ns: int) -> Leader:
        if self.is_rightful:
            self.witness.loaded(state, self.restoring)
        self._leader = _WatchedLeader(self, state, heartbeat_timeout_ns)
        return self._leader

    async def in_slices(self, work: Sliced[T]) -> T:
        return at_once(work)

    async def give_way(self) -> None:
        """Until the next beat, so that commands share commits. A busy core goes straight on."""
        delay_ns = 0 if self.core.busy else -self._clock.now_ns % self.scenario.beat_ns
        if delay_ns or not self.process.alive:
            self.loop.finish_after(delay_ns, beat := self.loop.create_future(), None)
            await beat

    def _open_journal(self) -> Journal:
        return LocalJournal(self, self.scenario.beat_ns // 8)

    def _real_server(self, history: History, restored: bool = False) -> loop.Server:
        first_command = BeginTerm("", self.scenario.cluster_range, restored)
        return loop.Server(history, Committed(), first_command, HEARTBEAT_TIMEOUT_NS, self)

    def _launch(self, history: History) -> None:
        async def begin(server: loop.Server) -> None:
            await server.reload()
            await server.begin_term()

        async def run(server: loop.Server) -> None:
            if self.restoring:  # That is a term of its own, which ends with its first commit.
                await begin(self._real_server(history, restored=True))
            await begin(server)
            await server.run()

        self.loop.start(run(self._real))

    def _ring(self) -> None:
        self.wake()
        self.set_alarm()

    def _written(self, leader: _WatchedLeader, commit: Commit) -> None:
        self.witness.written(commit)
        leader.is_written, self.restoring = True, False
        self._reach("written")

    def _reach(self, point: CrashPoint) -> None:
        if self._crash_at and self._crash_at[0] == point:
            self.trace.mark(f"server crashed with a commit {point}")
            self.trace.note(f"a commit is {point}, and then:")
            self._crash_at[1]()
