"""The real leader, driven as the server's loop drives it, on a simulated disk.

A commit is three events: it is prepared, written, and confirmed. The server can be made to die
after any of them, and messages and commands arrive in between.
"""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Literal, NamedTuple, Protocol

from roost.core.step import Core, Step
from roost.model.commands import BeginTerm, Command, Receipt, Refused, Result
from roost.model.messages import Ack, FromNode, FromServer, Heartbeat, Welcome
from roost.protocol.commit import GroupCommit, Reply
from roost.server.leader import Leader
from roost.server.sessions import Session
from roost.sim.clock import Clock, Process, WallClock
from roost.sim.disk import Disk
from roost.sim.network import Pipe, Route
from roost.sim.scenario import HEARTBEAT_TIMEOUT_NS, Scenario
from roost.sim.trace import Trace, Violation
from roost.state.committed import Committed
from roost.state.tables import Change

CrashPoint = Literal["prepared", "written", "confirmed"]


class Commit(NamedTuple):
    """One step, as it reaches the disk."""

    commands: list[Command]  # Those from operators.
    writes: list[Change]  # Each write, in order, where the batch has only each row's last.
    core: Core
    disk: Disk


class Witness(Protocol):
    def loaded(self, state: Committed, restored: bool) -> None: ...

    def written(self, commit: Commit) -> None: ...


class ServerLink:
    """The server's end of a link to a node."""

    def __init__(self, server: "Server", route: Route, to_node: Pipe[FromServer]) -> None:
        self.session = Session(self)
        self.to_node = to_node
        self.to_server: Pipe[FromNode] = Pipe(route, server.process, partial(server.receive, self))
        self.server = server

    def send(self, message: FromServer) -> None:
        if isinstance(message, Ack | Welcome):
            self.server.insist_on_durability(type(message).__name__)
        self.to_node.send(message)

    def close(self) -> None:
        self.to_node.close()

    def sever(self) -> None:
        self.to_node.sever()
        self.to_server.sever()


class Server:
    def __init__(
        self,
        clock: Clock,
        random: Random,
        trace: Trace,
        scenario: Scenario,
        witness: Witness,
        wall: WallClock,
    ) -> None:
        self.name, self.wall = "the server", wall
        self.disk = Disk()
        self.state = Committed()
        self.process = Process(clock)
        self.process.alive = False
        self.serving = False
        self.restoring = False  # The disk holds an older backup, and no leader has said so yet.
        self._clock, self._random, self._trace = clock, random, trace
        self._scenario, self._witness = scenario, witness
        self._leader: Leader
        self._links: list[ServerLink] = []
        self._asked: list[Command] = []
        self._doom: tuple[CrashPoint, Callable[[], None]] | None = None
        self._unwritten = False

    @property
    def core(self) -> Core:
        return self._leader.core

    @property
    def leads(self) -> bool:
        """Whether it takes requests and links."""
        return self.serving

    def start(self) -> None:
        self.process, self.state = Process(self._clock), self.disk.load()
        self._witness.loaded(self.state, self.restoring)
        self._begin_term()

    def crash(self) -> None:
        self.process.alive = self.serving = self._unwritten = False
        for link in self._links:
            link.sever()
        self._links, self._asked, self._doom = [], [], None

    def doom(self, point: CrashPoint, die: Callable[[], None]) -> None:
        """Call `die` when the next commit has come this far."""
        self._doom = point, die

    def reprieve(self) -> None:
        self._doom = None

    def execute(self, command: Command, reply: Reply) -> None:
        def answer(result: Result) -> None:
            self.insist_on_durability(f"the answer to {type(command).__name__}")
            reply(result)

        self._asked.append(command)
        self._commits.submit(command, answer)
        self.wake()

    def accept(self, route: Route, to_node: Pipe[FromServer]) -> ServerLink:
        self._links.append(ServerLink(self, route, to_node))
        return self._links[-1]

    def receive(self, link: ServerLink, message: FromNode | None) -> None:
        if link not in self._links:  # It belonged to an earlier term.
            return
        if message is None:
            self._leader.sessions.end(link.session)
            return
        self._leader.sessions.receive(link.session, message)
        if not isinstance(message, Heartbeat):
            self.wake()

    def tick(self) -> None:
        if self.serving and self.process.awake:
            self._leader.sessions.tick(self._clock.now_ns)
            if self._commits.waiting:
                self.wake()

    def wake(self) -> None:
        if self._commits.phase == "idle" and (due_ns := self._leader.idle_until_ns()) is not None:
            delay_ns = max(due_ns - self.wall.now_ns, 0)
            if not self.core.busy:
                delay_ns += -(self._clock.now_ns + delay_ns) % self._scenario.beat_ns
            self.process.alarm(delay_ns, self._wake)

    def insist_on_durability(self, what: str) -> None:
        if self._unwritten:
            raise Violation("invariant 7", f"{what} left the server before its commit was written")

    @property
    def _commits(self) -> GroupCommit:
        return self._leader.commits

    def _begin_term(self) -> None:
        self._leader = Leader(
            self.state,
            Random(self._random.getrandbits(64)),
            HEARTBEAT_TIMEOUT_NS,
            self._clock.now_ns,
            self._scenario.work_per_step,
        )
        command = BeginTerm("", self._scenario.cluster_range, self.restoring)
        self._commits.submit(command, self._began_term)
        self._prepare()

    def _began_term(self, result: Result) -> None:
        self.serving = isinstance(result, Receipt)

    def _resign(self, reason: str) -> None:
        self.serving = self._unwritten = False
        self._leader.resign(reason)
        for link in self._links:
            link.close()  # Also those that have not said Hello.
        self._links, self._asked = [], []

    def _after(self, delay_ns: int, action: Callable[[], None]) -> None:
        self.process.after(delay_ns, action)

    def _wake(self) -> None:
        due_ns = self._leader.idle_until_ns()
        if self._commits.phase == "idle" and due_ns is not None and due_ns <= self.wall.now_ns:
            self._prepare()
        else:
            self.wake()

    def _prepare(self) -> None:
        writes, asked, self._asked = self.core.work.log, self._asked, []
        self._unwritten = True
        step = self._leader.prepare(self.wall.now_ns)
        for job, error in step.faults:
            raise Violation("core fault", f"{job}: {error!r}", job) from error
        for result in step.results:
            if not isinstance(result, Receipt | Refused):
                raise Violation("core fault", f"a command raised {result!r}") from result
        commit = Commit(asked, writes, self.core, self.disk)
        if self._survives("prepared"):
            self._after(self._scenario.beat_ns // 8, partial(self._write, step, commit))

    def _write(self, step: Step, commit: Commit) -> None:
        if step.batch:
            self.disk.append(step.batch)
        self._witness.written(commit)
        self._written(step)

    def _written(self, step: Step) -> None:
        self._unwritten = self.restoring = False
        if self._survives("written"):
            self._after(self._scenario.beat_ns // 8, partial(self._confirm, step))

    def _confirm(self, step: Step) -> None:
        self._leader.confirm(step)
        if self._survives("confirmed"):
            self.wake()

    def _survives(self, point: CrashPoint) -> bool:
        if self._doom and self._doom[0] == point:
            self._trace.mark(f"server crashed with a commit {point}")
            self._trace.note(f"a commit is {point}, and then:")
            self._doom[1]()
        return self.process.alive
