"""Runs a server or a node in the foreground until a signal asks it to stop.

Nothing here may import Rich or the HTTP client: a daemon's start-up time and idle memory count.
"""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Awaitable, Callable, Iterable

import click
import uvloop

from roost.cli.command import Failure
from roost.cli.daemon.log import secrets_among, start_log
from roost.host.errors import StartupError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_log = logging.getLogger(__name__)


def run_daemon(
    daemon: Callable[[asyncio.Event], Awaitable[None]],
    *,
    log_level: int = logging.INFO,
    stop_signals: Iterable[signal.Signals] = STOP_SIGNALS,
) -> None:
    """Run `daemon`, which returns once the event that it is given is set."""

    async def until_stopped() -> None:
        stop = asyncio.Event()
        for number in stop_signals:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await daemon(stop)

    start_log("text", log_level, secrets_among(os.environ))
    try:
        uvloop.run(until_stopped())
    except StartupError as error:
        raise Failure(str(error)) from None


def run_service(daemon: Callable[[asyncio.Event, Callable[..., None]], Awaitable[None]]) -> None:
    """Likewise for a command with `config_and_log`. `daemon` also gets what to call when ready.

    A second signal exits at once, which is as safe as a crash.
    """
    context = click.get_current_context()
    form, level = context.meta["log_format"], context.meta["log_level"].upper()
    secrets = secrets_among({**os.environ, **context.params})
    start_log(form, logging.getLevelNamesMapping()[level], secrets)
    manager = os.environ.pop("NOTIFY_SOCKET", "")  # Tasks must not inherit it.

    async def until_stopped() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()

        def begin_stopping() -> None:
            _log.info("stopping; tasks run on, and a second signal exits at once")
            _notify(manager, b"STOPPING=1")
            stop.set()

        def on_signal(*_: object) -> None:
            _handle_stop_signals(lambda number, _: os._exit(128 + number))
            if not loop.is_closed():
                loop.call_soon_threadsafe(begin_stopping)

        _handle_stop_signals(on_signal)  # Not through the loop, which may be what is stuck.
        await daemon(stop, lambda *_: _notify(manager, b"READY=1"))

    try:
        uvloop.run(until_stopped())
    except StartupError as error:
        if form == "text":
            raise Failure(str(error)) from None
        _log.error("%s", error)
        context.exit(1)
    except click.ClickException:
        raise
    except Exception:
        _log.exception("a bug has ended this process")
        context.exit(1)


def _handle_stop_signals(handler: Callable[[int, object], None]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, handler)


def _notify(manager: str, news: bytes) -> None:
    """As sd_notify(3) does."""
    if not manager:
        return
    address = f"\0{manager[1:]}" if manager.startswith("@") else manager
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as line:
            line.sendto(news, address)
    except OSError as error:
        _log.warning("cannot tell the service manager at %s: %s", manager, error)
