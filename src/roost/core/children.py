"""Jobs that launch other jobs: by the clock, or when one is dispatched.

A parent runs nothing itself. A periodic one's time is moved on in the commit that launches the
child, so no restart loses or doubles a run. Several that fell due during an outage make one.
"""

from typing import Any

from msgspec.structs import replace

from roost.core import evaluations, retention
from roost.core.versions import add_version
from roost.core.workspace import Workspace
from roost.model.evaluation import Evaluation, Trigger
from roost.model.job import Periodic
from roost.model.record import SECOND
from roost.model.registration import JobVersion

DEAD_RUNS_KEPT = 100


def launch(
    work: Workspace, parent: JobVersion, suffix: str, trigger: Trigger, **changes: Any
) -> tuple[JobVersion, Evaluation | None]:
    spec, child_id = parent.spec, f"{parent.spec.id}/{suffix}"
    child = replace(spec, id=child_id, name=child_id, parent_id=spec.id, **changes)
    version = add_version(work, child, None)
    return version, None if child.is_parent else evaluations.request(work, version, trigger)


def launch_run(
    work: Workspace, parent: JobVersion, due_ns: int
) -> tuple[JobVersion, Evaluation | None]:
    second = due_ns // SECOND
    while work.jobs.get(f"{parent.job}/periodic-{second}"):  # One was forced in that very second.
        second += 1
    dead = [each for each in work.children[parent.job] if each.status == "dead"]
    for each in sorted(dead, key=lambda each: each.create_index)[:-DEAD_RUNS_KEPT]:
        retention.forget_job(work, each)
    return launch(work, parent, f"periodic-{second}", "periodic-job", periodic=None)


def keep_time(work: Workspace, version: JobVersion) -> int | None:
    """Launch a run if one is due, and return when the next will be."""
    periodic = version.spec.schedule
    if periodic is None:
        return None
    registration = work.jobs[version.job]
    due_ns = next_run_ns(periodic, registration.scheduled_ns)
    if due_ns is None or due_ns > work.now_ns:
        return due_ns
    work.update(work.jobs, registration, scheduled_ns=work.now_ns)
    busy = any(each.status != "dead" for each in work.children[version.job])
    if not (busy and periodic.prohibit_overlap):
        launch_run(work, version, due_ns)
    return next_run_ns(periodic, work.now_ns)


def next_run_ns(periodic: Periodic, after_ns: int) -> int | None:
    from roost.model.cron import next_launch_ns  # Most servers never need the time zones.

    return next_launch_ns(periodic, after_ns)
