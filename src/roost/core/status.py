"""The one verdict on how a job, or a stack's jobs together, stand. A pure function of the tables.

A verdict has a `state`, for whoever looks, and an `outcome`, for whoever waits: None until there is
nothing more to wait for.

- A deployment must have succeeded. With or without one, every allocation must run, or in a batch
  job be complete: an unchanged job that once deployed well may be broken today.
- Work without a place ends the wait only when nothing else moves, since whatever moves may make
  room: a batch job larger than the cluster runs in waves. So does work on a silent node.
- An unmet dependency on another job ends the wait. In a stack it does so only once that job will
  clearly not get far enough.
- A newer version ends the wait, unless this one's deployment had already come to an end.
- What a failed deployment brought back is "rolled back" however well it runs, except to someone
  who has asked for it since.
"""

import contextlib
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple, get_args

from roost.core.deployments import canaries_ready
from roost.core.progress import ACTIVE, Progress
from roost.model.deployment import Deployment
from roost.model.hints import suggested
from roost.model.problem import counted, quoted
from roost.model.registration import JobVersion, split_job_key
from roost.model.stack import terms_of
from roost.model.stack_records import Stack
from roost.state.tables import Tables

Trouble = Literal["failed", "rolled back", "degraded", "waiting", "held"]
State = Literal[
    Trouble, "deploying", "running", "healthy", "scheduled", "superseded", "stopped", "complete"
]
Removal = Literal["removing", "removed"]  # Only a stack is in one of these.
Outcome = Literal["failed", "unplaced", "held", "succeeded"] | None

TROUBLES: tuple[State, ...] = get_args(Trouble)
STATES: tuple[State, ...] = get_args(State)  # The worst first.
_OUTCOMES: tuple[Outcome, ...] = (None, "failed", "unplaced", "held", "succeeded")

MOST_RESTARTS = 3
"""Of a stack's dependency. Without a limit, one that crashes would be awaited for ever."""


class Verdict(NamedTuple):
    state: State | Removal
    outcome: Outcome
    sentence: str
    blames: Literal["", "tasks", "dependency", "health"] = ""
    is_unfinished: bool = False  # It runs once, and its result is still to come.


class Status(NamedTuple):
    job: str
    verdict: Verdict
    progress: Progress | None = None  # None if the version is no longer kept.
    since_ns: int = 0  # When the change that is judged was made.
    rolled_back_from: int | None = None


def job_status(
    state: Tables, job: str, since: int | None = None, past_failure: bool = False
) -> Status:
    """How the job stands, or with `since`, what has come of the write that had that index.

    With `past_failure`, a deployment that had failed before that write is left out.
    """
    history = state.history(job)
    version = next((v for v in history if since is None or v.create_index <= since), None)
    if version is None:
        is_purged = since is None or not history or state.jobs[job].create_index > since
        fate = "purged" if is_purged else _fate(history[0])
        return Status(job, _overtaken(f"Job {quoted(split_job_key(job)[1])}", fate))
    index, deployment = since or version.create_index, state.deployment_of(version)
    if past_failure and deployment and deployment.status == "failed":
        deployment = deployment if deployment.modify_index >= index else None
    progress = Progress(state, version, deployment)
    asked = [each for each in state.evaluations_of_job[job] if each.create_index <= index]
    if any(each.status == "pending" and not each.wait_until_ns for each in asked):
        verdict = Verdict("deploying", None, f"{progress.subject} is being scheduled.")
    else:
        verdict = _judge(state, progress, history[0])
    since_ns = max([version.create_ns, *(each.create_ns for each in asked)])
    cause = rollback_cause(state, version)
    if cause and since is None:
        verdict = _rolled_back(progress, verdict, cause)
    return Status(job, verdict, progress, since_ns, cause.job_version if cause else None)


def rollback_cause(state: Tables, version: JobVersion) -> Deployment | None:
    """The deployment whose failure made this version."""
    if not version.automatic or version.spec.stop:
        return None
    earlier = (d for d in state.deployments_of_job[version.job] if d.job_version < version.number)
    failed = (each for each in earlier if each.status == "failed")
    return max(failed, key=lambda each: each.create_index, default=None)


def awaited_action(deployment: Deployment) -> Literal["", "promote", "resume"]:
    """What an operator must do for it to go any further."""
    if deployment.status == "paused":
        return "resume"
    trying = [each for each in deployment.groups.values() if each.unpromoted]
    if deployment.status != "running" or all(each.auto_promote for each in trying):
        return ""
    return "promote" if all(map(canaries_ready, trying)) else ""


