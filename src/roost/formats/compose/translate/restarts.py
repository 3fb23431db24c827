"""What happens when a service's container ends, or is unhealthy.

To restart for ever is to restart in place for a while, and then to fail and be rescheduled. The
failure is what tells a deployment that a version keeps crashing.
"""

from typing import NamedTuple

from roost.formats.compose.translate.part import Part
from roost.formats.compose.translate.placement import is_global, is_one_shot
from roost.model.job import ReschedulePolicy, RestartPolicy
from roost.model.record import HOUR, MINUTE, SECOND

_CONDITIONS = {"no": "none", "always": "any", "unless-stopped": "any", "on-failure": "on-failure"}
_SWARM_DELAY_NS = 5 * SECOND
_COMPOSE_DELAY_NS = SECOND
_PATIENCE_NS = 30 * SECOND
_NO_WINDOW_NS = 365 * 24 * HOUR
_ONE_SHOT_ATTEMPTS = 3
_NEVER = ReschedulePolicy(unlimited=False)
_ALWAYS = ReschedulePolicy(delay_ns=5 * SECOND, max_delay_ns=MINUTE)


class Restarts(NamedTuple):
    restart: RestartPolicy
    reschedule: ReschedulePolicy | None
    may_finish: bool


class _Wish(NamedTuple):
    condition: str
    delay_ns: int
    attempts: int = 0  # 0 for no limit.
    window_ns: int = 0


def restarts(service: Part) -> Restarts:
    wish = _wish(service)
    attempts = wish.attempts or (_ONE_SHOT_ATTEMPTS if is_one_shot(service) else 0)
    if wish.condition == "none":
        restart, reschedule = RestartPolicy(attempts=0), _NEVER
    elif attempts:
        interval_ns = max(wish.window_ns or _NO_WINDOW_NS, _room_for(attempts, wish.delay_ns))
        restart = RestartPolicy(attempts=attempts, interval_ns=interval_ns, delay_ns=wish.delay_ns)
        reschedule = _NEVER
    else:
        restart, reschedule = _for_ever(service, wish.delay_ns), _ALWAYS
    may_finish = wish.condition != "any" or _is_awaited_to_complete(service)
    return Restarts(
        restart, None if is_global(service) else reschedule, may_finish and not is_one_shot(service)
    )


def on_unhealthy(service: Part) -> str:
    """Compose only reports an unhealthy container, and Swarm restarts it.

    A one-shot often has the image of a server, and so a check that it will never pass. That must
    not roll it back either.
    """
    runs_once = _wish(service).condition == "none"
    is_task = is_one_shot(service) or _is_awaited_to_complete(service)
    if is_task or (runs_once and not service["ports"]):
        return "ignore" if _rolls_back(service) else "report"
    return "restart" if service["deploy"].is_set and not runs_once else "report"


def _wish(service: Part) -> _Wish:
    policy, restart = service["deploy"]["restart_policy"], service["restart"]
    if policy:
        if restart:
            restart.ignored("deploy.restart_policy takes its place")
        return _Wish(
            policy["condition"].one_of("any", "on-failure", "none"),
            policy["delay"].duration_ns(_SWARM_DELAY_NS),
            policy["max_attempts"].count(),
            policy["window"].duration_ns(),
        )
    if not restart.is_set and service["deploy"].is_set:
        return _Wish("any", _SWARM_DELAY_NS)
    name, _, attempts = (restart.text or "on-failure").partition(":")
    if name not in _CONDITIONS or not (attempts or "0").isdecimal() or len(attempts) > 9:
        restart.wrong("it must be no, always, unless-stopped, on-failure or on-failure:ATTEMPTS")
        return _Wish("none", 0)
    return _Wish(_CONDITIONS[name], _COMPOSE_DELAY_NS, int(attempts or 0))


def _for_ever(service: Part, delay_ns: int) -> RestartPolicy:
    if delay_ns > _PATIENCE_NS:  # The interval is over before its attempts are.
        return RestartPolicy(attempts=2, interval_ns=2 * delay_ns, delay_ns=delay_ns, mode="delay")
    in_place = is_global(service)  # Nothing would reschedule it.
    attempts = 1 if _rolls_back(service) and not in_place else _PATIENCE_NS // max(delay_ns, SECOND)
    return RestartPolicy(
        attempts=attempts,
        interval_ns=max(_room_for(attempts, delay_ns), MINUTE),
        delay_ns=delay_ns,
        mode="delay" if in_place else "fail",
    )


def _rolls_back(service: Part) -> bool:
    return service["deploy"]["update_config"]["failure_action"].text == "rollback"


def _room_for(attempts: int, delay_ns: int) -> int:
    return max(2 * attempts * delay_ns, 5 * SECOND)


def _is_awaited_to_complete(service: Part) -> bool:
    return service.name in service.report.of_all_services(_awaited_to_complete)


def _awaited_to_complete(services: Part) -> set[str]:
    awaited = (each for service in services for each in service["depends_on"])
    return {e.name for e in awaited if e["condition"].text == "service_completed_successfully"}
