"""What the `config` of a `docker` or `podman` task says. The names are those of Nomad's drivers."""

import ipaddress
import re
from typing import Any

from roost.model.container.capabilities import capability, held_capabilities
from roost.model.container.fields import (
    Fields,
    choice,
    duration_ns,
    flag,
    matching,
    number,
    size_bytes,
    text,
    wrong,
)
from roost.model.container.mounts import Device, Mount, absolute_path, read_devices, read_mounts
from roost.model.problem import did_you_mean, quoted
from roost.model.record import SECOND, Record

HOST_GATEWAY = "host-gateway"  # In `extra_hosts`, it stands for the node's address.
UNLIMITED = -1

_ULIMITS = (
    *("as", "core", "cpu", "data", "fsize", "locks", "memlock", "msgqueue", "nice", "nofile"),
    *("nproc", "rss", "rtprio", "rttime", "sigpending", "stack"),
)
_IPC_SYSCTL = re.compile(r"kernel\.(msgmax|msgmnb|msgmni|sem|shm\w+)|fs\.mqueue\.\w+")
_NETWORK_SYSCTL = re.compile(r"net(\.[\w-]+)+")
_WORD = matching(r"[!-~]{1,253}", "it must be one word")
_SECURITY_OPTIONS = (
    *("no-new-privileges", "no-new-privileges=true", "no-new-privileges=false"),
    *("seccomp=unconfined", "systempaths=unconfined", "apparmor=unconfined", "label=disable"),
)

HOOKS = ("post_start", "pre_stop")


class Pull(Record, frozen=True, kw_only=True):
    image: str
    platform: str
    force: bool
    timeout_ns: int
    archive: str  # A path from the task's local folder.
    username: str
    password: str
    soft_fail: bool


class Process(Record, frozen=True, kw_only=True):
    entrypoint: tuple[str, ...]
    command: tuple[str, ...]  # With its arguments.
    work_dir: str
    groups: tuple[str, ...]
    init: bool
    interactive: bool
    tty: bool


class Network(Record, frozen=True, kw_only=True):
    mode: str  # "host", "none", or another word for the allocation's namespace.
    hostname: str
    dns_servers: tuple[str, ...]
    dns_searches: tuple[str, ...]
    dns_options: tuple[str, ...]
    extra_hosts: tuple[tuple[str, str], ...]  # A name and its address.


class Powers(Record, frozen=True, kw_only=True):
    privileged: bool
    capabilities: frozenset[str]
    no_new_privileges: bool
    filters_calls: bool
    masks_paths: bool
    host_namespaces: tuple[str, ...]  # Of "pid", "ipc", "uts" and "cgroup".
    read_only_root: bool
    devices: tuple[Device, ...]


class Limits(Record, frozen=True, kw_only=True):
    """Zero leaves one to its default."""

    cpus: float = 0
    cpu_hard_limit: bool = False
    cpu_period_us: int = 0
    cpuset: str = ""
    memory_mb: int = 0
    processes: int = 0
    shm_bytes: int = 0
    oom_score_adj: int = 0
    ulimits: dict[str, tuple[int, int]] = {}  # Soft and hard.
    sysctls: dict[str, str] = {}


class Asked(Record, frozen=True):
    """One more command in a running container. What is empty is as for its main process."""

    argv: tuple[str, ...]
    user: str = ""
    work_dir: str = ""
    env: dict[str, str] = {}


class ContainerSettings(Record, frozen=True, kw_only=True):
    pull: Pull
    process: Process
    network: Network
    powers: Powers
    limits: Limits
    mounts: tuple[Mount, ...]


def read_settings(fields: Fields) -> ContainerSettings:
    """Whatever is wrong is left out, and is in `fields.complaints`."""
    network, powers = _network(fields), _powers(fields)
    if network.hostname and "uts" in powers.host_namespaces:
        fields.refuse('cannot be used with uts_mode = "host"', "hostname")
    fields.block("healthcheck", _check_healthcheck)
    for name in HOOKS:
        read_hooks(fields, name)
    fields.block("healthchecks", lambda each: each.fixed("disable", _strict_flag))
    return ContainerSettings(
        pull=read_pull(fields),
        process=_process(fields),
        network=network,
        powers=powers,
        limits=_limits(fields, network, powers),
        mounts=read_mounts(fields),
    )


