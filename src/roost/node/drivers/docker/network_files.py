"""A container's own copies of /etc/hosts, /etc/resolv.conf and /etc/hostname."""

from contextlib import suppress
from pathlib import Path

from roost.model.container.settings import HOST_GATEWAY, Network
from roost.node.tasks.sandbox import Sandbox

_LOOPBACK_HOSTS = "127.0.0.1 localhost\n::1 localhost\n"


def network_files(
    network: Network, sandbox: Sandbox | None, hostname: str, node_address: str
) -> dict[str, str]:
    """The text of each, by its name in /etc."""
    resolv_conf = _read(sandbox.resolv_conf if sandbox else Path("/etc/resolv.conf"))
    if network.mode == "none":
        hosts = _LOOPBACK_HOSTS
    else:
        hosts = _read(sandbox.hosts if sandbox else Path("/etc/hosts")) or _LOOPBACK_HOSTS
    entries = [(n, node_address if a == HOST_GATEWAY else a) for n, a in network.extra_hosts]
    if hostname not in hosts.split():  # Many programs look up their own name first thing.
        own = sandbox.address if sandbox else "127.0.1.1"
        entries.append((" ".join(dict.fromkeys([hostname, hostname.partition(".")[0]])), own))
    return {
        "hostname": f"{hostname}\n",
        "hosts": _joined([*hosts.splitlines(), *(f"{ip} {name}" for name, ip in entries)]),
        "resolv.conf": _resolv_conf(resolv_conf, network),
    }


def _resolv_conf(usual: str, network: Network) -> str:
    """Each setting that is given replaces the lines of its kind."""
    given = {
        "nameserver": list(network.dns_servers),
        "search": [" ".join(network.dns_searches)] if network.dns_searches else [],
        "options": [" ".join(network.dns_options)] if network.dns_options else [],
    }
    replaced = tuple(keyword for keyword, values in given.items() if values)
    kept = [line for line in usual.splitlines() if not line.lstrip().startswith(replaced)]
    return _joined([*kept, *(f"{key} {each}" for key, values in given.items() for each in values)])


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _read(file: Path) -> str:
    with suppress(FileNotFoundError):
        return file.read_text(errors="replace")
    return ""
