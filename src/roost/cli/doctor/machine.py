"""Checks of this machine alone. They ask what a node asks at its start, and change nothing."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from roost.cli.doctor.findings import SET_CLOCK, Finding, Grade, installing
from roost.host import firewalls
from roost.host.programs import program, run
from roost.model.encryption import WIREGUARD_PORT
from roost.model.server_joining import FIRST_PEER_PORT
from roost.node.drivers.cgroups import Cgroups
from roost.node.drivers.exec import SYSTEM_PATH
from roost.node.drivers.runtime import NoRuntime, find_runtime
from roost.node.network.abilities import probe_abilities
from roost.node.network.ports import VXLAN_PORT
from roost.node.network.wireguard.support import DAEMON, wireguard_support

_OLDEST_KERNEL = (5, 5)
_FIRMWARE_SETTINGS = Path("/boot/firmware/cmdline.txt")  # A Raspberry Pi's.


class _Tool(NamedTuple):
    name: str
    purpose: str
    oldest: tuple[int, ...]
    is_needed: bool = True
    asked_by: str = "--version"


class _Port(NamedTuple):
    number: int
    protocol: str
    purpose: str


_TOOLS = (
    _Tool("nft", "tasks' networks", (1, 0)),
    _Tool("skopeo", "pulling images", (1, 4)),
    _Tool("umoci", "unpacking images", (0, 4)),
    _Tool("etcd", "a cluster of several servers", (3, 4), is_needed=False),
    _Tool("rsync", "moving volumes", (3, 2), is_needed=False),
    _Tool("restic", "backups, on a server", (0, 14), is_needed=False, asked_by="version"),
)
_API = _Port(4646, "tcp", "a server's API")
_WIREGUARD = _Port(WIREGUARD_PORT, "udp", "overlays between nodes")
_STORE = _Port(FIRST_PEER_PORT, "tcp", "a cluster of several servers")
_VXLAN = _Port(VXLAN_PORT, "udp", "overlays")


def check() -> Iterator[Finding]:
    yield _kernel()
    yield from map(_tool, _TOOLS)
    if os.geteuid():
        text = "only root can check containers, networking, ports and the firewall"
        yield Finding("user", "warning", text, "sudo roost doctor")
    else:
        yield from (_cgroups(), *_runtime(), *_networking(), _wireguard())
        yield from (*map(_listener, (_API, _WIREGUARD, _VXLAN)), *_firewall())
    yield from _clock()


def _version(text: str) -> tuple[int, ...]:
    found = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _kernel() -> Finding:
    release = os.uname().release
    if _version(release) >= _OLDEST_KERNEL:
        return Finding("kernel", "ok", f"Linux {release}")
    text = f"Linux {release} is older than {_dotted(_OLDEST_KERNEL)}; upgrade the distribution"
    return Finding("kernel", "problem", text)


def _tool(tool: _Tool) -> Finding:
    grade: Grade = "problem" if tool.is_needed else "warning"
    try:
        found = _version(run(tool.name, tool.asked_by))
    except OSError as error:
        lack = "it is not installed" if isinstance(error, FileNotFoundError) else str(error)
        text = f"{lack}, and is needed for {tool.purpose}"
        return Finding(tool.name, grade, text, installing(tool.name))
    if found >= tool.oldest or not found:  # Some builds do not know their own number.
        return Finding(tool.name, "ok", _dotted(found) or "installed")
    text = (
        f"{_dotted(found)} is older than {_dotted(tool.oldest)}, which is needed for "
        f"{tool.purpose}; upgrade the distribution, or put a newer one before it on PATH"
    )
    return Finding(tool.name, grade, text)


def _cgroups() -> Finding:
    cgroups = Cgroups()
    if not (missing := cgroups.missing_controllers()):
        return Finding("cgroups", "ok", "version 2" if cgroups.v2 else "version 1")
    text = f"containers need the controller{'s' * (len(missing) > 1)} {', '.join(missing)}"
    flags = " ".join(f"cgroup_enable={each}" for each in missing)
    if _FIRMWARE_SETTINGS.exists():
        remedy = f"sed -i '1s/$/ {flags}/' {_FIRMWARE_SETTINGS} && reboot"
        return Finding("cgroups", "problem", text, remedy)
    return Finding("cgroups", "problem", f"{text}; add {flags} to the kernel's command line")


def _runtime() -> Iterator[Finding]:
    cgroups = Cgroups()
    found = find_runtime(cgroups, os.pathsep.join([*os.get_exec_path(), SYSTEM_PATH]))
    if not isinstance(found, NoRuntime):
        version = _dotted(_version(run(str(found.program), "--version")))
        yield Finding("containers", "ok", f"{found.program.name} {version}")
    elif not cgroups.missing_controllers():
        remedy = "" if program("runc") else installing("runc")
        yield Finding("containers", "problem", found.reason, remedy)


def _networking() -> Iterator[Finding]:
    if program("nft"):
        abilities = probe_abilities()
        if abilities.overlay:
            yield Finding("networking", "ok", "bridges, overlays and nftables work")
        else:
            modules = "modprobe -a bridge veth vxlan nft_chain_nat nft_fib_ipv4 nft_dup_ipv4"
            yield Finding("networking", "problem", abilities.note, modules)


def _wireguard() -> Finding:
    by, note = wireguard_support()
    if by:
        return Finding("WireGuard", "ok", "in the kernel" if by == "kernel" else by)
    return Finding(
        "WireGuard", "problem", note, "modprobe tun" if program(DAEMON) else installing(DAEMON)
    )


def _listener(port: _Port) -> Finding:
    subject = f"port {port.number}/{port.protocol}"
    for each in psutil.net_connections(port.protocol):
        listens = each.status == psutil.CONN_LISTEN or each.type == socket.SOCK_DGRAM
        if listens and each.laddr and each.laddr.port == port.number:
            if (
                not each.pid
            ):  # Tunnels of other programs can share it, or are named when they don't.
                return Finding(subject, "ok", "in use by the kernel")
            with suppress(psutil.Error):
                return _holder(subject, port, psutil.Process(each.pid))
    return Finding(subject, "ok", "free")


def _holder(subject: str, port: _Port, process: psutil.Process) -> Finding:
    words = {Path(each).name for each in process.cmdline()[:3]}
    if words & {"roost", DAEMON}:
        return Finding(subject, "ok", "in use by Roost")
    text = f"{process.name()} (process {process.pid}) has it, and it is needed for {port.purpose}"
    membership = Path(f"/proc/{process.pid}/cgroup").read_text()
    unit = re.search(r"/system\.slice/([\w@.-]+\.service)$", membership, re.MULTILINE)
    remedy = f"systemctl disable --now {unit[1]}" if unit else f"kill {process.pid}"
    return Finding(subject, "problem", text, remedy)


def _firewall() -> Iterator[Finding]:
    found = firewalls.active()
    if found is None:
        yield Finding("firewall", "ok", "neither ufw nor firewalld is active")
        return
    ports = (_API, _WIREGUARD, _STORE)
    closed = [each for each in ports if not found.is_open(each.number, each.protocol)]
    for number, protocol, purpose in closed:
        text = f"{found.name} closes {number}/{protocol}, which is needed for {purpose}"
        yield Finding("firewall", "warning", text, found.opening_command(number, protocol))
    if not closed:
        yield Finding("firewall", "ok", f"{found.name} leaves Roost's ports open")


def _clock() -> Iterator[Finding]:
    with suppress(OSError):  # Without systemd, only a server can tell.
        if run("timedatectl", "show", "--value", "--property=NTPSynchronized").strip() == "yes":
            yield Finding("clock", "ok", "synchronised")
        else:
            yield Finding("clock", "warning", "nothing keeps it right", SET_CLOCK)
