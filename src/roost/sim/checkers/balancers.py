"""What the kernels balance to.

A service address or an ingress port has one holder in each. And a replica is not signalled while a
node that is in touch and unfenced still balances to it, until its withdrawal's time is up.
"""

from roost.model.allocation import Allocation
from roost.model.network import address_text
from roost.model.record import SECOND
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.kernel import Kernel
from roost.sim.trace import Violation, named

_WITHDRAWAL_NS = 5 * SECOND


class Balancers(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._jobs: dict[str, str] = {}  # By allocation, since a kernel may outlast its record.
        self._stopped_ns: dict[str, int] = {}
        # By allocation: the nodes that were in touch when its own was to be told to stop it.
        self._witnesses: dict[str, list[str]] = {}

    def restored(self) -> None:
        self._stopped_ns, self._witnesses = {}, {}

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        self._jobs[new.id] = new.job
        if old and old.desired == "run" and new.desired != "run":
            self._stopped_ns[new.id] = new.modify_ns
        if new.withdrawn_index or new.id not in self._stopped_ns:
            return
        if new.modify_ns - self._stopped_ns.pop(new.id) >= _WITHDRAWAL_NS:
            self.evidence.trace.mark("withdrawal ran out of time")
            return
        ready = {node.id for node in self.state.nodes if node.status == "ready"}
        unfenced = (peer.node_id for peer in self.state.peers if not peer.fence_index)
        self._witnesses[new.id] = [each for each in unfenced if each in ready]

    def signalled(self, allocation_id: str) -> None:
        allocation = self.state.allocations.get(allocation_id)
        if allocation is None or not (allocation.service_keys or allocation.published):
            return
        if allocation.withdrawn_index and allocation_id in self._stopped_ns:
            text = f"{named(allocation)} is signalled before it is withdrawn"
            raise Violation("balancers", text, allocation.job)
        self.evidence.trace.mark("replica signalled once it was withdrawn")
        for name in self._witnesses.pop(allocation_id, ()):
            if self.evidence.kernels[name].balances_to(allocation_id):
                text = f"{named(allocation)} is signalled while {name} balances to it"
                raise Violation("balancers", text, allocation.job)

    def rewired(self, kernel: Kernel) -> None:
        holders: dict[object, object] = {}

        def hold(thing: object, holder: object, what: str) -> None:
            if holders.setdefault(thing, holder) != holder:
                raise Violation("invariant 1", f"{kernel.name} has two holders of {what}")

        for each in kernel.services:
            hold(each.address, each, f"the service address {address_text(each.address)}")
            hold((each.network, each.name), each, f"the name {each.name} on {each.network}")
        for member in kernel.members:
            for entry in member.ingress:
                hold(entry.port, self._jobs[member.id], f"the ingress port {entry.port}")
