"""Finding a port for etcd, and finding out whether another server's can be reached."""

import asyncio
import errno
import ipaddress
import os
import socket
from urllib.parse import urlsplit

from roost.host.errors import StartupError
from roost.model.server_joining import FIRST_PEER_PORT

DIAL_S = 3.0
_PEER_PORTS = range(FIRST_PEER_PORT, FIRST_PEER_PORT + 100)


def joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split(address: str) -> tuple[str, int]:
    """Raises ValueError."""
    parts = urlsplit(f"//{address}")
    if not (parts.hostname and parts.port and parts.netloc == address and "@" not in address):
        raise ValueError(f"{address!r} is not HOST:PORT")
    return parts.hostname, parts.port


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(ip: str, port: int) -> socket.socket:
    return socket.create_server((ip, port), family=socket.AF_INET6 if ":" in ip else socket.AF_INET)


def hold_free_peer_port(ip: str) -> socket.socket:
    """Until it is closed the port stays free for etcd, and others can find out if they reach it."""
    for port in _PEER_PORTS:
        try:
            return listen(ip, port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise _cannot_listen(ip, port, error) from None
    raise StartupError(f"no port from {_PEER_PORTS[0]} to {_PEER_PORTS[-1]} is free for etcd")


def check_free(ip: str, port: int) -> None:
    try:
        listen(ip, port).close()
    except OSError as error:
        raise _cannot_listen(ip, port, error) from None


def free_local_address() -> str:
    with listen("127.0.0.1", 0) as probe:
        return joined(*probe.getsockname())


def own_ip_towards(host: str, port: int) -> str:
    """The address that this machine's packets to there come from. None is sent."""
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)
            return str(probe.getsockname()[0])
    except OSError:
        raise StartupError("cannot tell this machine's address; give --advertise") from None


async def failure_to_dial(address: str, timeout_s: float = DIAL_S) -> str:
    """Empty if something there takes a connection."""
    try:
        async with asyncio.timeout(timeout_s):
            _, writer = await asyncio.open_connection(*split(address))
    except (OSError, UnicodeError) as error:
        return cause_of(error)
    writer.close()
    return ""


def cause_of(error: Exception) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    number = getattr(error, "errno", None)
    return os.strerror(number).lower() if number and number > 0 else str(error) or "no answer"


def closed_port(dialler: str, address: str, cause: str) -> str:
    host, port = split(address)
    return (
        f"{dialler} cannot reach port {port}/tcp of {host} ({cause}); open it there, as "
        f"`ufw allow {port}/tcp` does, or if the address is wrong give that server --advertise"
    )


def _cannot_listen(ip: str, port: int, error: OSError) -> StartupError:
    return StartupError(
        f"this server's etcd cannot listen on {joined(ip, port)}: {cause_of(error)}"
    )
