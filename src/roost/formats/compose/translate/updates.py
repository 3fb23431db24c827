"""How a service's new version is rolled out, and rolled back."""

from roost.formats.compose.translate.part import Part
from roost.formats.compose.translate.placement import is_one_shot
from roost.model.job import UpdateStrategy
from roost.model.limits import MAX_JOB_COUNT
from roost.model.record import MINUTE, SECOND

_MONITOR_NS = 5 * SECOND
_TIME_TO_START_NS = 10 * MINUTE  # With the pull of a large image.


def strategies(service: Part) -> tuple[UpdateStrategy | None, UpdateStrategy | None]:
    """For an update, and for a rollback if that has its own."""
    update, rollback = service["deploy"]["update_config"], service["deploy"]["rollback_config"]
    if is_one_shot(service):
        for config in filter(None, (update, rollback)):
            config.ignored("a job's new version runs anew, all at once")
        return None, None
    action = update["failure_action"].one_of("pause", "continue", "rollback")
    forward = _strategy(update, action, service)
    if not rollback:
        return forward, None
    action = rollback["failure_action"].one_of("pause", "continue")
    return forward, _strategy(rollback, action, service)


def _strategy(config: Part, action: str, service: Part) -> UpdateStrategy:
    # Swarm waits and watches at the same time.
    steady_ns = max(config["monitor"].duration_ns(_MONITOR_NS), config["delay"].duration_ns())
    warming_ns = service["healthcheck"]["start_period"].duration_ns()
    deadline_ns = _TIME_TO_START_NS + warming_ns + steady_ns
    progress_ns = 0
    if action == "continue":
        config["failure_action"].warn(
            "a replica that fails is tried again, but the update does not go on past it"
        )
        progress_ns = 2 * deadline_ns + service["stop_grace_period"].duration_ns()
    return UpdateStrategy(
        max_parallel=config["parallelism"].count(1) or MAX_JOB_COUNT,
        min_healthy_time_ns=steady_ns,
        healthy_deadline_ns=deadline_ns,
        progress_deadline_ns=progress_ns,
        auto_revert=action == "rollback",
        order=config["order"].one_of("stop-first", "start-first"),
    )
