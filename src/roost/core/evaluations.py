"""Evaluations: the stored account of each time that a job was scheduled.

They steer nothing but the order of the queue and the wake-ups. A pass settles all of a job's
pending ones at once, and a pass that nobody asked for leaves one only if it did something.
"""

from typing import Any

from roost.core.workspace import Workspace
from roost.model.deployment import Deployment
from roost.model.evaluation import Evaluation, GroupChanges, Trigger
from roost.model.registration import JobVersion
from roost.model.shortfall import Shortfall


def request(work: Workspace, version: JobVersion, trigger: Trigger, **fields: Any) -> Evaluation:
    evaluation = Evaluation(
        id=fields.pop("id", None) or work.new_id(),
        job=version.job,
        job_index=version.create_index,
        job_type=version.spec.type,
        priority=version.spec.priority,
        trigger=trigger,
        **fields,
        **work.birth(),
    )
    return work.put(work.evaluations, evaluation)


def give_up(work: Workspace, job: str, description: str) -> None:
    """Report a bug in the scheduler on the job that met it."""
    for evaluation in [e for e in work.open_evaluations[job] if e.status == "pending"]:
        work.update(work.evaluations, evaluation, status="failed", description=description)
    if registration := work.jobs.get(job):
        work.update(work.jobs, registration, error=description)


class Account:
    """The evaluations of one pass over a job."""

    def __init__(self, work: Workspace, job: str, trigger: Trigger) -> None:
        self._work = work
        self._trigger = trigger
        self._due: list[Evaluation] = []
        self._delayed: Evaluation | None = None
        self._blocked: Evaluation | None = None
        for each in sorted(work.open_evaluations[job], key=lambda each: each.create_index):
            if each.status == "blocked":
                self._blocked = each
            elif each.wait_until_ns > work.now_ns:
                self._delayed = each
            else:
                self._due.append(each)

    def acting(self, version: JobVersion) -> Evaluation:
        """The evaluation that this pass's changes belong to."""
        if not self._due:
            self._due.append(request(self._work, version, self._trigger))
        return self._due[-1]

    def note_changes(self, changes: dict[str, GroupChanges]) -> None:
        """Only the first pass of a long job sees all that is to be done."""
        for each in self._due:
            if each.changes is None:
                self._work.update(self._work.evaluations, each, changes=changes)

    def settle(
        self,
        version: JobVersion | None,
        shortfalls: dict[str, Shortfall],
        retry_ns: int | None,
        deployment: Deployment | None,
    ) -> None:
        self._block(version, shortfalls)
        self._delay(version, retry_ns)
        for each in self._due:
            self._work.update(
                self._work.evaluations,
                each,
                status="complete",
                deployment_id=deployment.id if deployment else "",
                shortfalls=shortfalls or None,
                blocked_id=self._blocked.id if self._blocked else "",
            )

    def _block(self, version: JobVersion | None, shortfalls: dict[str, Shortfall]) -> None:
        work, blocked = self._work, self._blocked
        if version is None or not shortfalls:
            if blocked:
                status = "canceled" if version is None or version.spec.stop else "complete"
                work.update(
                    work.evaluations, blocked, status=status, description="", shortfalls=None
                )
            self._blocked = None
        elif blocked is None:
            self._blocked = request(
                work,
                version,
                "queued-allocs",
                status="blocked",
                description="waiting for a node that fits",
                previous_id=self.acting(version).id,
                shortfalls=shortfalls,
            )
        else:
            work.update(work.evaluations, blocked, shortfalls=shortfalls)

    def _delay(self, version: JobVersion | None, retry_ns: int | None) -> None:
        work, delayed = self._work, self._delayed
        if version is None or retry_ns is None:
            if delayed:
                work.update(work.evaluations, delayed, status="canceled")
        elif delayed is None:
            description = "waiting to replace failed or lost allocations"
            request(work, version, "alloc-failure", description=description, wait_until_ns=retry_ns)
        else:
            work.update(work.evaluations, delayed, wait_until_ns=retry_ns)
