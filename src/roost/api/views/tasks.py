"""What a node reports: its tasks' states, events, checks and files, and what is being used."""

import stat
from collections.abc import Sequence

from roost.api.views import Json
from roost.api.views.fields import timestamp
from roost.model.allocation import Allocation
from roost.model.messages import CheckResult, FileInfo, HostUsage, TaskUsage
from roost.model.node import Fingerprint
from roost.model.record import SECOND
from roost.model.registration import slot_name
from roost.model.task_state import TaskEvent, TaskState


def task_state_view(task: TaskState) -> Json:
    return {
        "State": task.state,
        "Failed": task.failed,
        "Restarts": task.restarts,
        "StartedAt": timestamp(task.started_ns),
        "FinishedAt": timestamp(task.finished_ns),
        "LastRestart": timestamp(task.last_restart_ns),
        "Events": [_event_view(each) for each in task.events],
    }


def _event_view(event: TaskEvent) -> Json:
    exit_details = {
        "exit_code": str(event.exit_code),
        "signal": str(event.signal),
        "oom_killed": "true" if event.oom_killed else "false",
    }
    return {
        "Type": event.type,
        "Time": event.at_ns,
        "Message": event.message,
        "DisplayMessage": event.message,
        "ExitCode": event.exit_code,
        "Signal": event.signal,
        "FailsTask": event.fails_task,
        "Details": exit_details if event.type == "Terminated" else {},
    }


def check_view(allocation: Allocation, result: CheckResult) -> Json:
    return {
        "ID": result.id,
        "Check": result.check,
        "Service": result.service,
        "Group": slot_name(allocation.job, allocation.group, allocation.slot),
        "Task": result.task,
        "Mode": "healthiness" if result.gates_health else "readiness",
        "Status": result.status,
        "StatusCode": result.status_code,
        "Output": result.output,
        "Timestamp": result.at_ns // SECOND,
    }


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


def file_view(file: FileInfo) -> Json:
    return {
        "Name": file.name,
        "IsDir": stat.S_ISDIR(file.mode),
        "Size": file.size_bytes,
        "FileMode": _mode_text(file.mode),
        "ModTime": timestamp(file.modified_ns),
    }


def _mode_text(mode: int) -> str:
    """As Go writes it: a letter for each special trait, and then the nine permissions."""
    traits = {
        "d": stat.S_ISDIR(mode),
        "L": stat.S_ISLNK(mode),
        "D": stat.S_ISBLK(mode) or stat.S_ISCHR(mode),
        "p": stat.S_ISFIFO(mode),
        "S": stat.S_ISSOCK(mode),
        "u": mode & stat.S_ISUID,
        "g": mode & stat.S_ISGID,
        "c": stat.S_ISCHR(mode),
        "t": mode & stat.S_ISVTX,
    }
    letters = "".join(letter for letter, has in traits.items() if has)
    return (letters or "-") + stat.filemode(mode & 0o777)[1:]
