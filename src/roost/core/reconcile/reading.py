"""One pass's view of a group: the allocations that it reads, and cohorts that it only counts."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from roost.model.allocation import Allocation
from roost.state.draft import Draft
from roost.state.roster import Cohort, Seat


class Reading:
    def __init__(self, draft: Draft, job: str, group: str, whole: bool) -> None:
        """A whole reading uses no roster, and is what the other kind is tested against."""
        self._read: list[Allocation] = []
        self.cohorts: list[Cohort] = []
        self.slots_end = 0  # No member of a cohort has this slot, or a higher one.
        if whole:
            self._read += (a for a in draft.relevant[job] if a.current and a.group == group)
        elif roster := draft.rosters[job].get(group):
            self._read += (each for holders in roster.unsettled.values() for each in holders)
            self.cohorts += roster.cohorts.values()
            self.slots_end = roster.slots_end()

    def __len__(self) -> int:
        return len(self._read)

    def in_order(self) -> list[Allocation]:
        """Those that are read, by slot and then age."""
        return sorted(self._read, key=attrgetter("slot", "create_index", "id"))

    def weighted(self) -> Iterator[tuple[Allocation, int]]:
        """Each that is read, and a sample of each cohort, with how many it stands for."""
        yield from ((each, 1) for each in self._read)
        yield from self.samples()

    def samples(self) -> list[tuple[Allocation, int]]:
        return [(sample_of(each), len(each)) for each in self.cohorts]

    def read_cohorts(self, needs_reading: Callable[[Allocation], bool]) -> None:
        cohorts, self.cohorts = self.cohorts, []
        for each in cohorts:
            if needs_reading(sample_of(each)):
                self._read += each.values()
            else:
                self.cohorts.append(each)

    def read_all(self) -> "Reading":
        self.read_cohorts(lambda _: True)
        return self

    def read_seats(self, seats: Iterable[Seat]) -> None:
        wanted = set(seats)
        cohorts, self.cohorts = self.cohorts, []
        for each in cohorts:
            rest = each
            if found := wanted and each.keys() & wanted:
                rest = each.copy()  # The roster's own must not change.
                self._read += map(rest.pop, found)
            if rest:
                self.cohorts.append(rest)


def sample_of(cohort: Cohort) -> Allocation:
    return next(reversed(cohort.values()))
