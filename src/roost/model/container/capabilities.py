"""The parts that Linux divides root's power into."""

from collections.abc import Collection
from typing import Any

from roost.model.container.fields import text, wrong
from roost.model.problem import did_you_mean

CAPABILITIES = (
    *("chown", "dac_override", "dac_read_search", "fowner", "fsetid", "kill", "setgid", "setuid"),
    *("setpcap", "linux_immutable", "net_bind_service", "net_broadcast", "net_admin", "net_raw"),
    *("ipc_lock", "ipc_owner", "sys_module", "sys_rawio", "sys_chroot", "sys_ptrace", "sys_pacct"),
    *("sys_admin", "sys_boot", "sys_nice", "sys_resource", "sys_time", "sys_tty_config", "mknod"),
    *("lease", "audit_write", "audit_control", "setfcap", "mac_override", "mac_admin", "syslog"),
    *("wake_alarm", "block_suspend", "audit_read", "perfmon", "bpf", "checkpoint_restore"),
)
"""In the order of the kernel's numbers for them."""

EXEC_CAPABILITIES = (
    *("audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod"),
    *("net_bind_service", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot"),
)
IMAGE_CAPABILITIES = frozenset({*EXEC_CAPABILITIES, "net_raw"})
"""What Docker gives a container, and so what images are written for."""


def capability(value: Any) -> str:
    """One of CAPABILITIES, or "all"."""
    name = text(value).lower().removeprefix("cap_")
    if name != "all" and name not in CAPABILITIES:
        raise wrong(value, f"there is no such capability{did_you_mean(name, CAPABILITIES)}")
    return name


def held_capabilities(added: Collection[str], dropped: Collection[str]) -> frozenset[str]:
    """What is both dropped and added by name is kept."""
    if "all" in dropped:
        return frozenset(added) - {"all"}
    base = frozenset(CAPABILITIES) if "all" in added else IMAGE_CAPABILITIES
    return (base.difference(dropped).union(added)) - {"all"}
