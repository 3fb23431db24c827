"""Several servers behave as one: nothing acknowledged is lost, and nobody is told an old truth."""

from collections.abc import Callable, Iterable

from roost.sim.checkers.checker import Checker
from roost.sim.server import Server
from roost.sim.trace import Violation
from roost.state.committed import Committed


class Leadership(Checker):
    _election = _acknowledged = 0

    def elected(self, election: int) -> None:
        self._election = election
        if self._check_nobody_answers("another is elected"):
            self.evidence.trace.mark("leader deposed without knowing it")

    def deposed(self) -> None:
        is_alive = self._check_nobody_answers("a challenge has deposed it")
        self.evidence.trace.mark(f"{'living' if is_alive else 'dead'} leader lost to a challenge")

    def read(self, server: Server) -> Callable[[], None]:
        """A read is sent. Returns what to call when it is answered."""
        known = self._acknowledged

        def answered() -> None:
            _check_fresh(server, known)
            self.evidence.trace.mark("read answered")

        return answered

    def landed(self, name: str, election: int) -> None:
        if election != self._election:
            raise Violation("fencing", f"a write of {name} landed after a later election")

    def acknowledged(self, name: str, state: Committed) -> None:
        if state.index > self.state.index:
            text = f"{name} acknowledged index {state.index}, which the store does not have"
            raise Violation("invariant 7", text)
        self._compare(name, state)
        self._acknowledged = max(self._acknowledged, state.index)
        for each in self.evidence.servers:
            if each.leads:
                _check_fresh(each, state.index)

    def followed(self, name: str, state: Committed) -> None:
        if self._compare(name, state):
            self.evidence.trace.mark("standby compared with the leader")

    def _check_nobody_answers(self, although: str) -> bool:
        """Returns whether one is still in its term. A paused one could wake at any moment."""
        for each in self.evidence.servers:
            if each.leads:
                raise Violation("stale read", f"{each.name} answers reads, and {although}")
        return any(each.serving for each in self.evidence.servers)

    def _compare(self, name: str, state: Committed) -> bool:
        """Returns whether it could: the checkers keep only the newest state."""
        if state.index != self.state.index:
            return False
        for kind, table in self.state.by_name.items():
            if table.rows != state.by_name[kind].rows:
                text = f"at index {state.index}, the {kind} of {name} are not those written"
                raise Violation("standbys", text)
        return True


def _check_fresh(server: Server, acknowledged: int) -> None:
    if server.state.index < acknowledged:
        text = f"{server.name} answers from index {server.state.index}, after {acknowledged}"
        raise Violation("stale read", text)


def check_caught_up(servers: Iterable[Server], leader: Server) -> None:
    for each in servers:
        if each.state.index != leader.state.index:
            text = f"{each.name} rests at index {each.state.index} of {leader.state.index}"
            raise Violation("standbys", text)
