"""Several servers behave as one: nothing acknowledged is lost, and nobody is told an old truth."""

from collections.abc import Iterable

from roost.sim.checkers.checker import Checker
from roost.sim.server import Server
from roost.sim.trace import Violation
from roost.state.committed import Committed


class Leadership(Checker):
    _election = 0

    def elected(self, election: int) -> None:
        """A paused server counts too: it could wake and answer at any moment."""
        self._election = election
        for each in self.evidence.servers:
            if each.leads:
                raise Violation("stale read", f"{each.name} answers reads, and another is elected")
        if any(each.serving for each in self.evidence.servers):
            self.evidence.trace.mark("leader deposed without knowing it")

    def landed(self, name: str, election: int) -> None:
        if election != self._election:
            raise Violation("fencing", f"a write of {name} landed after a later election")

    def acknowledged(self, name: str, state: Committed) -> None:
        if state.index > self.state.index:
            text = f"{name} acknowledged index {state.index}, which the store does not have"
            raise Violation("invariant 7", text)
        self._compare(name, state)
        for each in self.evidence.servers:
            if each.leads and each.state.index < state.index:
                text = f"{each.name} answers from index {each.state.index}, after {state.index}"
                raise Violation("stale read", text)

    def followed(self, name: str, state: Committed) -> None:
        if self._compare(name, state):
            self.evidence.trace.mark("standby compared with the leader")

    def _compare(self, name: str, state: Committed) -> bool:
        """Returns whether it could: the checkers keep only the newest state."""
        if state.index != self.state.index:
            return False
        for kind, table in self.state.by_name.items():
            if table.rows != state.by_name[kind].rows:
                text = f"at index {state.index}, the {kind} of {name} are not those written"
                raise Violation("standbys", text)
        return True


def check_caught_up(servers: Iterable[Server], leader: Server) -> None:
    for each in servers:
        if each.state.index != leader.state.index:
            text = f"{each.name} rests at index {each.state.index} of {leader.state.index}"
            raise Violation("standbys", text)