def read_hooks(fields: Fields, name: str) -> tuple[Asked, ...]:
    def hook(own: Fields) -> Asked:
        if not (argv := own.each("args", text)):
            own.refuse("is missing", "args")
        env = dict(each.partition("=")[::2] for each in own.each("env", text))
        return Asked(argv, own.one("user", text, ""), own.one("work_dir", text, ""), env)

    return fields.blocks(name, hook)


def read_pull(fields: Fields) -> Pull:
    username, password = fields.block("auth", _login)
    platform = matching(r"\w+(/[\w.]+){0,2}", 'it must be like "linux/arm64"')
    archive = matching(r"(?!/)(?!(.*/)?\.\.(/|$)).+", "it must be a path within the folder local")
    return Pull(
        image=fields.required("image", _image),
        platform=fields.one("platform", platform, ""),
        force=fields.one("force_pull", flag, False),
        timeout_ns=fields.one("image_pull_timeout", duration_ns, 0) or 300 * SECOND,
        archive=fields.one("load", archive, ""),
        username=username,
        password=password,
        soft_fail=fields.one("auth_soft_fail", flag, False),
    )


def _image(value: Any) -> str:
    name = re.sub(r"^(docker|https?)://", "", text(value))
    if name.startswith(("oci-archive:", "docker-archive:")):
        raise wrong(value, 'name the archive in "load", and the image in it here')
    if not re.fullmatch(r"[\w\[][\w.:/@\[\]-]*", name, re.ASCII):
        raise wrong(value, 'it must be a name such as "redis:7"')
    return name


def _login(fields: Fields) -> tuple[str, str]:
    # Neither matters: the login goes to the image's registry, and none asks for an address.
    fields.one("server_address", text, "")
    fields.one("email", text, "")
    return fields.one("username", text, ""), fields.one("password", text, "")


def _process(fields: Fields) -> Process:
    command = fields.one("command", text, "")
    work_dir = fields.one("working_dir", absolute_path, "")
    return Process(
        entrypoint=fields.one("entrypoint", _entrypoint, ()),
        command=(*([command] if command else []), *fields.each("args", text)),
        work_dir=fields.one("work_dir", absolute_path, work_dir),
        groups=fields.each("group_add", _WORD),
        init=fields.one("init", flag, False),
        interactive=fields.one("interactive", flag, False),
        tty=fields.one("tty", flag, False),
    )


def _entrypoint(value: Any) -> tuple[str, ...]:
    """Podman's driver takes a program alone too."""
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def _network(fields: Fields) -> Network:
    mode = fields.one("network_mode", text, "bridge")
    if mode.startswith(("container:", "service:", "ns:")):
        advice = "tasks share a network when they are in one group"
        fields.refuse(f"is {quoted(mode)}; {advice}", "network_mode")
    elif "${" in mode:  # Placement depends on it.
        fields.refuse("cannot hold a reference", "network_mode")
    elif mode not in ("bridge", "default", "host", "none") and not mode.startswith("task:"):
        advice = 'to reach others by name, give the group the network mode "overlay/NAME"'
        fields.warn(f'is {quoted(mode)}, which is taken as "bridge"; {advice}', "network_mode")
    fields.each("ports", text)  # The task's own record reads these two.
    fields.named("port_map", lambda _, to: to)
    hostname = matching(r"[\w.-]{1,64}", 'it must be up to 64 letters, digits, "." and "-"')
    return Network(
        mode=mode,
        hostname=fields.one("hostname", hostname, ""),
        dns_servers=fields.each("dns_servers", _address) + fields.each("dns", _address),
        dns_searches=fields.each("dns_search_domains", _WORD),
        dns_options=fields.each("dns_options", _WORD),
        extra_hosts=fields.each("extra_hosts", _extra_host),
    )


def _address(value: Any) -> str:
    try:
        return str(ipaddress.ip_address(_WORD(value).strip("[]")))
    except ValueError:
        raise wrong(value, "it must be an IP address") from None


def _extra_host(value: Any) -> tuple[str, str]:
    try:
        name, address = re.split("[:=]", text(value), maxsplit=1)
        return _WORD(name), address if address == HOST_GATEWAY else _address(address)
    except ValueError:
        raise wrong(value, "it must be NAME:ADDRESS") from None


