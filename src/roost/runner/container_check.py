"""A container's own health check: the image's, with the task's `healthcheck` settings over it.

As in Docker, a setting that is left out or zero is the image's, and else the default. An image's
check is written for its server, so a hook or a batch task has one only if its config asks for it.

A check never ends a container that is there to finish, for that would leave its work half done.
Otherwise a job file's restarts an unhealthy container, and a stack's only where the stack says so.
"""

from collections.abc import Callable
from typing import Any

from roost.model.duration import parse_duration
from roost.model.job import Check, CheckRestart, Task
from roost.model.record import SECOND, Record
from roost.runner.lifecycle import finishes, is_errand, is_sidecar
from roost.runner.records import AllocationRecord

CONTAINER = "container"  # The type of such a check. No job file can name it.
_DEFAULT_INTERVAL_NS = _DEFAULT_TIMEOUT_NS = 30 * SECOND
_DEFAULT_START_INTERVAL_NS = 5 * SECOND
_DEFAULT_RETRIES = 3


class ContainerCheck(Record, frozen=True):
    check: Check  # Its references are escaped as in a driver's config.
    start_period_ns: int
    start_interval_ns: int


def container_check(allocation: AllocationRecord, spec: Task) -> ContainerCheck | None:
    image = allocation.tasks[spec.name].image
    if image is None:
        return None
    own, inherited = _block(spec, "healthcheck"), image.healthcheck
    if _disables(own) or _disables(_block(spec, "healthchecks")):
        return None
    if not own and (is_errand(spec) or (allocation.is_batch and not is_sidecar(spec))):
        return None
    test = own.get("test") or [word.replace("${", "$${") for word in inherited.test]
    if not (argv := _argv(test, image.shell)):
        return None

    def duration_ns(name: str, default_ns: int) -> int:
        given_ns = _number(parse_duration, own.get(name))
        return _first_positive(given_ns, getattr(inherited, f"{name}_ns"), default_ns)

    interval_ns = duration_ns("interval", _DEFAULT_INTERVAL_NS)
    retries = _first_positive(_number(int, own.get("retries")), inherited.retries, _DEFAULT_RETRIES)
    restarts = _may_restart(allocation, spec)
    check = Check(
        name="healthcheck",
        type=CONTAINER,
        command=argv[0],
        args=argv[1:],
        interval_ns=interval_ns,
        timeout_ns=duration_ns("timeout", _DEFAULT_TIMEOUT_NS),
        failures_before_critical=retries,
        check_restart=CheckRestart(limit=retries, grace_ns=0) if restarts else None,
        on_update="ignore" if spec.on_unhealthy == "ignore" else "require_healthy",
    )
    # Docker makes no probe in the first interval, so those that are made here must not count.
    start_period_ns = duration_ns("start_period", interval_ns)
    start_interval_ns = duration_ns("start_interval", min(_DEFAULT_START_INTERVAL_NS, interval_ns))
    return ContainerCheck(check, start_period_ns, start_interval_ns)


def _may_restart(allocation: AllocationRecord, spec: Task) -> bool:
    if spec.on_unhealthy:
        return spec.on_unhealthy == "restart"
    return not (allocation.job.in_stack or finishes(allocation, spec))


def _block(spec: Task, name: str) -> dict[str, Any]:
    """HCL gives a block as a list of one map, and JSON may give the map alone."""
    value = spec.config.get(name)
    blocks = value if isinstance(value, list | tuple) else [value]
    return {key: item for each in blocks if isinstance(each, dict) for key, item in each.items()}


def _disables(block: dict[str, Any]) -> bool:
    return str(block.get("disable")).lower() in ("true", "1")


def _number(parse: Callable[[str], int], value: object) -> int:
    """The driver names a setting that is not valid, when it refuses to start the task."""
    try:
        return parse(str(value))
    except ValueError:
        return 0


def _first_positive(*numbers: int) -> int:
    return next(each for each in numbers if each > 0)


def _argv(test: str | list[str], shell: tuple[str, ...]) -> tuple[str, ...]:
    match ["CMD-SHELL", test] if isinstance(test, str) else test:
        case ["CMD", *words]:
            return tuple(map(str, words))
        case ["CMD-SHELL", *words] if words:
            return (*shell, *map(str, words))
        case _:  # Such as "NONE".
            return ()
