"""A container's own health check: the image's, with the task's `healthcheck` settings over it.

As in Docker, a setting that is left out or zero is the image's, and else the default. An image's
check is written for its server, so a hook or a batch task has one only if its config asks for it.
"""

from typing import Any

from roost.model.duration import parse_duration
from roost.model.job import Check, CheckRestart, Task
from roost.model.record import SECOND, Record
from roost.runner.lifecycle import is_errand, is_sidecar
from roost.runner.records import AllocationRecord

CONTAINER = "container"  # The type of such a check. No job file can name it.
_DEFAULT_NS = {
    "interval": 30 * SECOND,
    "timeout": 30 * SECOND,
    "start_period": 0,
    "start_interval": 5 * SECOND,
}
_DEFAULT_RETRIES = 3


class ContainerCheck(Record, frozen=True):
    check: Check  # Its references are escaped as in a driver's config.
    start_period_ns: int
    start_interval_ns: int


def container_check(allocation: AllocationRecord, spec: Task) -> ContainerCheck | None:
    image = allocation.tasks[spec.name].image
    if image is None:
        return None
    own, inherited = config_block(spec, "healthcheck"), image.healthcheck
    if own.get("disable") or config_block(spec, "healthchecks").get("disable"):
        return None
    if not own and (is_errand(spec) or (allocation.is_batch and not is_sidecar(spec))):
        return None
    test = own.get("test") or [word.replace("${", "$${") for word in inherited.test]
    if not (argv := _argv(test, image.shell)):
        return None

    def duration_ns(name: str) -> int:
        given_ns = parse_duration(str(own.get(name) or 0))
        return given_ns or getattr(inherited, f"{name}_ns") or _DEFAULT_NS[name]

    retries = int(own.get("retries") or inherited.retries or _DEFAULT_RETRIES)
    check = Check(
        name="healthcheck",
        type=CONTAINER,
        command=argv[0],
        args=argv[1:],
        interval_ns=duration_ns("interval"),
        timeout_ns=duration_ns("timeout"),
        failures_before_critical=retries,
        check_restart=CheckRestart(limit=retries, grace_ns=0),
    )
    return ContainerCheck(check, duration_ns("start_period"), duration_ns("start_interval"))


def config_block(spec: Task, name: str) -> dict[str, Any]:
    """HCL gives a block as a list of one map, and JSON may give the map alone."""
    value = spec.config.get(name)
    blocks = value if isinstance(value, list | tuple) else [value]
    return {key: item for each in blocks if isinstance(each, dict) for key, item in each.items()}


def _argv(test: str | list[str], shell: tuple[str, ...]) -> tuple[str, ...]:
    match ["CMD-SHELL", test] if isinstance(test, str) else test:
        case ["CMD", *words]:
            return tuple(map(str, words))
        case ["CMD-SHELL", *words] if words:
            return (*shell, *map(str, words))
        case _:  # Such as "NONE".
            return ()