def _judge(state: Tables, progress: Progress, current: JobVersion) -> Verdict:
    name, spec, registration = progress.subject, progress.spec, state.jobs[current.job]
    if registration.error:
        return Verdict("failed", "failed", f"{name} could not be scheduled: {registration.error}")
    if spec.stop:
        return Verdict("stopped", "succeeded", f"{name} is stopped in this version.")
    if verdict := _by_deployment(progress, current):
        return verdict
    if spec.is_parent:
        when = "when it is dispatched" if spec.awaits_dispatch else "by its schedule"
        return Verdict("scheduled", "succeeded", f"{name} runs {when}.")
    if others := [each for each in progress.awaits if each != spec.id]:
        sentence = f"{name} waits for {', '.join(map(quoted, others))}, which it depends on."
        return Verdict("waiting", "unplaced", sentence, "dependency")
    is_dead = registration.status == "dead" and not progress.is_active
    if not progress.is_deploying and (verdict := _by_allocations(progress, is_dead)):
        return verdict
    return (not progress.is_moving and _stalled(progress)) or _under_way(progress)


def _by_deployment(progress: Progress, current: JobVersion) -> Verdict | None:
    name, deployment = progress.subject, progress.deployment
    if deployment and deployment.status == "failed":
        sentence = f"{name} did not deploy: {deployment.description}"
        return Verdict("failed", "failed", sentence, "tasks")
    if current.create_index != progress.version.create_index:
        if deployment and deployment.status == "successful":
            sentence = f"{name} was deployed, and has since been {_fate(current)}."
            return Verdict("superseded", "succeeded", sentence)
        return _overtaken(name, _fate(current))
    if deployment and deployment.status == "cancelled":
        return Verdict("failed", "failed", f"{name} did not deploy: {deployment.description}")
    if deployment and (action := awaited_action(deployment)):
        ready = "has healthy canaries, and " if action == "promote" else ""
        command = suggested(f"deployment {action}", progress.spec.namespace, deployment.id[:8])
        return Verdict("held", "held", f"{name} {ready}waits for `{command}`.")
    return None


def _fate(current: JobVersion) -> str:
    return "stopped" if current.spec.stop else f"superseded by version {current.number}"


def _overtaken(name: str, fate: str) -> Verdict:
    return Verdict("superseded", "failed", f"{name} was {fate} before this version was up.")


def _by_allocations(progress: Progress, is_dead: bool) -> Verdict | None:
    name, groups = progress.subject, progress.groups
    noun = terms_of(progress.spec.meta).allocation
    total = counted(sum(group.wanted for group in groups), noun)
    # Until a batch job is dead, its failed allocations may yet be tried again.
    if (failed := progress.statuses["failed"]) and (is_dead or not progress.is_batch):
        state: State = "degraded" if progress.statuses["running"] else "failed"
        return Verdict(state, "failed", f"{name} failed in {failed} of {total}.", "tasks")
    if progress.is_blocked:  # An older version may fill the slots meanwhile.
        return None
    if all(group.done >= group.wanted for group in groups):
        if all(group.goal == "complete" for group in groups):
            return Verdict("complete", "succeeded", f"{name} is complete, with {total}.")
        sentence = f"{name} is running, with {total}."
        if not (unhealthy := sum(group.unhealthy for group in groups)):
            return Verdict("healthy" if progress.newest else "stopped", "succeeded", sentence)
        if progress.service:  # It has one task, so only its health check can be the cause.
            sentence = f"{name} is unhealthy in {unhealthy} of {total}."
            return Verdict("degraded", "failed", sentence, "health")
        return Verdict("degraded", "succeeded", f"{sentence} A check or task fails in {unhealthy}.")
    if progress.is_batch and is_dead:
        # Its allocations were lost, or they are no longer kept and the job remembers the end.
        if any(each.observed.status == "lost" for each in progress.allocations):
            return Verdict("failed", "failed", f"{name} ended with {noun}s lost with their node.")
        return Verdict("complete", "succeeded", f"{name} has nothing left to run.")
    return None


def _stalled(progress: Progress) -> Verdict | None:
    name = progress.subject
    if progress.is_blocked:
        sentence = f"{name} cannot be placed now, and starts when it can."
        return Verdict("waiting", "unplaced", sentence)
    if silent := progress.statuses["unknown"]:
        some = counted(silent, terms_of(progress.spec.meta).allocation)
        sentence = f"{name} waits for word of {some} from a silent node."
        return Verdict("degraded", "unplaced", sentence)
    if progress.awaits and progress.is_batch and progress.statuses["failed"]:
        sentence = f"{name} has a group that waits for another, and an allocation has failed."
        return Verdict("waiting", "unplaced", sentence, "tasks")
    return None


def _under_way(progress: Progress) -> Verdict:
    name = progress.subject
    if progress.is_blocked:
        return Verdict("waiting", None, f"{name} has work that waits for a place.")
    if progress.is_ailing:
        noun = terms_of(progress.spec.meta).allocation
        return Verdict("degraded", None, f"{name} has {noun}s that fail or are out of reach.")
    if progress.is_batch and progress.statuses["running"]:
        return Verdict("running", None, f"{name} is running, and is not complete yet.")
    return Verdict("deploying", None, f"{name} is being deployed.")


def _rolled_back(progress: Progress, verdict: Verdict, cause: Deployment) -> Verdict:
    was = "is being" if progress.is_deploying else "was"
    sentence = f"{progress.subject} {was} rolled back from version {cause.job_version}"
    sentence += f": {cause.description}."
    if verdict.state not in TROUBLES:
        return Verdict("rolled back", "failed", sentence)
    return verdict._replace(outcome="failed", sentence=f"{sentence} {verdict.sentence}")


