"""How much of the machine a container may use, in an OCI runtime's words."""

from typing import Any

from roost.model.container.settings import UNLIMITED, Limits
from roost.model.job import Resources
from roost.node.drivers.cgroups import Cgroups

MAX_PROCESSES = 4096  # Threads count too.

_FEWEST_SHARES, _MOST_SHARES = 2, 2**18
_PERIOD_US, _LEAST_QUOTA_US = 100_000, 1000
_INFINITY = 2**64 - 1


def cgroup_limits(resources: Resources, limits: Limits, cgroups: Cgroups) -> dict[str, Any]:
    """In the terms of cgroup v1, which the runtime translates for v2."""
    cpu: dict[str, Any] = {"shares": min(max(resources.cpu, _FEWEST_SHARES), _MOST_SHARES)}
    if limits.cpus:
        period_us = limits.cpu_period_us or _PERIOD_US
        cpu |= {"period": period_us, "quota": max(round(limits.cpus * period_us), _LEAST_QUOTA_US)}
    if limits.cpuset:
        cpu["cpus"] = limits.cpuset
    return {
        "memory": _memory(resources, limits, cgroups.limits_swap),
        "cpu": cpu,
        "pids": {"limit": limits.processes or MAX_PROCESSES},
    }


def process_limits(limits: Limits) -> dict[str, Any]:
    rlimits = [
        {"type": f"RLIMIT_{name.upper()}", "soft": _unsigned(soft), "hard": _unsigned(hard)}
        for name, (soft, hard) in limits.ulimits.items()
    ]
    score = {"oomScoreAdj": limits.oom_score_adj} if limits.oom_score_adj else {}
    return {"rlimits": rlimits} | score


def _memory(resources: Resources, limits: Limits, limits_swap: bool) -> dict[str, int]:
    reserved_bytes = resources.memory_mb * 2**20
    most_mb = max(limits.memory_mb, resources.memory_max_mb) or resources.memory_max_mb
    if most_mb == UNLIMITED:
        return {"reservation": reserved_bytes}
    limit_bytes = max(most_mb * 2**20, reserved_bytes)
    # "swap" limits the sum of both, so this leaves none.
    no_swap = {"swap": limit_bytes} if limits_swap else {"swappiness": 0}
    reservation = {"reservation": reserved_bytes} if reserved_bytes < limit_bytes else {}
    return {"limit": limit_bytes, **no_swap, **reservation}


def _unsigned(limit: int) -> int:
    return _INFINITY if limit == UNLIMITED else limit
