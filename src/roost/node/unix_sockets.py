"""Reaches the keeper or a resolver, each of which listens on a socket in its own folder."""

import asyncio
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CREDENTIALS = struct.Struct("3i")  # The pid, uid and gid.


async def open_socket(
    path: Path, max_line_bytes: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    with short_address(path) as address:
        return await asyncio.open_unix_connection(address, limit=max_line_bytes)


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """Through a descriptor, since the folder's own path may be too long for a socket's address."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def peer_pid(writer: asyncio.StreamWriter) -> int:
    """Of the process that began to listen."""
    line = writer.get_extra_info("socket")
    credentials = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[0])
