"""What a request's handler can reach."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web

from roost.api.parser import Parser
from roost.model.commands import Command, Receipt
from roost.server.backups.worker import BackupWorker
from roost.server.blobs import Blobs
from roost.server.calls import Calls
from roost.server.election import LeaderElection
from roost.server.key_rotation import KeyRotator
from roost.server.keyring import Keyring
from roost.server.loop import Server
from roost.server.members import Members
from roost.server.transfers import Transfers
from roost.state.committed import Committed

if TYPE_CHECKING:
    from roost.server.tls import Tls


class Services(NamedTuple):
    server: Server
    keyring: Keyring
    rotator: KeyRotator
    parser: Parser
    calls: Calls
    transfers: Transfers
    backups: BackupWorker
    blobs: Blobs
    authority: str  # The server's own host:port.
    data_dir: Path
    members: Members
    election: LeaderElection | None = None  # If it is one of several.
    tls: "Tls | None" = None
    reaches_leader: Callable[[], Awaitable[bool]] | None = None  # Likewise for one of several.


SERVICES = web.AppKey("services", Services)


def server_of(request: web.Request) -> Server:
    return request.app[SERVICES].server


def state_of(request: web.Request) -> Committed:
    return request.app[SERVICES].server.state


async def execute(request: web.Request, command: Command) -> Receipt:
    return await server_of(request).execute(command)
