"""The single writer: it gives a leader the time and a journal.

When a commit fails, nobody knows what the journal holds. The server then resigns, refuses writes,
reloads, and leads again as soon as a commit succeeds. Reads go on, from what was committed.
One of several servers leaves all that to `server.election`.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from roost.core.preview import Plan, explain_job, plan_job
from roost.core.slices import Sliced
from roost.core.what_if.question import Question
from roost.core.workspace import Workspace
from roost.journal.contract import JournalError
from roost.journal.history import History
from roost.model.commands import (
    BeginTerm,
    Command,
    Receipt,
    RegisterJob,
    Result,
    Unavailable,
)
from roost.model.reasons import Explanation
from roost.model.record import SECOND
from roost.server.feed import Feed
from roost.server.leader import Leader
from roost.server.runtime import Runtime
from roost.server.timings import Timings
from roost.server.watches import Watches
from roost.server.what_if import Questions
from roost.state.codec import Replacement
from roost.state.committed import Committed
from roost.state.tables import Batch, Change

if TYPE_CHECKING:
    from roost.core.what_if.answer import Answer

_RETRY_S = 1
_LAST_COMMIT_S = 10
_SWEEP_INTERVAL_NS = 10 * SECOND
_MOST_GATHERINGS = 4
_RESTORING = "the cluster is being restored from a snapshot, and this was not done; try again"
_IN_DOUBT = "the restore was interrupted, and took effect either whole or not at all"

T = TypeVar("T")

_log = logging.getLogger(__name__)


class _Restore(NamedTuple):
    replacement_of: Callable[[Committed], Replacement]
    answer: asyncio.Future[int | Exception]


class Server:
    def __init__(
        self,
        history: History,
        state: Committed,
        first_command: BeginTerm,
        heartbeat_timeout_ns: int,
        runtime: Runtime | None = None,
    ) -> None:
        self.state = state
        self.runtime = runtime or Runtime()
        self.watches = Watches(state)
        self.feed = Feed(state)
        self.timings = Timings()
        self._history = history
        self._first_command = first_command
        self._heartbeat_timeout_ns = heartbeat_timeout_ns
        self._leader: Leader | None = None
        self._outage = "the server is starting"
        self._addresses: tuple[str, ...] = ()
        self._next_sweep_ns = 0
        self._restore: _Restore | None = None  # One that waits for the step to end.
        self._questions = Questions()
        self._woken = asyncio.Event()
        self._turn = asyncio.Lock()  # Held by a step until it is committed, or by a plan.
        self._previewing = asyncio.Lock()  # So that at most one plan is ahead of a step.

    @property
    def leader(self) -> Leader:
        if self._leader is None:
            raise Unavailable(self._outage)
        return self._leader

    @property
    def history(self) -> History:
        return self._history

    @property
    def leads(self) -> bool:
        return self._leader is not None

    def name_servers(self, addresses: Sequence[str]) -> None:
        """Those that nodes may dial."""
        self._addresses = tuple(addresses)
        if self._leader:
            self._leader.sessions.name_servers(self._addresses)

    def wake(self) -> None:
        """Call after giving the leader something to do."""
        self._woken.set()

    async def execute(self, command: Command) -> Receipt:
        """Return once the command is committed; raise if it was refused."""
        answered: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self.leader.commits.submit(command, answered.set_result)
        self.wake()
        result = await asyncio.shield(answered)
        if isinstance(result, Exception):
            raise result
        return result

    async def replace_state(self, replacement_of: Callable[[Committed], Replacement]) -> int:
        """Restore, between two steps. Returns the commit's index once this server leads again."""
        if self._restore or not self.leads:
            raise Unavailable(_RESTORING if self._restore else self._outage)
        restore = _Restore(replacement_of, asyncio.get_running_loop().create_future())
        self._restore = restore
        self.wake()
        result = await asyncio.shield(restore.answer)
        if isinstance(result, Exception):
            raise result
        return result

    async def plan(self, command: RegisterJob) -> Plan:
        return await self.ask(lambda work: plan_job(work, command, self.runtime.wall_ns()))

    async def explain(self, job: str) -> Explanation:
        return await self.ask(lambda work: explain_job(work, job, self.runtime.wall_ns()))

    async def what_if(self, question: Question) -> "Answer":
        return await self._questions.answer(self.state, question)

    async def ask_of_copy(self, question: Callable[[Batch], Sliced[T]]) -> T:
        """For one that may take long: unlike `ask`, it holds up no step."""
        return await self._questions.run(self.state, question)

    async def ask(self, question: Callable[[Workspace], Sliced[T]]) -> T:
        # In a task of its own: a request can be made to wait, and must not keep the turn meanwhile.
        return await asyncio.create_task(self._answer(question))

    async def _answer(self, question: Callable[[Workspace], Sliced[T]]) -> T:
        async with self._previewing, self._turn:
            if self.leader.commits.phase != "idle":  # The draft is ahead of the journal.
                raise Unavailable("the server is recovering from a failed commit")
            return await self.runtime.in_slices(question(self.leader.core.work))

    async def begin_term(self) -> None:
        leader = self.runtime.new_leader(self.state, self._heartbeat_timeout_ns)
        results: list[Result] = []
        leader.commits.submit(self._first_command, results.append)
        await self._step(leader)
        if isinstance(results[0], Exception):
            raise results[0]
        leader.sessions.name_servers(self._addresses)
        self._leader = leader

    async def run(self) -> None:
        """For a server that is alone. Call after `begin_term`. Runs until it is cancelled."""
        while True:
            try:
                await self.lead()
            except* JournalError as failure:
                self.resign(first_cause(failure))
            await self._recover()

    async def lead(self) -> None:
        """Until a commit fails."""
        while True:
            async with asyncio.TaskGroup() as tasks:
                clock = tasks.create_task(self._keep_time(self.leader))
                await self._lead(self.leader, tasks)
                clock.cancel()
            async with self._turn:
                await self._apply_restore()

    def absorb(self, entries: Iterable[bytes]) -> None:
        """Follow what the leader has committed."""
        for entry in entries:
            self._publish(self.state.apply(self._history.read(entry, self.state)))

    async def reload(self) -> None:
        self.state = await self._history.restore()
        self.watches.restart(self.state)
        self.feed.restart(self.state)

    async def retire(self, writer: asyncio.Task[None]) -> None:
        """Let the commit in flight be answered, then end `writer`, which gives up the lease."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_COMMIT_S):
                await self._turn.acquire()  # For good.
        self.resign("the server is stopping")
        writer.cancel()
        await asyncio.wait([writer])

    def resign(self, reason: str) -> None:
        leader, self._leader, self._outage = self._leader, None, reason
        if leader:
            leader.resign(reason)
        restore, self._restore = self._restore, None
        if restore:
            restore.answer.set_result(Unavailable(reason))

    async def _lead(self, leader: Leader, tasks: asyncio.TaskGroup) -> None:
        """Until a restore waits."""
        snapshot = tasks.create_task(self._save_snapshot()) if self._history.needs_scrub else None
        while not self._restore:
            await self._until_there_is_work(leader)
            await self._gather_commands(leader)
            async with self._turn:
                await self._step(leader)
            if self._history.wants_snapshot and (snapshot is None or snapshot.done()):
                snapshot = tasks.create_task(self._save_snapshot())

    async def _until_there_is_work(self, leader: Leader) -> None:
        runtime = self.runtime
        while True:
            until_ns = leader.idle_until_ns(now_ns := runtime.wall_ns())
            if until_ns is not None and until_ns <= now_ns:
                return
            # Waking for the sweep also notices a jump of the wall clock, which timers follow.
            wait_ns = self._next_sweep_ns - runtime.steady_ns()
            if wait_ns <= 0 or self._restore:
                return
            if until_ns:
                wait_ns = min(wait_ns, until_ns - now_ns)
            self._woken.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait_ns / SECOND):
                    await self._woken.wait()

    async def _gather_commands(self, leader: Leader) -> None:
        """Those that are arriving share the step: with eight clients, a third fewer commits."""
        for _ in range(_MOST_GATHERINGS):
            waiting = leader.commits.waiting
            await self.runtime.give_way()  # So readers and heartbeats get a turn between steps.
            if leader.commits.waiting == waiting:
                return

    async def _step(self, leader: Leader) -> None:
        if sweep := (steady_ns := self.runtime.steady_ns()) >= self._next_sweep_ns:
            self._next_sweep_ns = steady_ns + _SWEEP_INTERVAL_NS
        with self.timings.step.timing():
            step = await self.runtime.in_slices(leader.prepare(self.runtime.wall_ns(), sweep))
        for key, error in step.faults:
            _log.error("a controller failed on %r", key, exc_info=error)
        if step.batch:
            with self.timings.commit.timing():
                # Guards against: a reply leaves before its commit
                await self._history.commit(step.batch)
        changes = leader.adopt(step)
        self._publish(changes)
        await self.runtime.in_slices(leader.announce(changes))

    async def _apply_restore(self) -> None:
        restore, self._restore = self._restore, None
        if restore is None:
            return
        try:
            replacement = restore.replacement_of(self.state)
        except Exception as refusal:
            restore.answer.set_result(refusal)
            return
        result: int | Exception = Unavailable(_IN_DOUBT)
        try:
            self.resign(_RESTORING)
            await self._history.replace(replacement)
            result = replacement.last_index
            await self.reload()
            _log.warning("the state is now a snapshot's, of cluster %s", self.state.cluster.id)
            await self.begin_term()
        except JournalError as error:
            if isinstance(result, Exception):
                result = Unavailable(f"{_IN_DOUBT}: {error}")
            raise
        finally:
            restore.answer.set_result(result)

    def _publish(self, changes: list[Change]) -> None:
        self.watches.publish(changes)
        self.feed.publish(changes)

    async def _keep_time(self, leader: Leader) -> None:
        while True:
            await asyncio.sleep(leader.heartbeats.tick_ns / SECOND)
            leader.sessions.tick(self.runtime.steady_ns())
            if leader.commits.waiting:
                self.wake()

    async def _save_snapshot(self) -> None:
        scrubs = self._history.needs_scrub
        try:
            await self._history.save_snapshot(self.state.snapshot())
        except JournalError as error:
            what = "the journal is not yet scrubbed" if scrubs else "no snapshot was taken"
            _log.warning("%s: %s", what, error)
        else:
            if scrubs:
                _log.info("the journal is now encrypted with the root key, and scrubbed")

    async def _recover(self) -> None:
        _log.error("%s; writes are refused until that is mended, and tasks run on", self._outage)
        while self._leader is None:
            await asyncio.sleep(_RETRY_S)
            try:
                await self.reload()
                await self.begin_term()
            except JournalError as error:
                self._outage = str(error)
        _log.info("the journal takes writes again")


def first_cause(error: BaseException) -> str:
    """Task groups nest, and each wraps what the one inside it raised."""
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error)
