"""One term of leadership, without I/O or a clock of its own.

The server's loop calls `prepare`, makes the batch durable, and calls `adopt` and `announce`. Only
then does anything escape: to the committed state, to nodes, and to those who sent the commands.
"""

from collections.abc import Sequence
from random import Random

from roost.core.controllers import CONTROLLERS
from roost.core.controllers.base import Controller
from roost.core.network import fences
from roost.core.slices import Sliced
from roost.core.step import WORK_PER_STEP, Core, Step
from roost.protocol.commit import GroupCommit
from roost.protocol.heartbeat_timeouts import HeartbeatTimeouts
from roost.server.sessions import Sessions
from roost.state.committed import Committed
from roost.state.tables import Change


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

    def idle_until_ns(self) -> int | None:
        """When `prepare` next has work: 0 for at once, None for when a command comes."""
        return 0 if self.commits.waiting or self.core.busy else self.core.next_timer_ns

    def prepare(self, now_ns: int, sweep: bool) -> Sliced[Step]:
        step = yield from self.core.sliced_step(self.commits.begin(), now_ns, sweep)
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
