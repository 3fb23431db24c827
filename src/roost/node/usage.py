"""What the machine and its tasks use. Nothing is sampled until someone asks; these calls block."""

import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from roost.model.messages import HostUsage, TaskUsage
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
    """Of each task's main process, given by the task's name, together with its descendants."""
    families = {task: _family(pid) for task, pid in pids.items()}
    for family in families.values():
        _measure(family)  # psutil counts CPU time from one call to the next.
    time.sleep(_SAMPLE_S)
    core_mhz = core_frequency_mhz()
    usages = []
    for task, family in families.items():
        percent, rss_bytes = _measure(family)
        used_mhz = percent / 100 * core_mhz
        usages.append(
            TaskUsage(task=task, cpu_percent=percent, cpu_used_mhz=used_mhz, rss_bytes=rss_bytes)
        )
    return usages


def _family(pid: int) -> list[psutil.Process]:
    try:
        main = psutil.Process(pid)
        return [main, *main.children(recursive=True)]
    except psutil.Error:
        return []


def _measure(family: list[psutil.Process]) -> tuple[float, int]:
    percent, rss_bytes = 0.0, 0
    for process in family:
        with suppress(psutil.Error):
            percent += process.cpu_percent()
            rss_bytes += process.memory_info().rss
    return percent, rss_bytes
