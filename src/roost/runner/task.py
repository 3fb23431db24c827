"""One task's transitions. Each function returns the next record, with events that say why.

    waiting ─► starting ─► running ─► draining ─► stopping ─► dead
       ▲───────────┴──────────┘ the restart policy, or else dead

A task with a payload, artifacts or templates is "preparing" and then "prepared" before "starting".
It has no process yet, so it stops at once. It waits for its image while "waiting", or for a late
one while "prepared". A task that is "starting" is stopped once it has started, so a stop never
overtakes its start. "draining" sits out the shutdown delay. A run that the node cut short by going
down is no fault of the task's, and uses up no restart attempt.
"""

from random import Random

from msgspec.structs import replace

from roost.model.binds import project_mounts
from roost.model.duration import format_duration
from roost.model.job import Task
from roost.model.record import Record
from roost.model.task_state import MAX_TASK_EVENTS, TaskEvent
from roost.runner.events import RunEnded, RunFailed
from roost.runner.records import ImageFacts, Phase, RestartWindow, TaskRecord
from roost.runner.restart import GiveUp, next_restart

UNKNOWN_EXIT_CODE = -1
UNSTARTED = ("waiting", "preparing", "prepared")  # The keeper has not heard of these.
_RENEWED = "Restarting as asked; this uses up no restart attempt"


class Context(Record, frozen=True):
    spec: Task
    is_batch: bool
    finishes: bool  # It is done when it exits with 0.
    ending: bool  # It is no longer wanted, so it does not restart.
    now_ns: int
    random: Random


def kill_signal(spec: Task) -> str:
    return spec.kill_signal.upper() or "SIGINT"


def noted(task: TaskRecord, event: TaskEvent) -> TaskRecord:
    events = (*task.state.events, event)[-MAX_TASK_EVENTS:]
    return replace(task, state=replace(task.state, events=events))


def superseded(task: TaskRecord, event: TaskEvent) -> TaskRecord:
    """Notes an event in place of the earlier ones of its type."""
    others = tuple(each for each in task.state.events if each.type != event.type)
    return noted(replace(task, state=replace(task.state, events=others)), event)


def received(now_ns: int) -> TaskRecord:
    return noted(TaskRecord(), TaskEvent("Received", now_ns, "The node has received the task"))


def start(task: TaskRecord, spec: Task, run: str, now_ns: int) -> TaskRecord:
    if not task.window.opened_ns:
        task = noted(task, TaskEvent("Task Setup", now_ns, "Making the task's folders"))
        task = replace(task, window=RestartWindow(opened_ns=now_ns))
    downloads = spec.artifacts or spec.dispatch_payload or project_mounts(spec)
    has_files = spec.templates or (downloads and not task.fetched)
    phase: Phase = "prepared" if task.lacks_image(spec) else "starting"
    task = replace(task, state=replace(task.state, unwritten=()))
    return replace(task, phase="preparing" if has_files else phase, run=run, due_ns=0)


def given_image(task: TaskRecord, image: ImageFacts) -> TaskRecord:
    if not (task.run or task.state.started_ns):
        task = replace(task, window=RestartWindow())  # Its first start is yet to come.
    # A delay between two tries would pass for a restart's, which waits for no prestart task.
    return replace(task, image=image, due_ns=0)


def prepared(task: TaskRecord) -> TaskRecord:
    return replace(task, phase="prepared") if task.phase == "preparing" else task


def started(task: TaskRecord, at_ns: int) -> TaskRecord:
    if task.phase != "starting":
        return task
    task = replace(
        task, phase="running", state=replace(task.state, state="running", started_ns=at_ns)
    )
    return noted(task, TaskEvent("Started", at_ns, "The task has started"))


def failed_to_start(task: TaskRecord, failure: RunFailed, context: Context) -> TaskRecord:
    task = noted(task, TaskEvent(failure.stage, context.now_ns, failure.reason))
    if context.ending:
        return _killed(task, context.now_ns)
    task = _count_failure(task)
    if failure.transient:
        return _apply_policy(task, context)
    return _give_up(task, "Trying again would meet the same error", context.now_ns)


def ended(task: TaskRecord, end: RunEnded, context: Context) -> TaskRecord:
    if end.expired and not end.started_ns:
        return _killed(task, context.now_ns)
    task = started(task, end.started_ns)
    task = replace(task, state=replace(task.state, unwritten=end.unwritten))
    clean = end.exit_code == 0 and not task.ailing
    done = context.finishes and clean and not (task.suspended or task.renewing)
    if end.earlier_boot and not done:
        return vanished(task, context)
    task = noted(task, _terminated(task, end, context.spec))
    if context.ending or end.expired:
        return _killed(task, context.now_ns)
    if done:
        return _dead(task, end.at_ns)
    if task.renewing:
        return _restart(task, 0, _RENEWED, context.now_ns)
    if task.suspended:
        return _interrupted(task, context)
    return _apply_policy(task if clean else _count_failure(task), context)


def ail(task: TaskRecord, ailment: str, now_ns: int) -> TaskRecord:
    """Marks a running task to be stopped, and its end to count as a failure."""
    if task.phase != "running" or task.is_to_restart:
        return task
    event = TaskEvent("Restart Signaled", now_ns, f"Restarting, since {ailment}")
    return replace(noted(task, event), ailing=True, ailment=ailment)


def renew(task: TaskRecord, reason: str, now_ns: int) -> TaskRecord:
    """Has a task that runs, or has finished, start again."""
    signalled = noted(task, TaskEvent("Restart Signaled", now_ns, reason))
    if task.phase == "dead":
        return _restart(signalled, 0, _RENEWED, now_ns)
    if task.phase != "running" or task.is_to_restart:
        return task
    return replace(signalled, renewing=True)


