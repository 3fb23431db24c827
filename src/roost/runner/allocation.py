"""One allocation's transitions: which of its tasks start and stop, and when.

An allocation is reported complete or failed only when all of its tasks have ended and its namespace
is gone, because the server then gives its room and addresses to another. When one task fails, or
the leader or the last main task is done, the others are stopped.
"""

from collections.abc import Iterator
from random import Random
from typing import Literal

from msgspec.structs import replace

from roost.model.duration import format_duration
from roost.model.job import Job, Task
from roost.model.messages import AllocationReport, Assignment
from roost.model.task_state import TaskEvent
from roost.runner import health, images, lifecycle, requests, task, withdrawal
from roost.runner.checks import Checks
from roost.runner.events import (
    Effect,
    ImageFetched,
    ImageNews,
    LimitRun,
    PrepareRun,
    Progress,
    ReleaseRun,
    Request,
    RunEnded,
    RunEvent,
    RunFailed,
    RunFetched,
    RunLacksImage,
    RunPrepared,
    RunStarted,
    StartRun,
    StopRun,
)
from roost.runner.records import AllocationRecord, TaskRecord
from roost.runner.traffic import LINGER_NS


def allocation_of(run: str) -> str:
    return run.rpartition(".")[0]


def received(assignment: Assignment, job: Job, now_ns: int) -> AllocationRecord:
    job = _narrowed(job, assignment.group)
    tasks = {spec.name: task.received(now_ns) for spec in job.groups[0].tasks}
    return AllocationRecord(assignment=assignment, job=job, tasks=tasks)


def reassigned(
    allocation: AllocationRecord, assignment: Assignment, job: Job | None, now_ns: int
) -> AllocationRecord:
    """A new job version changes no process: each task's next start uses it."""
    if assignment.watch != allocation.assignment.watch:
        allocation = replace(allocation, watched_since_ns=0)
    if job is not None:
        job = _narrowed(job, assignment.group)
        if {spec.name for group in job.groups for spec in group.tasks} == allocation.tasks.keys():
            allocation = replace(allocation, job=job)
    if assignment.order == "stop" and assignment.attachments and not allocation.ending:
        allocation = replace(allocation, lingers_until_ns=now_ns + LINGER_NS)
    ending = allocation.ending or assignment.order not in ("wait", "run")
    return replace(allocation, assignment=assignment, ending=ending, forgotten=False)


def forgotten(allocation: AllocationRecord) -> AllocationRecord:
    lost = replace(allocation.assignment, order="lost")
    return replace(allocation, assignment=lost, ending=True, forgotten=True)


