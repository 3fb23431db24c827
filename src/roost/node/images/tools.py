"""Runs the programs that do the store's work. None outlives the wait for it."""

import ast
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from roost import syscalls
from roost.host.child_environment import PROXIES, child_environment
from roost.host.children import child_process
from roost.node.images.request import DiskFull, ImageError

# What a layer leaves unsaid, such as a parent folder's mode, must not follow the agent's umask.
_WITH_USUAL_UMASK = ("/bin/sh", "-c", 'umask 022 && exec "$@"', "sh")
_SETTINGS = ("XDG_*", "CONTAINERS_*", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE")


class ToolFailed(ImageError):
    """Its text is the tool's own complaint."""


async def run_tool(
    program: str,
    *arguments: str,
    folder: Path,
    stdin: int = DEVNULL,
    stdout: int = PIPE,
    descriptors: Sequence[int] = (),
    variables: Sequence[str] = (),
) -> bytes:
    """Returns its output. Paths are best given relative to `folder`: the tools split at colons."""
    path = shutil.which(program)
    if path is None:
        raise ImageError(f"this node has no {program} program; install it")
    async with child_process(
        *(*_WITH_USUAL_UMASK, path, *arguments),
        cwd=folder,
        env=child_environment(*PROXIES, *_SETTINGS, *variables),
        stdin=stdin,
        stdout=stdout,
        stderr=PIPE,
        pass_fds=descriptors,
    ) as process:
        output, errors = await process.communicate()
    status = await process.wait()
    if status == 0:
        return output
    if status < 0:
        raise ImageError(f"{program} was ended by signal {-status}", transient=True)
    said = (errors.strip() or output or b"").decode(errors="replace").strip()
    if re.search("no space left on device|disk quota exceeded", said, re.IGNORECASE):
        raise DiskFull
    raise ToolFailed(_error_text(said) or f"{program} exited with {status}")


@contextmanager
def file_in_memory(content: bytes) -> Iterator[int]:
    """Yields its descriptor. What a tool is given this way is on no disk and no command line."""
    with os.fdopen(syscalls.memfd_create("roost"), "wb", buffering=0) as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


def _error_text(said: str) -> str:
    if fatal := re.search(r'level=fatal msg=(".*")', said):
        with suppress(ValueError, SyntaxError):
            return str(ast.literal_eval(fatal[1]))  # Go quotes text as Python does.
    if panic := re.search("^panic: .*", said, re.MULTILINE):
        return panic[0]
    return said.rpartition("\n")[2].strip(" \u2a2f")  # umoci marks its errors with a cross.