def condemn(task: TaskRecord, reason: str, now_ns: int) -> TaskRecord:
    """Marks a running task as failed, which ends its allocation."""
    if task.phase != "running":
        return task
    task = _count_failure(noted(task, TaskEvent("Killing", now_ns, reason, fails_task=True)))
    return replace(task, state=replace(task.state, failed=True))


def vanished(task: TaskRecord, context: Context) -> TaskRecord:
    """The task's run is gone with the boot that it ran in, or never reached the keeper."""
    if task.phase in (*UNSTARTED, "starting"):
        return replace(task, phase="waiting", run="")
    message = "The task ended when its node went down"
    task = noted(task, TaskEvent("Terminated", context.now_ns, message, UNKNOWN_EXIT_CODE))
    return _killed(task, context.now_ns) if context.ending else _interrupted(task, context)


def stop(
    task: TaskRecord, spec: Task, delay_ns: int, now_ns: int, may_signal: bool = True
) -> TaskRecord:
    """Takes the task as far towards "dead" as it can go by now."""
    if task.phase in UNSTARTED:
        message = "The task was stopped while it waited to start"
        return _dead(noted(task, TaskEvent("Killed", now_ns, message)), now_ns)
    if task.phase == "running" and delay_ns:
        message = f"Running on for the shutdown_delay of {format_duration(delay_ns)}"
        task = noted(task, TaskEvent("Waiting for shutdown delay", now_ns, message))
        return replace(task, phase="draining", due_ns=now_ns + delay_ns)
    drained = task.phase == "draining" and (task.due_ns <= now_ns or not delay_ns)
    if may_signal and (task.phase == "running" or drained):
        timeout = format_duration(spec.kill_timeout_ns)
        message = f"Sent {kill_signal(spec)}; the task has {timeout} to exit before it is killed"
        return replace(
            noted(task, TaskEvent("Killing", now_ns, message)), phase="stopping", due_ns=0
        )
    return task


def suspend(task: TaskRecord, spec: Task, now_ns: int) -> TaskRecord:
    if task.phase in UNSTARTED:
        return replace(task, phase="waiting", run="")
    if task.phase not in ("running", "draining"):
        return task
    return replace(stop(task, spec, 0, now_ns), suspended=True)


def _count_failure(task: TaskRecord) -> TaskRecord:
    return replace(task, state=replace(task.state, failures=task.state.failures + 1))


def _terminated(task: TaskRecord, end: RunEnded, spec: Task) -> TaskEvent:
    if end.exit_code is None:
        code = UNKNOWN_EXIT_CODE
        message = "The task ended while no keeper was its parent, so its exit status is unknown"
    else:
        code = end.exit_code
        message = f"Exit Code: {code}" + (f", Signal: {end.signal}" if end.signal else "")
    if task.ailment:
        message += f", stopped since {task.ailment}"
    if end.out_of_memory:
        message += f", OOM Killed: it needed more {_memory_allowed(spec)}"
    return TaskEvent(
        "Terminated", end.at_ns, message, code, end.signal, oom_killed=end.out_of_memory
    )


def _memory_allowed(spec: Task) -> str:
    """The highest setting is the limit. A task with none can only have met the node's own."""
    resources, hard_limit = spec.resources, str(spec.config.get("memory_hard_limit", 0))
    if not hard_limit.isdecimal():  # A reference, which only the driver fills in.
        return "than its memory_hard_limit"
    if resources.memory_max_mb < 0 and not int(hard_limit):
        return "memory than its node had left"
    most_mb = max(resources.memory_mb, resources.memory_max_mb, int(hard_limit))
    return f"than its {most_mb} MB of memory"


def _interrupted(task: TaskRecord, context: Context) -> TaskRecord:
    # Such a task is written so that half-done work is never begun again in place.
    if context.is_batch and context.finishes and not context.spec.restart.attempts:
        reason = "The node went down during this batch task, whose restart policy allows no restart"
        return _give_up(task, reason, context.now_ns)
    reason = "Restarting once the node is back; this uses up no restart attempt"
    return _restart(task, 0, reason, context.now_ns)


def _apply_policy(task: TaskRecord, context: Context) -> TaskRecord:
    now_ns = context.now_ns
    decision = next_restart(context.spec.restart, task.window, now_ns, context.random)
    if isinstance(decision, GiveUp):
        return _give_up(task, decision.reason, now_ns)
    task = replace(task, window=decision.window)
    return _restart(task, now_ns + decision.delay_ns, decision.reason, now_ns)


def _restart(task: TaskRecord, due_ns: int, reason: str, now_ns: int) -> TaskRecord:
    state = replace(task.state, state="pending", finished_ns=0, last_restart_ns=now_ns)
    state = replace(state, restarts=state.restarts + 1)
    waiting = replace(_between_runs(task), state=state, due_ns=due_ns)
    return noted(waiting, TaskEvent("Restarting", now_ns, reason))


def _give_up(task: TaskRecord, reason: str, now_ns: int) -> TaskRecord:
    task = noted(task, TaskEvent("Not Restarting", now_ns, reason, fails_task=True))
    return _dead(task, now_ns, failed=True)


def _killed(task: TaskRecord, now_ns: int) -> TaskRecord:
    return _dead(noted(task, TaskEvent("Killed", now_ns, "The task has been stopped")), now_ns)


def _dead(task: TaskRecord, at_ns: int, failed: bool = False) -> TaskRecord:
    state = replace(task.state, state="dead", failed=failed or task.state.failed, finished_ns=at_ns)
    return replace(_between_runs(task), state=state, phase="dead")


def _between_runs(task: TaskRecord) -> TaskRecord:
    return TaskRecord(window=task.window, fetched=task.fetched, image=task.image)
