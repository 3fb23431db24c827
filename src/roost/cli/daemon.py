"""Runs a server or a node in the foreground until a signal asks it to stop.

Nothing here may import Rich or the HTTP client: a daemon's start-up time and idle memory count.
"""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable, Iterable

import uvloop

from roost.cli.command import Failure
from roost.host.errors import StartupError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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

    logging.basicConfig(level=log_level, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        uvloop.run(until_stopped())
    except StartupError as error:
        raise Failure(str(error)) from None
