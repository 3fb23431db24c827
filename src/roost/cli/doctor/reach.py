"""Checks of the way to the cluster's servers and to this node's peers."""

import json
import re
import socket
import ssl
import time
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from roost.cli.cluster import DEFAULT_ADDRESS, as_url, find_cluster
from roost.cli.connection import cause_of
from roost.cli.doctor.findings import SET_CLOCK, Finding, installing
from roost.cli.known_servers import known_servers
from roost.host.programs import program, run
from roost.node.network.wireguard.control import PeerState
from roost.node.network.wireguard.daemon import Daemon
from roost.node.network.wireguard.in_kernel import InKernel

_NODE_SETTINGS = Path("/etc/roost/node.toml")
_TIMEOUT_S = 3
_MOST_SKEW_S = 5
_SESSION_S = 180  # Peers that are in touch shake hands more often than this.
_THERE = "see what this finds on its machine"
_MOST_PEERS = 32  # Enough to show a fault of this machine.
_PING_HEADERS, _SMALLEST_MTU = 28, 576


def check(given: str | None) -> Iterator[Finding]:
    encrypted = list(_wireguard_peers())
    hosts = {each.endpoint.host for each in encrypted if each.endpoint}
    hosts |= _tunnel_peers() - {each.address for each in encrypted}
    servers, peers = _servers(given), sorted(hosts)[:_MOST_PEERS]
    if peers and not program("ping"):
        yield Finding("peers", "warning", "ping is needed to try them", installing("ping"))
        peers = []
    with ThreadPoolExecutor(_MOST_PEERS) as pool:
        of_servers, of_peers = pool.map(_server, servers), pool.map(_peer, peers)
        found = [each for group in of_servers for each in group]
        is_bare = not given and servers == [DEFAULT_ADDRESS] and found[0].grade != "ok"
        yield from [Finding("servers", "ok", "none is known yet")] if is_bare else found
        yield from of_peers
    for each in encrypted:
        if each.endpoint and time.time() - each.handshake_s > _SESSION_S:
            text = f"WireGuard gets no answer at UDP port {each.endpoint.port}; {_THERE}"
            yield Finding(f"peer {each.endpoint.host}", "problem", text, "roost doctor")


def _servers(given: str | None) -> list[str]:
    address = given or find_cluster().address
    if address == DEFAULT_ADDRESS and not given:
        with suppress(OSError, ValueError, KeyError):
            named = tomllib.loads(_NODE_SETTINGS.read_text(encoding="utf-8-sig"))["server"]
            address = ",".join(named) if isinstance(named, list) else str(named)
    return list(known_servers(",".join(map(as_url, address.split(",")))).addresses)


def _server(address: str) -> list[Finding]:
    """It sends no token, and a wrong clock would fail any certificate, so none is checked."""
    url, subject = urlsplit(address), f"server {address}"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = (
        HTTPSConnection(url.netloc, timeout=_TIMEOUT_S, context=context)
        if url.scheme == "https"
        else HTTPConnection(url.netloc, timeout=_TIMEOUT_S)
    )
    try:
        with closing(connection):
            connection.request("GET", f"{url.path}/v1/agent/health")
            answer = connection.getresponse()
            health = json.loads(answer.read(4096))["server"]
        skew_s = time.time() - parsedate_to_datetime(answer.headers["Date"]).timestamp()
    except (OSError, HTTPException) as error:
        text = f"it does not answer ({cause_of(error)}); {_THERE}"
        return [Finding(subject, "problem", text, "roost doctor")]
    except (ValueError, KeyError, TypeError):
        return [Finding(subject, "problem", "what answers there is no Roost server")]
    found = [Finding(subject, "ok", "healthy")]
    if not health["ok"]:
        found = [Finding(subject, "problem", health["message"], "roost server members")]
    if abs(skew_s) > _MOST_SKEW_S:
        text = (
            f"it is {abs(skew_s):,.0f} s {'ahead of' if skew_s > 0 else 'behind'} that of {address}"
        )
        found.append(Finding("clock", "problem", text, SET_CLOCK))
    return found


def _wireguard_peers() -> Iterator[PeerState]:
    """As the kernel has them, so no token is needed."""
    for _, name in socket.if_nameindex():
        if re.fullmatch("rw[0-9a-f]{6}", name):
            is_tun = " tun " in run("ip", "-details", "link", "show", "dev", name)
            with suppress(OSError):  # Only root may ask.
                yield from (Daemon(name) if is_tun else InKernel(name)).peers().values()


def _tunnel_peers() -> set[str]:
    with suppress(OSError, ValueError):
        listed = json.loads(run("nft", "--json", "list", "sets", "ip"))["nftables"]
        sets = (each["set"] for each in listed if each.get("set", {}).get("name") == "peers")
        ours = (each for each in sets if each["table"].startswith("roost_"))
        return {address for each in ours for address in each.get("elem", ())}
    return set()


def _peer(address: str) -> Finding:
    subject = f"peer {address}"
    if not _passes(address, _SMALLEST_MTU):
        text = f"it answers no ping, which a firewall or NAT may explain; {_THERE}"
        return Finding(subject, "warning", text, "roost doctor")
    link = run("ip", "route", "get", address).partition(" dev ")[2].split()[0]
    mtu = int(re.findall(r" mtu (\d+)", run("ip", "link", "show", "dev", link))[0])
    if _passes(address, mtu):
        return Finding(subject, "ok", f"reached with packets of {mtu} bytes")
    passing, failing = _SMALLEST_MTU, mtu
    while failing - passing > 1:
        size = (passing + failing) // 2
        passing, failing = (size, failing) if _passes(address, size) else (passing, size)
    text = f"{link} has an MTU of {mtu}, but only {passing} bytes get there, so overlays will stall"
    return Finding(subject, "problem", text, f"ip link set {link} mtu {passing}")


def _passes(address: str, size: int) -> bool:
    with suppress(OSError):
        payload = str(size - _PING_HEADERS)
        return bool(run("ping", "-nq", "-c2", "-i0.2", "-W1", "-Mdo", "-s", payload, address))
    return False
