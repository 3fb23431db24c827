"""What the node's kernel should hold, and how much of that it is known to hold.

One Wire is out at a time. It says all that is wanted, so whatever changes meanwhile shares the
next. An allocation is `attached` from before its namespace is first asked for until a Wired says
that it is gone: it starts only in between, and its end is reported only afterwards. One whose
addresses the server may give away is cut off at once, while its tasks still run.
"""

from collections.abc import Iterable
from random import Random

from msgspec.structs import replace

from roost.model.messages import Assignments, Stamp
from roost.model.network import BRIDGE_SUBNET, usable
from roost.model.overlay import Overlay, updated
from roost.model.record import SECOND
from roost.runner.events import Namespace, Wire, Wired
from roost.runner.records import AllocationRecord

RETRY_NS = SECOND


class Wiring:
    def __init__(self, view: Overlay | None) -> None:
        self.view = view
        self.retry_ns: int | None = None
        self._wanted: dict[str, Namespace] = {}
        self._unwanted: dict[str, None] = {}
        self._in_place: set[str] = set()
        self._is_due = view is not None
        self._confirmed = False
        self._out: Wire | None = None
        self._owed: Stamp | None = None
        self._owed_when_sent: Stamp | None = None
        self._applied: Stamp | None = None

    def assign(self, message: Assignments) -> None:
        if message.since is None:
            self._is_due |= bool(self.view or self._wanted)
            self.view, self._confirmed = message.overlay, True
        elif message.overlay and self.view:
            self.view = updated(self.view, message.overlay)
        if message.overlay:
            self._owed, self._is_due = message.stamp, True

    def attach(self, allocation: AllocationRecord, random: Random) -> AllocationRecord:
        """Call for one that is about to start."""
        if allocation.attached or not allocation.group.has_namespace:
            return allocation
        address = 0 if allocation.group.overlays else self._free_bridge_address(random)
        if address is None:
            return allocation
        return replace(allocation, attached=True, bridge_address=address)

    def follow(self, allocation: AllocationRecord) -> None:
        if not allocation.attached:
            return
        id = allocation.id
        if allocation.has_ended or _is_cut_off(allocation):
            self._is_due |= id not in self._unwanted
            self._unwanted[id] = None
            self._wanted.pop(id, None)
            self._in_place.discard(id)
        else:
            namespace = _namespace(allocation)
            self._is_due |= self._wanted.get(id) != namespace
            self._wanted[id] = namespace

    def lets_start(self, allocation: AllocationRecord) -> bool:
        return allocation.id in self._in_place or not allocation.group.has_namespace

    def next_wire(self, now_ns: int) -> Wire | None:
        if self.retry_ns is not None and not now_ns < self.retry_ns <= now_ns + RETRY_NS:
            self.retry_ns, self._is_due = None, True
        if self._out or not self._is_due:
            return None
        if not (self.view or self._confirmed) and any(n.attachments for n in self._wanted.values()):
            return None  # The view went with the store, and the kernel still holds what it said.
        self._is_due, self._owed_when_sent = False, self._owed
        wanted, unwanted = tuple(self._wanted.values()), tuple(self._unwanted)
        self._out = Wire(self.view, wanted, unwanted, self._confirmed)
        return self._out

    def finished(self, answer: Wired, now_ns: int) -> tuple[list[str], list[str]]:
        """Returns the allocations whose namespaces are new, and those whose are gone."""
        wire, self._out = self._out, None
        if wire is None:
            return [], []
        lacking = {*answer.faults, *answer.withheld}
        made = [n.id for n in wire.namespaces if n.id in self._wanted and n.id not in lacking]
        new = [id for id in made if id not in self._in_place]
        self._in_place = set(made)
        gone = [id for id in wire.unwanted if id not in lacking]
        for id in gone:
            del self._unwanted[id]
        self.retry_ns = now_ns + RETRY_NS if answer.error or answer.faults else None
        if self._owed_when_sent and not answer.error and len(gone) == len(wire.unwanted):
            self._applied = self._owed_when_sent
            if self._owed is self._applied:
                self._owed = None
        return new, gone

    def take_applied(self) -> Stamp | None:
        applied, self._applied = self._applied, None
        return applied

    def _free_bridge_address(self, random: Random) -> int | None:
        """From a random start, so that none is likely to be reused soon."""
        addresses = usable(BRIDGE_SUBNET)[1:]  # The first is the node's.
        taken = {each.bridge_address for each in self._wanted.values()}
        start = random.randrange(len(addresses))
        order: Iterable[int] = (addresses[start - step] for step in range(len(addresses)))
        return next((each for each in order if each not in taken), None)


def _is_cut_off(allocation: AllocationRecord) -> bool:
    assignment = allocation.assignment
    given_up = assignment.order in ("lost", "ended") or not assignment.attachments
    return given_up and bool(allocation.group.overlays or allocation.group.ingress_ports)


def _namespace(allocation: AllocationRecord) -> Namespace:
    assignment, group = allocation.assignment, allocation.group
    dns = next((each.dns for each in group.networks if each.dns), None)
    ports = tuple(each for each in assignment.ports if group.maps(each.task, each.label))
    return Namespace(allocation.id, assignment.attachments, allocation.bridge_address, ports, dns)
