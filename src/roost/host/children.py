"""Runs a program that must not outlast the work that it is for."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any


@asynccontextmanager
async def child_process(*argv: str, **how: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    """Unless the block has seen it end, it is killed with all that it has started."""
    start = asyncio.create_subprocess_exec(*argv, start_new_session=True, **how)
    starting = asyncio.ensure_future(start)
    try:
        yield await asyncio.shield(starting)  # One that is cancelled meanwhile must end too.
    finally:
        if (process := await starting).returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