def lost(allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
    """The node has gone without a server for too long, so a successor may soon run elsewhere."""
    if allocation.ending or allocation.has_ended:
        return allocation
    after = format_duration(allocation.stop_after_ns)
    message = f"Stopping, since no server was heard for the stop_on_client_after of {after}"
    return replace(_end(allocation, TaskEvent("Killing", now_ns, message)), lost=True)


def limits(allocation: AllocationRecord, deadline_ns: int | None) -> Iterator[LimitRun]:
    for spec, record in allocation.members:
        if record.run:
            yield LimitRun(record.run, deadline_ns, task.kill_signal(spec), spec.kill_timeout_ns)


def holds_given_room(allocation: AllocationRecord) -> bool:
    """Whether it still has processes in room that the server counts as free."""
    return allocation.assignment.order in ("lost", "ended") and allocation.has_runs


def run_changed(
    allocation: AllocationRecord,
    run: str,
    event: RunEvent | Progress | None,
    now_ns: int,
    random: Random,
) -> AllocationRecord:
    """Applies news of one of its runs. None means that the keeper does not know the run."""
    if isinstance(event, RunEnded) and event.expired:
        allocation = lost(allocation, now_ns)
    spec = next(spec for spec, record in allocation.members if record.run == run)
    before = allocation.tasks[spec.name]
    context = _context(allocation, spec, now_ns, random)
    match event:
        case RunFetched():
            after = replace(before, fetched=True)
        case RunPrepared():
            after = task.prepared(before)
        case RunLacksImage():
            after = replace(task.vanished(before, context), image=None)
        case RunStarted():
            after = task.started(before, event.at_ns)
        case RunEnded():
            after = task.ended(before, event, context)
        case RunFailed():
            after = task.failed_to_start(before, event, context)
        case None:
            after = task.vanished(before, context)
    if after.phase == "waiting" and not (after.due_ns or before.renewing):
        # The node was down, and that time does not count towards the healthy deadline.
        allocation = replace(allocation, watched_since_ns=0)
    return _with_task(allocation, spec.name, after, now_ns)


def image_changed(
    allocation: AllocationRecord, news: ImageNews, now_ns: int, random: Random
) -> AllocationRecord:
    spec, before = next(each for each in allocation.members if each[0].name == news.task)
    if before.phase not in task.UNSTARTED:
        return allocation
    if isinstance(news, ImageFetched):
        after = task.given_image(before, news.image)
    else:
        failure = RunFailed(before.run, news.stage, news.reason, news.transient)
        after = task.failed_to_start(before, failure, _context(allocation, spec, now_ns, random))
    return _with_task(allocation, spec.name, after, now_ns)


def asked(allocation: AllocationRecord, request: Request, now_ns: int) -> AllocationRecord:
    granted = requests.granted(allocation, request, now_ns)
    return _concluded(withdrawal.begun(allocation, granted, now_ns), now_ns)


def lacks_namespace(
    allocation: AllocationRecord, reason: str, now_ns: int, random: Random
) -> AllocationRecord:
    """Each task that is due to start has failed to."""
    failure = RunFailed("", "Setup Failure", f"Cannot set up the network: {reason}", transient=True)
    for spec, record in allocation.members:
        if _is_due(allocation, spec, now_ns):
            context = _context(allocation, spec, now_ns, random)
            after = task.failed_to_start(task.start(record, spec, "", now_ns), failure, context)
            allocation = _with_task(allocation, spec.name, after, now_ns)
    return allocation


def advance(
    allocation: AllocationRecord, checks: Checks, may_start: bool, now_ns: int
) -> AllocationRecord:
    """Does whatever is due."""
    checks.follow(allocation, now_ns)
    marked = _heed_checks(requests.ordered(allocation, now_ns), checks, now_ns)
    allocation = withdrawal.begun(allocation, marked, now_ns)
    allocation = withdrawal.advance(allocation, now_ns)
    is_cleared = may_start and allocation.assignment.order == "run"
    if is_cleared and not allocation.runs:
        allocation = _concluded(allocation, now_ns)  # It may have no main task.
    # A task that stops at once, having no process, may make it another's turn.
    while (stopped := _stop_tasks(allocation, now_ns)) != allocation:
        allocation = stopped
    if may_start:
        allocation = _start_tasks(allocation, now_ns)
    checks.follow(allocation, now_ns)
    allocation = replace(allocation, passing=health.is_passing(allocation, checks.gates))
    return health.judge(allocation, checks.gates, is_cleared, now_ns)


def suspend(allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
    tasks = {spec.name: task.suspend(record, spec, now_ns) for spec, record in allocation.members}
    return replace(allocation, tasks=tasks)


def next_wake_ns(allocation: AllocationRecord, checks: Checks, now_ns: int) -> int | None:
    """Called after `advance`, so what is overdue waits for something other than the clock."""
    times = [record.due_ns for record in allocation.tasks.values()]
    times += (withdrawal.deadline_ns(allocation), allocation.lingers_until_ns)
    times += (health.next_verdict_ns(allocation, checks.gates) or 0, checks.next_wake_ns or 0)
    return min((at_ns for at_ns in times if at_ns > now_ns), default=None)


def effects(
    before: AllocationRecord | None, after: AllocationRecord, repeat_stops: bool
) -> Iterator[Effect]:
    """What the world must do to match a change. No transition asks for an effect by itself."""
    for spec, new in after.members:
        old = before.tasks[spec.name] if before else TaskRecord()
        if old.run and old.run != new.run:
            yield ReleaseRun(old.run)
        if new.phase in ("preparing", "starting") and (new.run, new.phase) != (old.run, old.phase):
            start = StartRun(new.run, after.assignment, after.job, spec, address=after.address)
            yield start if new.phase == "starting" else PrepareRun(start, not new.fetched)
        if new.phase == "stopping" and (repeat_stops or old.phase != "stopping"):
            yield StopRun(new.run, task.kill_signal(spec), spec.kill_timeout_ns)


def report(allocation: AllocationRecord) -> AllocationReport | None:
    if allocation.has_ended and allocation.attached:
        return None
    states = {name: record.reported for name, record in allocation.tasks.items()}
    status: Literal["pending", "running", "complete", "failed", "lost"]
    if allocation.has_ended and allocation.lost:
        status = "lost"
    elif allocation.has_ended:
        status = "complete" if allocation.failed_task is None else "failed"
    else:
        status = "running" if any(s.state == "running" for s in states.values()) else "pending"
    obeyed = status == "complete" and allocation.ending and not allocation.finished
    is_restarting = any(record.is_to_restart for record in allocation.tasks.values())
    return AllocationReport(
        id=allocation.id,
        status=status,
        tasks=states,
        health=allocation.health,
        obeyed=obeyed,
        ready=allocation.ready,
        presumed_ready=allocation.presumed_ready,
        passing=allocation.passing,
        has_images=images.has_images(allocation),
        services=allocation.services,
        withdrawal=allocation.withdrawing_since_ns,
        restarted="" if is_restarting else allocation.restart_id,
    )


def _narrowed(job: Job, group: str) -> Job:
    return replace(job, groups=tuple(each for each in job.groups if each.name == group))


def _context(allocation: AllocationRecord, spec: Task, now_ns: int, random: Random) -> task.Context:
    finishes = lifecycle.finishes(allocation, spec)
    ending = lifecycle.is_unwanted(allocation, spec) or allocation.tasks[spec.name].state.failed
    return task.Context(spec, allocation.is_batch, finishes, ending, now_ns, random)


def _is_due(allocation: AllocationRecord, spec: Task, now_ns: int) -> bool:
    record = allocation.tasks[spec.name]
    return (
        record.phase == "waiting"
        and record.due_ns <= now_ns
        and not images.awaits_image(spec, record)
        and not lifecycle.is_unwanted(allocation, spec)
        and lifecycle.may_start(allocation, spec)
    )


def _start_tasks(allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
    tasks, runs = {}, allocation.runs
    for spec, record in allocation.members:
        if record.phase == "prepared" and not record.lacks_image(spec):
            record = replace(record, phase="starting")
        elif _is_due(allocation, spec, now_ns):
            runs += 1
            record = task.start(record, spec, f"{allocation.id}.{runs}", now_ns)
        tasks[spec.name] = record
    return replace(allocation, tasks=tasks, runs=runs)


def _stop_tasks(allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
    tasks, is_withdrawing = {}, withdrawal.is_waiting(allocation)
    for spec, record in allocation.members:
        if lifecycle.is_unwanted(allocation, spec) or record.state.failed:
            if not (allocation.lingers_until_ns and record.phase == "running"):
                delay_ns = _shutdown_delay_ns(allocation, spec)
                its_turn = lifecycle.may_signal(allocation, spec)
                record = task.stop(record, spec, delay_ns, now_ns, its_turn)
        elif record.is_to_restart and not (is_withdrawing and record.phase == "running"):
            record = task.stop(record, spec, _shutdown_delay_ns(allocation, spec), now_ns)
        tasks[spec.name] = record
    return replace(allocation, tasks=tasks)


def _shutdown_delay_ns(allocation: AllocationRecord, spec: Task) -> int:
    if allocation.assignment.skip_shutdown_delay or allocation.lost:
        return 0
    return allocation.group.shutdown_delay_ns + spec.shutdown_delay_ns


def _heed_checks(allocation: AllocationRecord, checks: Checks, now_ns: int) -> AllocationRecord:
    for state in () if allocation.ending else checks.over_limit:
        ailment = f"the {state.summary} {state.restart_cause}"
        tasks = {
            name: task.ail(record, ailment, now_ns) if record.run in state.runs else record
            for name, record in allocation.tasks.items()
        }
        allocation = replace(allocation, tasks=tasks)
    return allocation


def _with_task(
    allocation: AllocationRecord, name: str, record: TaskRecord, now_ns: int
) -> AllocationRecord:
    return _concluded(replace(allocation, tasks=allocation.tasks | {name: record}), now_ns)


def _concluded(allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
    """Begins its end if its tasks give cause."""
    if allocation.ending:
        return allocation
    if (name := allocation.failed_task) is not None:
        message = f'Stopping, since the task "{name}" failed'
        return _end(allocation, TaskEvent("Sibling Task Failed", now_ns, message))
    if allocation.has_ended:
        return allocation
    if any(spec.leader and record.phase == "dead" for spec, record in allocation.members):
        event = TaskEvent("Leader Task Dead", now_ns, "Stopping, since the leader has finished")
    elif lifecycle.work_is_done(allocation):
        event = TaskEvent("Main Tasks Dead", now_ns, "Stopping, since the main tasks have finished")
    else:
        return allocation
    return replace(_end(allocation, event), finished=True)


def _end(allocation: AllocationRecord, event: TaskEvent) -> AllocationRecord:
    told = {
        spec.name: task.noted(record, event)
        for spec, record in allocation.members
        if not (record.phase == "dead" or record.state.failed or lifecycle.hook(spec) == "poststop")
    }
    return replace(allocation, tasks=allocation.tasks | told, ending=True)
