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
from aiohttp.typedefs import Middleware

from roost.api.app import build_app
from roost.api.limits.admission import limit
from roost.api.limits.listener import Listener
from roost.api.parser import Parser
from roost.api.services import Services
from roost.host.data_folder import locked_data_folder
from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.server.calls import Calls
from roost.server.collector import collecting_by_the_clock
from roost.server.config import ServerConfig, TlsConfig
from roost.server.election import LeaderElection
from roost.server.startup import Opened, opened_server

if TYPE_CHECKING:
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
        stack.enter_context(locked_data_folder(config.data_dir))
        listener = stack.enter_context(_listen(config))
        host = f"[{config.host}]" if ":" in config.host else config.host
        authority = config.advertise or f"{host}:{listener.getsockname()[1]}"
        is_secure = _wants_tls(config, listener)
        address = f"{'https' if is_secure else 'http'}://{authority}"
        opening = stack.enter_async_context(opened_server(config, address))
        if (opened := await run_until(opening, _stopped(stop))) is None:
            return
        server, keyring, token, election, writer = opened
        tls = _tls(config, address, opened) if is_secure else None
        if tls:
            await run_until(tls.start(), _stopped(stop), _failed(writer))
        if stop.is_set():
            return

        services = Services(
            server, keyring, parser, Calls(), authority, config.data_dir, election, tls=tls
        )
        app = build_app(services, _forwarding(election, tls, stack) if election else None)
        limit(app)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=_SHUTDOWN_S)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        stack.push_async_callback(server.retire, writer)
        stack.enter_context(server.timings.probing())
        stack.enter_context(collecting_by_the_clock())
        serving = tls.serving if tls else None
        stack.push_async_callback(Listener(runner, listener, serving).close)

        _log.info("serving on %s", address)
        if tls:
            tls.log_usage()
        ready(Serving(address, token))
        await run_until(_stopped(stop), _failed(writer), *([tls.keep_current()] if tls else ()))


def _wants_tls(config: ServerConfig, listener: socket.socket) -> bool:
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    return not config.no_tls and (not is_local or config.tls != TlsConfig())


def _tls(config: ServerConfig, address: str, opened: Opened) -> "Tls":
    from roost.server.tls import Tls  # It imports cryptography, which is slow and large.

    return Tls(config, address, opened.server, opened.keyring)


async def _stopped(stop: asyncio.Event) -> None:
    await stop.wait()


async def _failed(writer: asyncio.Task[None]) -> None:
    await asyncio.shield(writer)  # It goes on until the server retires.


def _forwarding(election: LeaderElection, tls: "Tls | None", stack: AsyncExitStack) -> Middleware:
    from roost.api.forwarding import Forwarder

    forwarder = Forwarder(election, tls.trusting if tls else None)
    stack.push_async_callback(forwarder.close)
    return forwarder.answer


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
