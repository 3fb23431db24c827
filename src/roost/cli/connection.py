"""One connection to one server: through a proxy or not, with TLS or not.

Proxies are honoured, except for loopback.
"""

import socket
from binascii import b2a_base64
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from roost.cli.cluster import is_loopback, tls_server_name
from roost.cli.http import OK, Connection
from roost.cli.output import printable

ERRORS = (OSError, ValueError)


def connect(address: str, timeout_s: float, ca_file: Path | None = None) -> Connection:
    """Raises one of ERRORS."""
    url = urlsplit(address)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    context = None
    if url.scheme == "https":
        from roost.cli.tls import trust

        context = trust(ca_file)
    proxy = _proxy_for(url)
    peer, peer_port = (proxy.hostname or "", proxy.port or 80) if proxy else (host, port)
    with ExitStack() as on_failure:
        # As text, even a plain name would have the tables for international ones loaded.
        name = peer.encode("ascii" if peer.isascii() else "idna")
        line = socket.create_connection((name, peer_port), timeout_s)  # type: ignore[arg-type]
        on_failure.enter_context(line)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if proxy:
            _tunnel(line, proxy, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        if context:
            line = context.wrap_socket(line, server_hostname=tls_server_name() or host)
        on_failure.pop_all()
    return Connection(line, url.netloc)


def cause_of(error: Exception) -> str:
    return printable(getattr(error, "strerror", None) or str(error))


def _tunnel(line: socket.socket, proxy: SplitResult, target: str) -> None:
    login = unquote(proxy.netloc.rpartition("@")[0]).encode()
    basic = {"Proxy-Authorization": f"Basic {b2a_base64(login, newline=False).decode()}"}
    connection = Connection(line, target)
    connection.send("CONNECT", target, basic if login else {})
    if (answer := connection.receive()).status != OK:
        raise OSError(f"the proxy answered {answer.status} {answer.reason}")


def _proxy_for(url: SplitResult) -> SplitResult | None:
    if is_loopback(url.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(url.netloc):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")
