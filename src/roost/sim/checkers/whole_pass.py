"""A pass that reads only unsettled slots decides just what one that reads them all does."""

from typing import Any

from roost.core.controllers import CONTROLLERS
from roost.core.controllers.base import Outcome
from roost.core.controllers.jobs import Jobs
from roost.core.preview import discarded
from roost.core.schedule import schedule_job
from roost.core.slices import Sliced, at_once
from roost.state.tables import Change


class CheckedJobs(Jobs):
    """Rehearses a pass both ways first, where cohorts could make a difference."""

    def reconcile(self, key: str, budget: int) -> Sliced[Outcome]:
        if any(each.cohorts for each in self.work.rosters[key].values()):
            whole, partial = (self._rehearse(key, budget, each) for each in (True, False))
            for row in sorted(whole.keys() | partial.keys(), key=str):
                if whole.get(row) != partial.get(row):
                    raise RuntimeError(
                        f"a whole pass writes {whole.get(row)}, and the usual {partial.get(row)}"
                    )
        return super().reconcile(key, budget)

    def _rehearse(self, job: str, budget: int, whole: bool) -> dict[tuple[str, Any], Any]:
        work, start = self.work, len(self.work.log)
        with discarded(work, work.now_ns):
            outcome = at_once(schedule_job(work, job, "node-update", budget, whole))
            writes: list[Change] = work.log[start:]
        # Which old rows are collected first goes by their order in a table, which undoing changes.
        rows = {(table.name, key): new for table, key, _, new in writes if new is not None}
        return rows | {("outcome", ""): (outcome.finished, outcome.look_again_ns)}


CHECKED_CONTROLLERS = tuple(CheckedJobs if each is Jobs else each for each in CONTROLLERS)
