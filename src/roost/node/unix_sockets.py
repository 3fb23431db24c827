"""Reaches the keeper or a resolver, each of which listens on a socket in its own folder."""

import asyncio
import os
import socket
import struct
from pathlib import Path

_CREDENTIALS = struct.Struct("3i")  # The pid, uid and gid.


async def open_socket(
    path: Path, max_line_bytes: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    # Through a descriptor, since the folder's own path may be too long for a socket's address.
    folder = os.open(path.parent, os.O_PATH)
    try:
        short_path = f"/proc/self/fd/{folder}/{path.name}"
        return await asyncio.open_unix_connection(short_path, limit=max_line_bytes)
    finally:
        os.close(folder)


def peer_pid(writer: asyncio.StreamWriter) -> int:
    """Of the process that began to listen."""
    line = writer.get_extra_info("socket")
    credentials = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[0])
