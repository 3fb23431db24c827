"""Starts a server and its API, and stops them."""

import asyncio
import ipaddress
import logging
import os
import resource
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web

from roost.api.app import build_app
from roost.api.limits.admission import limit
from roost.api.limits.listener import Listener
from roost.api.parser import Parser
from roost.api.services import Services
from roost.host.data_folder import locked_data_folder
from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.server.backups.worker import BackupWorker
from roost.server.blob_mirror import BlobMirror
from roost.server.blobs import Blobs
from roost.server.calls import Calls
from roost.server.certificates.worker import CertificateWorker
from roost.server.collector import collecting_by_the_clock
from roost.server.config import ServerConfig
from roost.server.election import LeaderElection
from roost.server.key_rotation import KeyRotator
from roost.server.managed.addresses import joined
from roost.server.managed.store import ManagedStore
from roost.server.members import Members
from roost.server.startup import Opened, check_timeouts, opened_server
from roost.server.transfers import Transfers

if TYPE_CHECKING:
    from roost.api.forwarding import Forwarder
    from roost.server.tls import Tls

_BACKLOG = 4096  # Every node dials at once after a restart.
_SHUTDOWN_S = 0.2  # Blocking queries and followed logs would never finish by themselves.

_log = logging.getLogger(__name__)


class Serving(NamedTuple):
    address: str
    token: str | None


async def run_server(
    config: ServerConfig,
    stop: asyncio.Event,
    ready: Callable[[Serving], None] = lambda _: None,
    parser: Parser | None = None,
) -> None:
    """Serve until `stop` is set. Raises StartupError if the server cannot start."""
    parser = parser or Parser()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(parser.close)
        check_timeouts(config)
        stack.enter_context(locked_data_folder(config.data_dir))
        listener = stack.enter_context(_listen(config))
        store = await stack.enter_async_context(ManagedStore(config, *listener.getsockname()[:2]))
        has_been_ready = False

        def note_ready(serving: Serving) -> None:
            nonlocal has_been_ready
            store.note_serving()
            if not has_been_ready:
                has_been_ready = True
                ready(serving)

        while not stop.is_set():
            if settled := await run_until(store.open(), _stopped(stop)):
                await _serve(settled, store, listener, parser, stop, note_ready)


async def _serve(
    config: ServerConfig,
    store: ManagedStore,
    listener: socket.socket,
    parser: Parser,
    stop: asyncio.Event,
    ready: Callable[[Serving], None],
) -> None:
    """Until `stop` is set, or the journal is to move."""

    async def interrupted() -> None:
        await run_until(_stopped(stop), store.until_moving())

    async with AsyncExitStack() as stack:
        listen_ip, port = listener.getsockname()[:2]
        authority = config.advertise or joined(config.host, port)
        is_secure = config.wants_tls(listen_ip)
        address = f"{'https' if is_secure else 'http'}://{authority}"
        opening = stack.enter_async_context(opened_server(config, address))
        if (opened := await run_until(opening, interrupted())) is None:
            return
        server, keyring, token, election, writer, *_ = opened
        tls = _tls(config, address, opened) if is_secure else None
        if tls:
            await run_until(tls.start(), interrupted(), _failed(writer))
        if stop.is_set() or (tls and not tls.authority_pem):
            return

        members = Members(authority, opened, store)
        forwarder = _forwarder(election, tls, stack) if election else None
        rotator = KeyRotator(opened, members, tls.trusting if tls else None)
        transfers = Transfers(server, calls := Calls())
        backups = BackupWorker(server, transfers, keyring, config.data_dir)
        blobs = Blobs(config.data_dir)
        mirror = BlobMirror(blobs, opened, tls.trusting if tls else None)
        services = Services(
            server,
            keyring,
            rotator,
            parser,
            calls,
            transfers,
            backups,
            blobs,
            authority,
            config.data_dir,
            members,
            election,
            tls=tls,
            reaches_leader=forwarder.reaches_leader if forwarder else None,
        )
        app = build_app(services, forwarder.answer if forwarder else None)
        limit(app)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=_SHUTDOWN_S)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.push_async_callback(server.retire, writer)
        stack.enter_context(server.timings.probing())
        stack.enter_context(collecting_by_the_clock())
        serving = tls.serving if tls else None
        # It closes its copy. While the journal moves, callers wait on the original.
        stack.push_async_callback(Listener(runner, listener.dup(), serving).close)
        stack.callback(lambda: listener.close() if stop.is_set() else None)

        _log.info("serving on %s", address)
        if tls:
            tls.log_usage()
        ready(Serving(address, token))
        chores = [members.run(), rotator.run(), transfers.run(), backups.run(), mirror.run()]
        chores.append(CertificateWorker(server, keyring).run())
        chores += [tls.keep_current()] if tls else []
        await run_until(interrupted(), _failed(writer), *chores)


def _tls(config: ServerConfig, address: str, opened: Opened) -> "Tls":
    from roost.server.tls import Tls  # It imports cryptography, which is slow and large.

    return Tls(config, address, opened.server, opened.keyring)


async def _stopped(stop: asyncio.Event) -> None:
    await stop.wait()


async def _failed(writer: asyncio.Task[None]) -> None:
    await asyncio.shield(writer)  # It goes on until the server retires.


def _forwarder(election: LeaderElection, tls: "Tls | None", stack: AsyncExitStack) -> "Forwarder":
    from roost.api.forwarding import Forwarder

    forwarder = Forwarder(election, tls.trusting if tls else None)
    stack.push_async_callback(forwarder.close)
    return forwarder


def _listen(config: ServerConfig) -> socket.socket:
    where = f"{config.host}:{config.port}"
    try:
        family, _, _, _, address = socket.getaddrinfo(
            config.host, config.port, type=socket.SOCK_STREAM
        )[0]
        if (
            config.store
            and not config.advertise
            and ipaddress.ip_address(address[0]).is_unspecified
        ):
            raise StartupError(f"other servers cannot dial {where}; give --advertise HOST:PORT")
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # One for each node.
        return socket.create_server(address[:2], family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise StartupError(f"cannot listen on {where}: no such host") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise StartupError(f"cannot listen on {where}: {cause}; choose another --bind") from None
