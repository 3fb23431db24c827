"""Invariant 1, in the kernels: no unfenced node can reach two holders of one address.

A node reaches its own interfaces, and those of each peer that its kernel lets in. An address that
was taken back may have a second holder at any moment, so its first must be out of reach already.
The rules allow two exceptions, and no other:

- A quarantine ends after a day, even if some peer has not applied the fence. That peer may then
  reach the lost allocation's interface, and the address's next holder too.
- An older backup knows nothing of what has been given out since. Nothing is asked until a leader
  has begun a term on it, which fences every peer; nor of an allocation that the backup has as
  waiting, since that may have started, with an address that the backup has as another's.
"""

from roost.model.network import Lease, address_text
from roost.model.record import HOUR
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.kernel import Kernel
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "invariant 1"
_QUARANTINE_NS = 24 * HOUR


class Fences(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._outlasted: set[tuple[str, str]] = set()  # A node, and an allocation it may reach.
        self._taken_back: set[str] = set()  # Allocations that kept an interface, and no lease.
        self._ahead_of_records: set[str] = set()
        self._leaderless = False

    def restored(self) -> None:
        self._leaderless, self._taken_back = True, set()
        self._ahead_of_records = {each.id for each in self.state.allocations if each.after}

    def committed(self, commit: Commit) -> None:
        self._leaderless = False
        for table, _, old, new in commit.writes:
            if table.name == "leases" and old and not (new and new.holder == old.holder):
                self._released(old, commit.core.work.now_ns)
        if any(table.name in ("peers", "leases") for table, _, _, _ in commit.writes):
            self._check_reach()

    def rewired(self, kernel: Kernel) -> None:
        if not self._leaderless:
            self._check_reach()

    def idle(self, commit: Commit) -> None:
        for lease in self.state.leases:
            if lease.state == "quarantined" and (fault := self._overdue(lease, commit)):
                text = f"{address_text(lease.address)} is still quarantined, though {fault}"
                raise Violation("invariant 5", text)

    def _released(self, lease: Lease, now_ns: int) -> None:
        kernels = self.evidence.kernels
        home = next((each for each in kernels.values() if lease.holder in each.interfaces), None)
        if home is None or lease.holder in self._ahead_of_records:
            return
        holder = self.state.allocations.get(lease.holder)
        if lease.state == "held" and holder:
            text = f"the address of {named(holder)} was freed while it is on an interface"
            raise Violation(_RULE, text, holder.job)
        self.evidence.trace.mark("address taken back behind a fence")
        self._taken_back.add(lease.holder)
        if lease.until_ns <= now_ns:
            self.evidence.trace.mark("quarantine ran out")
            unaware = (name for name, each in kernels.items() if each.lets_in(home.name))
            self._outlasted |= {(name, lease.holder) for name in unaware}

    def _check_reach(self) -> None:
        holders: dict[int, list[tuple[str, str]]] = {}
        for kernel in self.evidence.kernels.values():
            for id, addresses in kernel.interfaces.items():
                for address in () if id in self._ahead_of_records else addresses:
                    holders.setdefault(address, []).append((id, kernel.name))
        for address, rivals in holders.items():
            if len(rivals) > 1:
                self.evidence.trace.mark("address had two holders, out of each other's reach")
            elif rivals[0][0] not in self._taken_back:
                continue
            for peer in self.state.peers:
                if not peer.fence_index:
                    self._check_view(self.evidence.kernels[peer.node_id], address, rivals)

    def _check_view(self, kernel: Kernel, address: int, rivals: list[tuple[str, str]]) -> None:
        reached = {
            id: f"{id[:4]} on {node}"
            for id, node in rivals
            if node == kernel.name or kernel.lets_in(node)
            if (kernel.name, id) not in self._outlasted
        }
        if len(reached) > 1:
            text = f"{kernel.name} reaches two holders of {address_text(address)}"
            raise Violation(_RULE, f"{text}: {' and '.join(reached.values())}")
        for id in reached.keys() & self._taken_back:
            text = f"{address_text(address)} was taken back from {reached[id]}"
            raise Violation(_RULE, f"{text}, which {kernel.name} still reaches")

    def _overdue(self, lease: Lease, commit: Commit) -> str:
        """What should have moved a quarantine on, if anything."""
        state = self.state
        if (
            state.allocations[lease.holder].observed.ended_ns + _QUARANTINE_NS
            <= commit.core.work.now_ns
        ):
            return "a day has passed"
        down = {node.id for node in state.nodes if node.status == "down"}
        if fence_index := state.peers[lease.node_id].fence_index:
            if commit.writes or commit.acknowledgements.is_on_its_way:
                return ""  # The core hears how the peers stand in the next step.
            behind = commit.acknowledgements.standing.behind
            late = {node_id for node_id, index in behind.items() if index < fence_index}
            awaited = {p.node_id for p in state.peers if not p.fence_index} & late
            return "" if awaited - down else "no peer that can be heard has yet to apply its fence"
        if not state.nodes.get(lease.node_id):
            return f"{lease.node_id} was purged, and could be fenced"
        blocked = (each for each in state.evaluations if each.status == "blocked")
        wanted = any(
            lease.pool in s.networks for e in blocked for s in (e.shortfalls or {}).values()
        )
        if lease.node_id in down and wanted and not facts.free_addresses(state, lease.pool):
            return f"work waits for it, and {lease.node_id} could be fenced"
        return ""
