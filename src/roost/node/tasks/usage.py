"""What the machine and its tasks use. Nothing is sampled until someone asks; these calls block."""

import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from roost.model.messages import HostUsage, Process, Processes, TaskUsage
from roost.node.drivers.cgroups import Cgroups, Counters
from roost.node.fingerprint import core_frequency_mhz

_SAMPLE_S = 0.2


def host_usage(data_dir: Path, cpu_mhz: int) -> HostUsage:
    memory, disk = psutil.virtual_memory(), shutil.disk_usage(data_dir)
    return HostUsage(
        uptime_s=int(time.clock_gettime(time.CLOCK_BOOTTIME)),
        cpu_used_mhz=psutil.cpu_percent(_SAMPLE_S) / 100 * cpu_mhz,
        memory_total_bytes=memory.total,
        memory_available_bytes=memory.available,
        disk_total_bytes=disk.total,
        disk_available_bytes=disk.free,
    )


def task_usage(pids: Mapping[str, int]) -> list[TaskUsage]:
    """Of each task's main process, given by the task's name, with its container or descendants."""
    meters = {task: _meter(pid) for task, pid in pids.items()}
    time.sleep(_SAMPLE_S)
    core_mhz = core_frequency_mhz()
    usages = []
    for task, meter in meters.items():
        percent, rss_bytes = meter()
        used_mhz = percent / 100 * core_mhz
        usages.append(
            TaskUsage(task=task, cpu_percent=percent, cpu_used_mhz=used_mhz, rss_bytes=rss_bytes)
        )
    return usages


def _meter(pid: int) -> Callable[[], tuple[float, int]]:
    """Calling it gives the percentage of a core that was used since now, and the memory in use."""
    cgroups = Cgroups()
    with suppress(OSError):
        if path := cgroups.container_of(Path(f"/proc/{pid}/cgroup").read_text()):
            first = cgroups.counters(path)
            return partial(_measure_cgroup, cgroups, path, first, time.monotonic_ns())
    family = _family(pid)
    _measure_family(family)  # psutil counts CPU time from one call to the next.
    return partial(_measure_family, family)


def _measure_cgroup(
    cgroups: Cgroups, path: str, first: Counters, first_ns: int
) -> tuple[float, int]:
    try:
        last = cgroups.counters(path)
    except OSError:
        return 0.0, 0
    return 100 * (last.cpu_ns - first.cpu_ns) / (time.monotonic_ns() - first_ns), last.rss_bytes


def _family(pid: int) -> list[psutil.Process]:
    try:
        main = psutil.Process(pid)
        return [main, *main.children(recursive=True)]
    except psutil.Error:
        return []


def _measure_family(family: list[psutil.Process]) -> tuple[float, int]:
    percent, rss_bytes = 0.0, 0
    for process in family:
        with suppress(psutil.Error):
            percent += process.cpu_percent()
            rss_bytes += process.memory_info().rss
    return percent, rss_bytes


def processes(pids: Mapping[str, int]) -> Processes:
    """Each task's main process and its descendants."""
    families = {task: _family(pid) for task, pid in pids.items()}
    for family in families.values():
        _measure_family(family)
    time.sleep(_SAMPLE_S)
    found = []
    for task, process in ((task, each) for task, family in families.items() for each in family):
        with suppress(psutil.Error):
            command = " ".join(process.cmdline()).encode(errors="replace").decode()[:1000]
            found.append(Process(task, process.pid, *_measure_family([process]), command))
    return Processes(tuple(found))
