"""Rules for restarts, rescheduling, updates, drains and disconnection."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.placement import DISTINCT
from roost.model.cycles import cycles
from roost.model.duration import format_duration
from roost.model.job import (
    Dependency,
    Disconnect,
    MigrateStrategy,
    ReschedulePolicy,
    RestartPolicy,
    UpdateStrategy,
)
from roost.model.limits import MAX_PROBLEMS
from roost.model.problem import did_you_mean, quoted
from roost.model.record import SECOND

_DELAY_FUNCTIONS = ("constant", "exponential", "fibonacci")
_SHORTEST_DELAY_NS = 5 * SECOND

# After this many, a growing delay has reached any `max_delay` that 64 bits can hold.
_GROWING_DELAYS = 100


def check_restart(policy: RestartPolicy, site: Site) -> None:
    if site.in_task and policy == site.group.restart:
        return  # The group's check has said it all.
    site.one_of("mode", "fail", "delay")
    site.not_negative("attempts", "delay_ns")
    if site.in_task:  # Nomad holds only a group's policy to the rules below.
        site.not_negative("interval_ns")
        return
    site.at_least("interval_ns", 5 * SECOND)
    if policy.attempts == 0 and policy.mode == "delay":
        site.wrong("mode", 'with no attempts it must be "fail"')
    if policy.attempts * policy.delay_ns > policy.interval_ns > 0:
        attempts = f"{policy.attempts} attempts with {site.named('delay_ns')} between them"
        site.wrong("interval_ns", f"that is too short for {attempts}")


def check_reschedule(policy: ReschedulePolicy, site: Site) -> None:
    site.not_negative("attempts")
    if policy.attempts <= 0 and not policy.unlimited:
        return
    if policy.attempts > 0 and policy.unlimited:
        site.wrong("attempts", "a number of attempts needs unlimited = false")
    site.at_least("delay_ns", _SHORTEST_DELAY_NS)
    site.one_of("delay_function", *_DELAY_FUNCTIONS)
    if policy.delay_function != "constant" and policy.max_delay_ns < policy.delay_ns:
        site.wrong("max_delay_ns", f"it must be at least {site.named('delay_ns')}")
    if policy.unlimited:
        return
    if policy.interval_ns < 15 * SECOND:
        site.at_least("interval_ns", 15 * SECOND)
    else:
        _check_attempts_fit(policy, site)


def _check_attempts_fit(policy: ReschedulePolicy, site: Site) -> None:
    delays = list(islice(_delays_ns(policy), min(policy.attempts, _GROWING_DELAYS)))
    needed_ns = sum(delays) + (policy.attempts - len(delays)) * delays[-1]
    if needed_ns > policy.interval_ns:
        # Nomad lets some growing delays overrun the interval, so those jobs must still run.
        hopeless = policy.delay_function == "constant" or delays[-1] > policy.interval_ns
        report = site.error if hopeless else site.warn
        attempts = f"{policy.attempts} attempts, whose delays take {format_duration(needed_ns)}"
        report("interval_ns", f"is {site.shown('interval_ns')}; that is too short for {attempts}")


def _delays_ns(policy: ReschedulePolicy) -> Iterator[int]:
    previous, delay = 0, policy.delay_ns
    while True:
        yield delay
        if policy.delay_function != "constant":
            growth = previous if policy.delay_function == "fibonacci" else delay
            previous, delay = delay, min(delay + growth, policy.max_delay_ns)


def check_update(update: UpdateStrategy, site: Site) -> None:
    site.one_of("health_check", "checks", "task_states", "manual")
    site.not_negative("max_parallel", "canary", "min_healthy_time_ns", "progress_deadline_ns")
    site.positive("stagger_ns", "healthy_deadline_ns")
    site.less_than("min_healthy_time_ns", "healthy_deadline_ns")
    if update.progress_deadline_ns > 0:
        site.less_than("healthy_deadline_ns", "progress_deadline_ns")
    if update.auto_promote and update.canary == 0:
        site.error("auto_promote", "needs a canary to promote")
    if site.job.type == "system" and update.canary > 100:
        site.wrong("canary", "in a system job it is a percentage of nodes, so at most 100")
    for field in ("canary", "auto_revert"):
        if update.max_parallel == 0 and getattr(update, field):
            site.warn(field, "has no effect: with max_parallel = 0 there is no deployment")
    site.one_of("order", "stop-first", "start-first")
    if update.order == "start-first":
        _check_overlap(site)


def _check_overlap(site: Site) -> None:
    job, group = site.job, site.group
    if obstacle := group.why_no_overlap(job.on_every_node):
        site.warn("order", f"has no effect, and the old allocation stops first: {obstacle}")
        return
    rules = [each for each in (*job.constraints, *group.constraints) if each.operator in DISTINCT]
    port = group.exclusive_port
    if not job.on_every_node and (rules or port):
        cause = rules[0].operator if rules or not port else f"static port {port.value}"
        site.warn(
            "order",
            f'is "start-first", so with {cause} an update needs a place to spare for each new '
            "allocation; without one it waits until its progress deadline",
        )


def check_dependency(_: Dependency, site: Site) -> None:
    site.required("job")
    site.one_of("condition", "started", "healthy", "completed")


def check_own_dependencies(job: Site) -> None:
    """Those of a job's groups on each other name groups that exist, and make no circle."""
    own = [
        (site.block.group, site)
        for group in job.within("groups")
        for site in group.within("depends_on")
        if isinstance(site.block, Dependency) and site.block.job == job.job.id
    ]
    if not own:
        return
    names = dict.fromkeys(each.name for each in job.job.groups)
    awaits = defaultdict[str, list[str]](list, {"": list(names)})  # No name means every group.
    for awaited, site in own:
        awaits[site.group.name].append(awaited)
    found = cycles(names, lambda name: awaits[name])
    circular = {edge for each in islice(found, MAX_PROBLEMS) for edge in pairwise([*each, each[0]])}
    for awaited, site in own:
        if awaited and awaited not in names:
            site.wrong("group", f"this job has no such group{did_you_mean(awaited, names)}")
        elif (site.group.name, awaited) in circular:
            site.refuse(f"has group {quoted(site.group.name)} wait for itself")


def check_migrate(migrate: MigrateStrategy, site: Site) -> None:
    site.one_of("health_check", "checks", "task_states")
    site.not_negative("max_parallel", "min_healthy_time_ns", "healthy_deadline_ns")
    if migrate.min_healthy_time_ns > migrate.healthy_deadline_ns >= 0:
        site.less_than("min_healthy_time_ns", "healthy_deadline_ns")
    if migrate.max_parallel == 0:
        site.warn(
            "max_parallel", "is 0, so a drain moves no healthy allocation before its deadline"
        )


def check_disconnect(disconnect: Disconnect, site: Site) -> None:
    site.not_negative("lost_after_ns", "stop_on_client_after_ns")
    site.one_of(
        "reconcile", "", "best_score", "keep_original", "keep_replacement", "longest_running"
    )
    if disconnect.replace and any(each.is_sticky for each in site.group.volumes.values()):
        site.warn("replace", "has no effect: a slot with a sticky volume waits for its node")
    if disconnect.stop_on_client_after_ns:
        if disconnect.lost_after_ns:
            site.error("stop_on_client_after_ns", "cannot be used with lost_after")
        if site.job.type not in ("service", "batch"):
            site.error("stop_on_client_after_ns", "is for service and batch jobs only")
