"""One term of leadership, without I/O or a clock of its own.

The server's loop calls `prepare`, makes the batch durable, and calls `adopt` and `announce`. Only
then does anything escape: to the committed state, to nodes, and to those who sent the commands.
"""

from collections.abc import Sequence
from random import Random

from roost.core.agenda import earliest
from roost.core.controllers import CONTROLLERS
from roost.core.controllers.base import Controller
from roost.core.network import fences
from roost.core.slices import Sliced
from roost.core.step import WORK_PER_STEP, Core, Step
from roost.model.record import MILLISECOND
from roost.protocol.commit import GroupCommit
from roost.protocol.heartbeat_timeouts import HeartbeatTimeouts
from roost.server.sessions import Sessions
from roost.state.committed import Committed
from roost.state.tables import Change

# Steps that only nodes' reports ask for are spaced, or a large rollout would cost a commit for each
# report. The space follows how many commands shared recent steps, so a small rollout has none.
_SPACING_MS_PER_COMMAND = 10
_LINKS_PER_MS = 20
_MOST_SPACING_MS = 200


class Leader:
    def __init__(
        self,
        state: Committed,
        random: Random,
        heartbeat_timeout_ns: int,
        steady_ns: int,
        work_per_step: int = WORK_PER_STEP,
        controllers: Sequence[type[Controller]] = CONTROLLERS,
    ) -> None:
        self.core = Core(state, random, work_per_step, controllers)
        self.commits = GroupCommit()
        awaited = [node.id for node in state.nodes if node.status == "ready"]
        self.heartbeats = HeartbeatTimeouts(heartbeat_timeout_ns, awaited, steady_ns)
        self.sessions = Sessions(state, self.heartbeats, self.commits.submit)
        self._state = state
        self._awaits_peers = False
        self._stepped_ns = self._spacing_ms = 0

    def idle_until_ns(self, now_ns: int) -> int | None:
        """When `prepare` next has work: 0 for at once, None for when a command comes."""
        if self.commits.is_urgent or self.core.busy:
            return 0
        if not self.commits.waiting:
            return self.core.next_timer_ns
        until_ns = self._stepped_ns + self._spacing_ms * MILLISECOND
        if not self._stepped_ns <= now_ns < until_ns:
            return 0
        return earliest(until_ns, self.core.next_timer_ns)

    def prepare(self, now_ns: int, sweep: bool) -> Sliced[Step]:
        commands = self.commits.begin()
        self._stepped_ns, self._spacing_ms = now_ns, self._spacing_after(len(commands))
        step = yield from self.core.sliced_step(commands, now_ns, sweep)
        self.commits.decided(step.results)
        self._awaits_peers = fences.awaits_peers(self.core.work)
        return step

    def adopt(self, step: Step) -> list[Change]:
        changes = self._state.apply(step.batch) if step.batch else []
        self.sessions.follow(changes, self._awaits_peers)
        return changes

    def announce(self, changes: list[Change]) -> Sliced[None]:
        yield from self.sessions.publish(changes)
        self.commits.committed()

    def resign(self, reason: str) -> None:
        """The draft may now differ from the journal, so this leader is never used again."""
        self.commits.abort(reason)
        self.sessions.end_all()

    def _spacing_after(self, commands: int) -> int:
        wanted_ms = max((commands - 1) * _SPACING_MS_PER_COMMAND, self._spacing_ms // 2)
        return min(wanted_ms, self.sessions.link_count // _LINKS_PER_MS, _MOST_SPACING_MS)
