"""Questions that are answered by running the real core on the draft, and then undoing it.

No step may run until one has returned or is closed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from roost.core import children, commands
from roost.core.schedule import Outcome, schedule_job
from roost.core.slices import Sliced
from roost.core.step import WORK_PER_STEP
from roost.core.what_if.stranded import left_by
from roost.core.why import explain
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.commands import NotFound, RegisterJob
from roost.model.evaluation import Evaluation
from roost.model.problem import quoted
from roost.model.reasons import Explanation, Reason
from roost.model.registration import JobVersion, job_key, split_job_key


class Plan(NamedTuple):
    before: JobVersion | None
    after: JobVersion
    evaluation: Evaluation
    evicted: tuple[Allocation, ...]
    left_behind: tuple[str, ...]  # By the replicas that would move to another node.


def plan_job(work: Workspace, command: RegisterJob, now_ns: int) -> Sliced[Plan]:
    job = job_key(command.spec.namespace, command.spec.id)
    before = work.current_version(job)
    with discarded(work, now_ns):
        receipt = commands.apply(work, command)
        after = work.versions[receipt.job_index]
        evaluation_id = receipt.evaluation_id
        if after.spec.is_parent:  # Show what one run of it would do.
            work.begin()
            child, run = children.launch(
                work, after, "plan", "job-register", periodic=None, dispatched=True
            )
            job, evaluation_id = child.job, run.id if run else ""
        yield from _schedule(work, job)
        new = [each for each in work.relevant[job] if each.create_index > receipt.index]
        evicted = tuple(work.allocations[victim] for each in new for victim in each.evicted)
        left = tuple(text for each in new for text in left_by(work, each))
        return Plan(before, after, work.evaluations[evaluation_id], evicted, left)


def explain_job(work: Workspace, job: str, now_ns: int) -> Sliced[Explanation]:
    """The reasons are the scheduler's own, as of now, and not a second opinion."""
    registration = work.jobs.get(job)
    if registration is None:
        raise NotFound(f"job not found: {quoted(split_job_key(job)[1])}")
    version = work.versions[registration.job_index]
    with discarded(work, now_ns):
        if registration.error:
            return explain(work, version, (), registration.error)
        index = work.index
        outcome = yield from _schedule(work, job, whole=True)
        unplaced = [_awaits_pass(work, a) for a in work.relevant[job] if a.create_index > index]
        if not unplaced:
            return explain(work, work.current_version(job) or version, outcome.waits)
    with discarded(work, now_ns):  # What only the trial placed must not be told as fact.
        return explain(work, version, [*unplaced, *outcome.waits])


def _awaits_pass(work: Workspace, trial: Allocation) -> Reason:
    text = "It fits, and is placed once the scheduler has dealt with the work ahead of it."
    if work.versions[trial.job_index].spec.on_every_node:
        return Reason(text, trial.group, node_ids=(trial.node_id,))
    return Reason(text, trial.group, (trial.slot,))


def _schedule(work: Workspace, job: str, whole: bool = False) -> Sliced[Outcome]:
    while True:
        work.begin()
        outcome = yield from schedule_job(work, job, "job-register", WORK_PER_STEP, whole)
        if outcome.finished:
            return outcome


@contextmanager
def discarded(work: Workspace, now_ns: int) -> Iterator[None]:
    before_ns, random_state = work.now_ns, work.random.getstate()
    work.now_ns = max(before_ns, now_ns)
    savepoint = work.begin()
    try:
        yield
    finally:
        work.roll_back(savepoint)
        work.now_ns = before_ns
        work.random.setstate(random_state)
