"""What a command would do: the real core runs it, and the draft is then thrown away."""

from collections.abc import Generator
from typing import NamedTuple

from roost.core import commands
from roost.core.schedule import schedule_job
from roost.core.step import WORK_PER_STEP
from roost.core.workspace import Workspace
from roost.model.commands import RegisterJob
from roost.model.evaluation import Evaluation
from roost.model.registration import JobVersion, job_key


class Plan(NamedTuple):
    before: JobVersion | None
    after: JobVersion
    evaluation: Evaluation


def plan_job(work: Workspace, command: RegisterJob, now_ns: int) -> Generator[None, None, Plan]:
    """Yields between slices of a large job. No step may run until it has returned or is closed."""
    job = job_key(command.spec.namespace, command.spec.id)
    before = work.current_version(job)
    work.now_ns = max(work.now_ns, now_ns)
    random_state = work.random.getstate()
    savepoint = work.begin()
    try:
        receipt = commands.apply(work, command)
        after = work.versions[receipt.job_index]
        while True:
            work.begin()
            if schedule_job(work, job, "job-register", WORK_PER_STEP).finished:
                return Plan(before, after, work.evaluations[receipt.evaluation_id])
            yield
    finally:
        work.roll_back(savepoint)
        work.random.setstate(random_state)
