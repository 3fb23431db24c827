"""Which of root's powers a container has, from `cap_add` and `cap_drop`.

None has more than Nomad's default set. A task that is root starts with all of that set; another
user's may only bind low ports.
"""

from roost.model.problem import quoted
from roost.node.drivers.settings import Settings

ALLOWED = frozenset(
    {
        *("audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod"),
        *("net_bind_service", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot"),
    }
)
_UNPRIVILEGED = frozenset({"net_bind_service"})
# The rest of capabilities(7), which may be dropped although no container has them.
_WITHHELD = frozenset(
    {
        *("audit_control", "audit_read", "block_suspend", "bpf", "checkpoint_restore"),
        *("dac_read_search", "ipc_lock", "ipc_owner", "lease", "linux_immutable", "mac_admin"),
        *("mac_override", "net_admin", "net_broadcast", "net_raw", "perfmon", "sys_admin"),
        *("sys_boot", "sys_module", "sys_nice", "sys_pacct", "sys_ptrace", "sys_rawio"),
        *("sys_resource", "sys_time", "sys_tty_config", "syslog", "wake_alarm"),
    }
)


def capabilities(settings: Settings, uid: int) -> list[str]:
    """In the kernel's spelling. What is both dropped and added is kept."""
    added, dropped = _named(settings, "cap_add"), _named(settings, "cap_drop")
    if refused := sorted(added - ALLOWED):
        allowed = ", ".join(sorted(ALLOWED))
        raise settings.invalid(f'cannot have {quoted(refused[0])} in "cap_add", only {allowed}')
    held = ((ALLOWED if uid == 0 else _UNPRIVILEGED) - dropped) | added
    return [f"CAP_{name.upper()}" for name in sorted(held)]


def _named(settings: Settings, setting: str) -> frozenset[str]:
    names = frozenset(name.lower().removeprefix("cap_") for name in settings.texts(setting))
    if unknown := sorted(names - ALLOWED - _WITHHELD - {"all"}):
        raise settings.invalid(f'has {quoted(unknown[0])} in "{setting}", which is no capability')
    return names - {"all"} | ALLOWED if "all" in names else names
