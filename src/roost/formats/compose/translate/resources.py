"""What a service reserves, what it is limited to, and how much of its output is kept."""

import math
import re

from roost.formats.compose.translate.part import Part
from roost.model.job import EphemeralDisk, Logs, Resources

# A service that reserves nothing takes little, so that a node holds as many as it did under Docker.
_UNRESERVED = Resources(cpu=20, memory_mb=32)
_LEAST_MB = 10
_MHZ_PER_CPU = 1000
_CPU_PERIOD_US = 100_000
_MEGABYTE = 2**20
_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?([kmg]?)i?b?", re.IGNORECASE)
_LOCAL_LOG_DRIVERS = ("", "json-file", "local")


def resources(service: Part) -> Resources:
    asked = service["deploy"]["resources"]
    limit_mb = _megabytes(asked["limits"]["memory"] or service["mem_limit"])
    reserved_mb = _megabytes(asked["reservations"]["memory"] or service["mem_reservation"])
    return Resources(
        cpu=math.ceil(_cpus(asked["reservations"]["cpus"]) * _MHZ_PER_CPU) or _UNRESERVED.cpu,
        memory_mb=reserved_mb or min(_UNRESERVED.memory_mb, limit_mb or _UNRESERVED.memory_mb),
        memory_max_mb=limit_mb or -1,
    )


def limit_settings(service: Part) -> dict[str, float]:
    """The limits that are the driver's to set. 0 stands for none."""
    limits = service["deploy"]["resources"]["limits"]
    pids = limits["pids"] or service["pids_limit"]
    return {
        "cpus": _cpus(limits["cpus"] or service["cpus"]) or _quota(service),
        "pids_limit": 0 if pids.text == "-1" else pids.count(),
    }


def logs(service: Part) -> Logs:
    driver, options = service["logging"]["driver"], service["logging"]["options"]
    if driver.text == "none":
        return Logs(disabled=True)
    if driver.text not in _LOCAL_LOG_DRIVERS:
        driver.warn(
            "is ignored, with its options: output stays on the node, for `roost alloc logs`"
        )
        return Logs()
    for option in options:
        if option.name not in ("max-size", "max-file"):
            option.ignored("only max-size and max-file apply")
    size_mb = math.ceil(size_bytes(options["max-size"]) / _MEGABYTE)
    return Logs(
        max_files=options["max-file"].count(Logs().max_files),
        max_file_size_mb=size_mb or Logs().max_file_size_mb,
    )


def disk(kept: Logs, *, sticky: bool) -> EphemeralDisk:
    """With the usual room beside the logs, however large those are."""
    extra_mb = _logs_mb(kept) - _logs_mb(Logs())
    return EphemeralDisk(size_mb=EphemeralDisk().size_mb + max(extra_mb, 0), sticky=sticky)


def size_bytes(size: Part) -> int:
    """0 stands for no limit."""
    if match := _SIZE.fullmatch(size.text):
        return int(float(match[1]) * 1024 ** " kmg".index(match[2].lower() or " "))
    if size.text not in ("", "-1"):
        size.wrong('a size is a number with k, m or g, such as "10m"')
    return 0


def _logs_mb(kept: Logs) -> int:
    return kept.max_files * kept.max_file_size_mb


def _megabytes(size: Part) -> int:
    megabytes = math.ceil(size_bytes(size) / _MEGABYTE)
    return megabytes and max(megabytes, _LEAST_MB)


def _quota(service: Part) -> float:
    """In processors."""
    quota_us = 0 if service["cpu_quota"].text == "-1" else service["cpu_quota"].count()
    return round(quota_us / (service["cpu_period"].count() or _CPU_PERIOD_US), 3)


def _cpus(cpus: Part) -> float:
    if re.fullmatch(r"[0-9]{0,6}(\.[0-9]+)?", cpus.text):
        return round(float(cpus.text or 0), 3)
    cpus.wrong("it must be a number of processors, such as 0.5")
    return 0
