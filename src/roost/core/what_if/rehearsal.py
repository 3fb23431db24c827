"""A private copy of the cluster: the real core, obedient nodes, and a clock that jumps.

It shares only immutable rows with the cluster, so real steps may run between its slices.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from roost.core.controllers import restarts
from roost.core.slices import Sliced
from roost.core.step import Core
from roost.core.what_if import simulated_reports
from roost.model.commands import Command, NoteApplied, Refused
from roost.model.record import HOUR
from roost.model.registration import Registration
from roost.state.table import Key, Row, Table
from roost.state.tables import Batch, Tables

MOST_STEPS = 50_000  # Of one play. To replace replicas one at a time takes about three for each.
_SCHEDULES_HELD_NS = 365 * 24 * HOUR


class Rehearsal:
    def __init__(self, snapshot: Batch, now_ns: int) -> None:
        """Call `load` next. One state always gives one answer, down to the ids in it."""
        self._core = Core(Tables(), Random(f"what if, at {snapshot.last_index}"))
        self.work = self._core.work
        self.work.now_ns = self._marked_ns = now_ns
        self._marked = snapshot
        self._written: defaultdict[str, dict[Key, None]] = defaultdict(dict)

    def load(self) -> Sliced[None]:
        """Index the rows, and let the work that is under way get as far as it can."""
        work = self.work
        yield from work.load(self._marked)
        for registration in list(work.jobs):
            self.hold_schedule(registration)
        restarts.forget_all(work)
        self._core.wake_everything()
        yield from self.play(simulated_reports.reports(work, work.allocations, work.volumes))
        self.mark()

    def hold_schedule(self, registration: Registration) -> None:
        """Or the jumping clock would launch runs, none of which would ever end."""
        work = self.work
        if work.versions[registration.job_index].spec.schedule:
            work.update(work.jobs, registration, scheduled_ns=work.now_ns + _SCHEDULES_HELD_NS)

    def play(self, commands: Sequence[Command], for_ns: int = 0) -> Sliced[None]:
        """Until nothing more happens within that time. Raises if a command is refused."""
        core, work = self._core, self.work
        now_ns, until_ns = work.now_ns, work.now_ns + for_ns
        for _ in range(MOST_STEPS):
            batch, results, _faults = yield from core.sliced_step(commands, now_ns, sweep=False)
            for result in results:
                if isinstance(result, Exception):
                    raise result
            rows: dict[str, dict[Key, Any]] = batch.rows if batch else {}
            for name, written in rows.items():
                self._written[name] |= dict.fromkeys(written)
            allocations, volumes = (
                filter(None, rows.get(name, {}).values()) for name in ("allocations", "volumes")
            )
            is_acknowledged = not batch and any(isinstance(c, NoteApplied) for c in commands)
            commands = [
                *simulated_reports.reports(work, allocations, volumes),
                *simulated_reports.copies(work),
                *(() if is_acknowledged else simulated_reports.acknowledgements(work)),
            ]
            yield
            if not (commands or core.busy):
                next_ns = core.next_timer_ns
                if next_ns is None or next_ns > until_ns:
                    return
                now_ns = next_ns
        raise Refused(f"the cluster had not come to rest after {MOST_STEPS:,} steps")

    def mark(self) -> None:
        """Make this the state that changes are measured from, and that `rewind` returns to.

        The timers go, so that what follows is only what the next commands set off.
        """
        self._marked, self._marked_ns = self.work.snapshot(), self.work.now_ns
        self._written.clear()
        self._core.clear_agenda()

    def rewind(self) -> None:
        work = self.work
        for name, table in work.by_name.items():  # In this order, since indexes look up versions.
            for key in self._written.get(name, ()):
                table.write(key, self._marked.rows[name].get(key))
        work.index, work.now_ns = self._marked.last_index, self._marked_ns
        self._written.clear()
        self._core.clear_agenda()

    def changes(self, table: Table[Row]) -> Iterator[tuple[Row | None, Row | None]]:
        """Each row that was written since the mark: as it was then, and as it is."""
        before: dict[Key, Any] = self._marked.rows[table.name]
        return ((before.get(key), table.get(key)) for key in self._written[table.name])
