"""Runs the programs that do the store's work. None outlives the wait for it."""

import asyncio
import json
import os
import re
import shutil
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from roost.node.images.errors import DiskFull, ImageError

# What a layer leaves unsaid, such as the mode of a parent folder, must not follow the agent's umask.
_WITH_USUAL_UMASK = ("/bin/sh", "-c", 'umask 022 && exec "$@"', "sh")


class ToolFailed(ImageError):
    """Its text is the tool's own complaint."""


async def run_tool(
    program: str,
    *arguments: str,
    folder: Path,
    given: bytes = b"",
    descriptors: Sequence[int] = (),
) -> bytes:
    """Returns its output. Paths are best given relative to `folder`: the tools split at colons."""
    path = shutil.which(program)
    if path is None:
        raise ImageError(f"this node has no {program} program; install it")
    process = await asyncio.create_subprocess_exec(
        *(*_WITH_USUAL_UMASK, path, *arguments),
        cwd=folder,
        stdin=asyncio.subprocess.PIPE if given else asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        pass_fds=descriptors,
        start_new_session=True,
    )
    try:
        output, errors = await process.communicate(given or None)
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode == 0:
        return output
    if process.returncode is not None and process.returncode < 0:
        raise ImageError(f"{program} was ended by signal {-process.returncode}", transient=True)
    complaint = _last_words(errors.strip() or output.strip())
    if re.search("no space left on device|disk quota exceeded", complaint, re.IGNORECASE):
        raise DiskFull
    raise ToolFailed(complaint or f"{program} exited with {process.returncode}")


def _last_words(errors: bytes) -> str:
    text = errors.decode(errors="replace")
    if fatal := re.search(r'level=fatal msg=(".*")', text):
        with suppress(ValueError):
            return str(json.loads(fatal[1]))
    return text.rpartition("\n")[2].strip(" \u2a2f")  # umoci marks its errors with a cross.