def stack_statuses(state: Tables, jobs: Iterable[str], since: int | None = None) -> list[Status]:
    """The statuses of a stack's jobs, each in the light of the others.

    One that is meant to complete is waited for until it has, even if nothing waits for it this
    time. One that is never restarted and serves nobody is likely to be meant to complete too, as a
    backup is. But it may be a worker that never ends, so it is only marked as unfinished.
    """
    statuses = {split_job_key(job)[1]: job_status(state, job, since) for job in jobs}
    known = {job_id: each.progress for job_id, each in statuses.items() if each.progress}
    needs = [need for each in known.values() for g in each.spec.groups for need in g.depends_on]
    needed = {each.job for each in needs if each.condition == "healthy"}
    to_complete = {each.job for each in needs if each.condition == "completed"}
    awaited = to_complete.union(*(each.awaits for each in known.values()))
    for job_id in _dependencies_first(known):
        status, progress = statuses[job_id], known[job_id]
        verdict, name = status.verdict, progress.subject
        if verdict.blames == "dependency":
            verdict = _given_up(progress, statuses) or verdict._replace(outcome=None)
        elif verdict.outcome not in (None, "succeeded"):
            continue
        elif job_id in awaited and _keeps_crashing(progress, status.since_ns):
            verdict = Verdict("failed", "failed", f"{name} keeps failing.", "tasks")
        elif verdict.outcome and job_id in to_complete and progress.is_active:
            verdict = Verdict("running", None, f"{name} is running, and is not complete yet.")
        elif verdict.outcome and job_id not in needed and _runs_once(progress):
            sentence = f"{name} still runs, and is not restarted if it fails."
            verdict = verdict._replace(sentence=sentence, is_unfinished=True)
        statuses[job_id] = status._replace(verdict=verdict)
    return list(statuses.values())


def stack_verdict(name: str, statuses: Iterable[Status], record: Stack | None = None) -> Verdict:
    """Its sentence only names services, so it can quote no job's secret."""
    if record and record.state == "removing":
        return Verdict("removing", None, f"Stack {quoted(name)} is being removed.")
    verdicts = {
        (each.progress and each.progress.service) or split_job_key(each.job)[1]: each.verdict
        for each in statuses
    }
    if not verdicts:
        return Verdict("removed", "succeeded", f"Stack {quoted(name)} has no services.")
    state = min((each.state for each in verdicts.values()), key=STATES.index)
    outcome = min((each.outcome for each in verdicts.values()), key=_OUTCOMES.index)
    services = counted(len(verdicts), "service")
    if state not in (*TROUBLES, "deploying"):
        return Verdict(state, outcome, f"Stack {quoted(name)} is {state}, with {services}.")
    worst = sorted(service for service, each in verdicts.items() if each.state == state)
    verb = {"failed": "has", "rolled back": "was"}.get(state, "is")
    sentence = f"Stack {quoted(name)} {verb} {state} in {len(worst)} of {services}"
    return Verdict(state, outcome, f"{sentence}: {', '.join(worst)}.")


def _dependencies_first(jobs: Mapping[str, Progress]) -> list[str]:
    graph = {job_id: set(each.awaits) - {job_id} for job_id, each in jobs.items()}
    with contextlib.suppress(CycleError):  # Those in a circle wait, whatever their order.
        return [each for each in TopologicalSorter(graph).static_order() if each in jobs]
    return list(jobs)


def _given_up(progress: Progress, statuses: Mapping[str, Status]) -> Verdict | None:
    for job_id in (each for each in progress.awaits if each != progress.spec.id):
        other = statuses.get(job_id)
        outcome: Outcome = "failed"
        if other is None or other.progress is None:
            fate = "is no part of this deploy"
        elif other.verdict.outcome == "failed":
            fate = "cannot start either" if other.verdict.blames == "dependency" else "has failed"
        elif other.verdict.outcome in ("unplaced", "held"):
            outcome, fate = other.verdict.outcome, "is waiting itself"
        elif other.verdict.outcome is None or other.progress.is_active:
            continue
        else:
            fate = "has ended without meeting the condition"
        name = (other and other.progress and other.progress.service) or job_id
        sentence = f"{progress.subject} depends on {quoted(name)}, which {fate}."
        return Verdict("waiting", outcome, sentence, "dependency")
    return None


def _runs_once(progress: Progress) -> bool:
    group = progress.spec.groups[0]
    publishes = any(each.reserved_ports or each.dynamic_ports for each in group.networks)
    once = group.may_finish and group.restart.attempts == 0
    return once and not publishes and progress.is_active


def _keeps_crashing(progress: Progress, since_ns: int) -> bool:
    """Only after its deployment, which judges it until then."""
    return not progress.is_deploying and any(
        sum(e.type == "Restarting" and e.at_ns >= since_ns for e in task.events) >= MOST_RESTARTS
        for each in progress.newest
        if each.observed.status in ACTIVE
        for task in (each.observed.tasks or {}).values()
    )
