"""DNS over TCP: each message follows its length."""

import asyncio
import socket


async def send(peer: socket.socket, packet: bytes) -> None:
    await asyncio.get_running_loop().sock_sendall(peer, len(packet).to_bytes(2) + packet)


async def receive(peer: socket.socket) -> bytes:
    """Raises ConnectionError if the stream ends first."""
    return await _read(peer, int.from_bytes(await _read(peer, 2)))


async def _read(peer: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        # A read that finds data does not yield, so a fast sender would keep the loop to itself.
        await asyncio.sleep(0)
        if not (more := await asyncio.get_running_loop().sock_recv(peer, size - len(data))):
            raise ConnectionResetError
        data += more
    return bytes(data)
