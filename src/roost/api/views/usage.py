"""What a node and its tasks are using."""

from collections.abc import Sequence

from roost.api.views import Json
from roost.model.messages import HostUsage, TaskUsage
from roost.model.node import Fingerprint


def allocation_usage_view(tasks: Sequence[TaskUsage], now_ns: int) -> Json:
    each = {task.task: {"ResourceUsage": _usage([task]), "Timestamp": now_ns} for task in tasks}
    return {"ResourceUsage": _usage(tasks), "Tasks": each, "Timestamp": now_ns}


def host_usage_view(host: HostUsage, node: Fingerprint, now_ns: int) -> Json:
    disk_used = host.disk_total_bytes - host.disk_available_bytes
    disk = {
        # Nomad's clients find the data folder's disk by this attribute.
        "Device": node.attributes.get("unique.storage.volume", ""),
        "Size": host.disk_total_bytes,
        "Used": disk_used,
        "Available": host.disk_available_bytes,
        "UsedPercent": 100 * disk_used / max(host.disk_total_bytes, 1),
    }
    return {
        "Uptime": host.uptime_s,
        "CPUTicksConsumed": host.cpu_used_mhz,
        "Memory": {
            "Total": host.memory_total_bytes,
            "Available": host.memory_available_bytes,
            "Free": host.memory_available_bytes,
            "Used": host.memory_total_bytes - host.memory_available_bytes,
        },
        "AllocDirStats": disk,
        "DiskStats": [disk],
        "Timestamp": now_ns,
    }


def _usage(tasks: Sequence[TaskUsage]) -> Json:
    return {
        "CpuStats": {
            "Percent": sum(each.cpu_percent for each in tasks),
            "TotalTicks": sum(each.cpu_used_mhz for each in tasks),
            "Measured": ["Percent"],
        },
        "MemoryStats": {"RSS": sum(each.rss_bytes for each in tasks), "Measured": ["RSS"]},
    }
