"""The reconciler's answer for one group."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from roost.model.allocation import Allocation, Reschedule
from roost.model.evaluation import GroupChanges
from roost.model.reasons import Reason
from roost.state.roster import Seat

Staging = Literal["", "fetch-first", "start-first"]

UPDATED = "a new version took its place"


class Stop(NamedTuple):
    """Stop an allocation, and give it no successor."""

    allocation: Allocation
    reason: str


class Drop(NamedTuple):
    """Give up the move that a rebalance asked of an allocation."""

    allocation: Allocation
    reason: str


class Handover(NamedTuple):
    """Stop an allocation, and give its slot to the one that has been made ready to replace it."""

    old: Allocation
    replacement: Allocation
    reason: str = UPDATED


class Want(NamedTuple):
    """A new allocation. If it finds a node, `previous` stops, unless it stands in or is staged."""

    slot: int
    job_index: int
    kind: Literal["place", "destructive", "reschedule", "migrate", "rebalance", "stand-in"] = (
        "place"
    )
    previous: Allocation | None = None
    reason: str = UPDATED
    canary: bool = False
    reschedules: tuple[Reschedule, ...] = ()
    avoid: str = ""  # The node that the slot has just failed on.
    node_id: str = ""  # The only node that will do.
    hopeless: bool = False  # It is known not to fit, and is here to be explained.
    # `previous` runs on until this one has its images, or until it is healthy.
    staging: Staging = ""
    failed_attempt: Allocation | None = None  # The one that this is another attempt at.


class Vacancies(NamedTuple):
    """Empty seats. There may be far more than a pass can fill, so a Want is made only on demand."""

    job_index: int
    seats: Sequence[Seat]
    per_node: bool = False

    def want(self, seat: Seat) -> Want:
        if self.per_node:
            return Want(0, self.job_index, node_id=seat)
        return Want(seat, self.job_index)


NO_VACANCIES = Vacancies(0, ())


@dataclass
class Intent:
    group: str
    stops: list[Stop] = field(default_factory=list)
    drains: list[Allocation] = field(default_factory=list)  # Stopped even if no successor fits.
    drops: list[Drop] = field(default_factory=list)
    in_place: list[Allocation] = field(default_factory=list)
    handovers: list[Handover] = field(default_factory=list)
    wants: list[Want] = field(default_factory=list)
    vacancies: Vacancies = NO_VACANCIES
    retries_ns: list[int] = field(default_factory=list)
    waits: list[Reason] = field(default_factory=list)  # What is left undone, and why.
    untouched: int = 0
    nowhere: bool = False  # The group is for every node, and its rules admit none.
    held_up: bool = False  # Something waits for a dependency.

    @property
    def retry_ns(self) -> int | None:
        return min(self.retries_ns, default=None)

    def summary(self) -> GroupChanges:
        kinds = Counter("canary" if want.canary else want.kind for want in self.wants)
        empty = len(self.vacancies.seats)
        return GroupChanges(
            place=kinds["place"] + kinds["reschedule"] + kinds["stand-in"] + empty,
            stop=sum(stop.allocation.live for stop in self.stops),
            in_place=len(self.in_place),
            destructive=kinds["destructive"],
            canary=kinds["canary"],
            migrate=kinds["migrate"] + kinds["rebalance"] + len(self.drains),
            reschedule_now=kinds["reschedule"],
            reschedule_later=len(self.retries_ns),
            ignore=self.untouched,
        )