def _powers(fields: Fields) -> Powers:
    privileged = fields.one("privileged", flag, False)
    added, dropped = fields.each("cap_add", capability), fields.each("cap_drop", capability)
    options = set(fields.each("security_opt", _security_option))
    modes = {"pid": "pid_mode", "ipc": "ipc_mode", "uts": "uts_mode", "cgroup": "cgroupns"}
    mode = choice("private", "host")
    return Powers(
        privileged=privileged,
        capabilities=held_capabilities(*((["all"], []) if privileged else (added, dropped))),
        no_new_privileges=bool(options & {"no-new-privileges", "no-new-privileges=true"}),
        filters_calls=not privileged and "seccomp=unconfined" not in options,
        masks_paths=not privileged and "systempaths=unconfined" not in options,
        host_namespaces=tuple(k for k, v in modes.items() if fields.one(v, mode, "") == "host"),
        read_only_root=fields.one("readonly_rootfs", flag, False),
        devices=read_devices(fields),
    )


def _security_option(value: Any) -> str:
    option = text(value).replace(":", "=", 1)
    if option not in _SECURITY_OPTIONS:
        raise wrong(value, f"Roost has only {', '.join(_SECURITY_OPTIONS)}")
    return option


def _limits(fields: Fields, network: Network, powers: Powers) -> Limits:
    def sysctl(name: str, value: Any) -> str:
        is_own = (_NETWORK_SYSCTL.fullmatch(name) and network.mode != "host") or (
            _IPC_SYSCTL.fullmatch(name) and "ipc" not in powers.host_namespaces
        )
        if not is_own:
            raise ValueError("would change the whole node, so no container may set it")
        return text(value)

    cpuset = matching(r"\d+(-\d+)?(,\d+(-\d+)?)*", 'it must be like "0-3,8"')
    return Limits(
        cpus=fields.one("cpus", _cpus, 0.0),
        cpu_hard_limit=fields.one("cpu_hard_limit", flag, False),
        cpu_period_us=fields.one("cpu_cfs_period", number(1000, 1_000_000), 0),
        cpuset=fields.one("cpuset_cpus", cpuset, ""),
        memory_mb=fields.one("memory_hard_limit", number(0, 2**40), 0),
        processes=fields.one("pids_limit", number(UNLIMITED, 2**22), 0),
        shm_bytes=fields.one("shm_size", size_bytes, 0),
        oom_score_adj=fields.one("oom_score_adj", number(0, 1000), 0),
        ulimits=fields.named("ulimit", _ulimit),
        sysctls=fields.named("sysctl", sysctl),
    )


def _cpus(value: Any) -> float:
    return float(matching(r"[0-9]{1,5}(\.[0-9]*)?|\.[0-9]+", "it must be like 1.5")(value))


def _ulimit(name: str, value: Any) -> tuple[int, int]:
    if name not in _ULIMITS:
        raise ValueError(f"is no limit{did_you_mean(name, _ULIMITS)}")
    first, _, second = text(value).partition(":")
    soft, hard = map(number(UNLIMITED), (first, second or first))
    if hard != UNLIMITED and not 0 <= soft <= hard:
        raise wrong(value, "the soft limit cannot be above the hard one")
    return soft, hard


def _check_healthcheck(fields: Fields) -> None:
    """The runner reads this block, with the image's own check under it."""
    fields.one("test", _test, "")
    fields.fixed("retries", matching("[0-9]{1,9}", "it must be a whole number"))
    fields.fixed("disable", _strict_flag)
    for name in ("interval", "timeout", "start_period", "start_interval"):
        fields.fixed(name, duration_ns)


def _strict_flag(value: Any) -> None:
    if not isinstance(value, bool):
        raise ValueError("must be true or false, without quotes")


def _test(value: Any) -> str:
    if not isinstance(value, list | tuple):
        return text(value)
    kind, *words = [text(each) for each in value] or ["NONE"]
    if kind != "NONE" and not (kind in ("CMD", "CMD-SHELL") and words):
        raise ValueError('must be a line for a shell, or a list that starts with "CMD" or "NONE"')
    return kind
