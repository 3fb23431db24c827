"""What `roost install` will do. Whatever can be found wrong beforehand is, with nothing changed."""

import ipaddress
import socket
import ssl
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from roost.cli.command import Failure
from roost.cli.connection import ERRORS, cause_of
from roost.cli.install import systemd
from roost.cli.install.ports import Port
from roost.cli.install.services import NODE, SERVER, Service, this_program
from roost.cli.install.settings import Settings
from roost.cli.output import warn
from roost.host.trust import trusting
from roost.model.credentials import JoinToken
from roost.model.encryption import WIREGUARD_PORT
from roost.model.server_joining import FIRST_PEER_PORT
from roost.node.link.membership import read_membership
from roost.server.managed import addresses
from roost.server.managed.folder import StoreFolder

API_PORT = 4646

_DIAL_S = 10
_ANY_FAR_ADDRESS = "192.0.2.1"  # Only its route is looked up.
_UNKNOWN_AUTHORITY = (7, 19, 20, 21)  # OpenSSL's codes.


class Request(NamedTuple):
    roles: tuple[str, ...]
    token: JoinToken | None
    server: str  # A URL, if there is a token.
    advertise: str | None


class Step(NamedTuple):
    service: Service
    settings: Settings
    unit_text: str
    ports: list[Port]


def plan(request: Request) -> list[Step]:
    """The server's step comes first. Raises Failure or StartupError."""
    program = this_program()
    server, node = Settings(SERVER), Settings(NODE)
    if request.advertise and request.advertise not in _own_addresses():
        raise Failure(
            f"--advertise {request.advertise} is not an address of this machine; behind NAT, "
            f"set advertise in {server.path} or {node.path}"
        )
    if request.token:
        _check_is_one_cluster(request.server, server, node)
    steps = []
    if SERVER.role in request.roles:
        if not (request.token or has_state(server) or server.get("store")) and has_state(node):
            raise Failure(
                "this machine's node is in a cluster already; to make it a server too, paste the "
                "line that `roost install` prints on one of that cluster's servers"
            )
        steps.append(
            Step(SERVER, server, SERVER.unit_text(program), complete_server(server, request))
        )
        if not systemd.runs_confined([*program, "--version"]):
            raise Failure(
                f"the server is not root and sees no home folder, so it cannot run {program[0]}; "
                "install Roost, and its Python, where all may read them, such as in /opt/roost"
            )
    if NODE.role in request.roles:
        if not (request.token or steps or SERVER.unit_file.exists() or can_sign_in(node)):
            raise Failure(
                "a node needs --join and --server; `roost install` on a server prints them"
            )
        complete_node(node, request)
        steps.append(Step(NODE, node, NODE.unit_text(program), [Port(WIREGUARD_PORT, "udp")]))
    return steps


def complete_server(settings: Settings, request: Request) -> list[Port]:
    """Returns the ports that others must reach."""
    is_ipv6 = ":" in (request.advertise or urlsplit(request.server).hostname or "")
    settings.add({"bind": addresses.joined("::" if is_ipv6 else "0.0.0.0", API_PORT)})
    host, port = addresses.split(settings.get("bind"))
    if request.advertise:
        settings.require("advertise", addresses.joined(request.advertise, port))
    elif host in ("0.0.0.0", "::") and not settings.get("advertise"):
        settings.add({"advertise": addresses.joined(_own_address(request.server), port)})
    if request.token and not has_state(settings):
        settings.require("server", request.server)
    elif request.token and systemd.state_of(SERVER.unit) != "active":
        settings.add({"server": request.server})  # It may have been removed, and is to join again.
    if addresses.is_loopback(host):
        return []
    return [Port(port, "tcp")] + [Port(FIRST_PEER_PORT, "tcp")] * (not settings.get("store"))


def complete_node(settings: Settings, request: Request) -> None:
    if request.advertise:
        settings.require("advertise", request.advertise)
    if request.token and not has_state(settings):
        settings.require("server", request.server)
    elif request.token:
        settings.add({"server": request.server})
        if request.server not in settings.get("server").split(","):
            warn(f"the node has joined, and keeps the server in {settings.path}, not --server")


def has_state(settings: Settings) -> bool:
    """Whether that service is of a cluster."""
    if settings.service == NODE:
        return bool(read_membership(settings.data_dir).credential)
    folder = StoreFolder(settings.data_dir)
    return folder.journal.exists() or folder.membership_file.exists()


def can_sign_in(node: Settings) -> bool:
    """Whether it knows its server, and has joined or has a token from the operator."""
    has_own = node.get("join") or node.get("join-file") or node.path.with_suffix(".env").exists()
    return bool(node.get("server") and (has_own or has_state(node)))


def _check_is_one_cluster(url: str, server: Settings, node: Settings) -> None:
    """A node would dial a dead address for ever, and ignore a token that it does not need."""
    ca_file = server.local_cluster().ca_file
    authorities = {
        SERVER: ca_file.read_text() if ca_file and has_state(server) else "",
        NODE: read_membership(node.data_dir).authority,
    }
    for service, authority in authorities.items():
        if not _is_vouched_for(url, authority):
            raise Failure(
                f"this machine's {service.role} is of another cluster than {url}; "
                "`roost uninstall --delete-data` clears it, with its volumes"
            )


def _is_vouched_for(url: str, authority: str) -> bool:
    """Without an authority, any server that answers is."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    try:
        with socket.create_connection((parts.hostname, port), _DIAL_S) as line:
            if authority:
                context = trusting(pem=authority)
                context.check_hostname = False
                context.wrap_socket(line).close()
    except ERRORS as error:
        if getattr(error, "verify_code", None) in _UNKNOWN_AUTHORITY:
            return False
        if isinstance(error, ssl.SSLError):
            raise Failure(f"cannot verify the server at {url} ({cause_of(error)})") from None
        raise Failure(
            f"cannot reach a server at {url} ({cause_of(error)}); check the address, and that "
            f"port {port}/tcp is open there"
        ) from None
    return True


def _own_address(server: str) -> str:
    return addresses.own_ip_towards(urlsplit(server).hostname or _ANY_FAR_ADDRESS, API_PORT)


def _own_addresses() -> set[str]:
    return {
        str(ipaddress.ip_address(each.address))
        for held in psutil.net_if_addrs().values()
        for each in held
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }
