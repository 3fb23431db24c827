"""The resolver's life: the process that calls `main(FOLDER)` leaves a resolver listening there.

Its stderr closes once the resolver listens, or has said why it cannot. A resolver obeys one agent
at a time, the newest. It exits when it has neither listeners nor an agent, or its folder is gone.
"""

import asyncio
import fcntl
import os
import resource
import socket
import sys
from contextlib import closing, suppress
from pathlib import Path

from roost.resolver import wire
from roost.resolver.consul import CatalogueFile, View
from roost.resolver.endpoint import Endpoint

_FOLDER_CHECK_S = 1
_FIRST_AGENT_WAIT_S = 10


class Resolver:
    def __init__(self) -> None:
        self._endpoints: dict[str, Endpoint] = {}
        self._catalogue = CatalogueFile(Path("..", wire.CATALOGUE_NAME))
        self._agent: asyncio.StreamWriter | None = None
        self._turn = asyncio.Lock()
        self._unwanted = asyncio.Event()

    async def serve(self, control: socket.socket, lock: int) -> None:
        server = await asyncio.start_unix_server(
            self._obey, sock=control, limit=wire.MAX_LINE_BYTES
        )
        asyncio.get_running_loop().call_later(_FIRST_AGENT_WAIT_S, self._exit_if_unwanted)
        with closing(server):
            while os.fstat(lock).st_nlink and not self._unwanted.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(_FOLDER_CHECK_S):
                        await self._unwanted.wait()

    def _exit_if_unwanted(self) -> None:
        if not self._agent and not self._endpoints:
            self._unwanted.set()

    async def _obey(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._agent:
            self._agent.close()
        self._agent = writer
        with closing(writer), suppress(ConnectionError, ValueError):
            writer.write(wire.encode(wire.Hello(wire.VERSION)))
            while isinstance(update := wire.decode(await reader.readline()), wire.Update):
                async with self._turn:
                    if self._agent is not writer:
                        return
                    failures = await self._apply(update)
                writer.write(wire.encode(wire.Applied(failures)))
                await writer.drain()
        if self._agent is writer:
            self._agent = None
            self._exit_if_unwanted()

    async def _apply(self, update: wire.Update) -> dict[str, str]:
        for allocation, endpoint in list(self._endpoints.items()):
            listener = update.listeners.get(allocation)
            if listener and endpoint.is_at(listener):
                endpoint.listener, endpoint.zones = listener, update.zones
            else:
                await self._endpoints.pop(allocation).close()
        failures = {}
        for allocation, listener in update.listeners.items():
            if allocation not in self._endpoints:
                catalogue = View(self._catalogue, allocation)
                try:
                    self._endpoints[allocation] = Endpoint(listener, update.zones, catalogue)
                except OSError as error:
                    failures[allocation] = f"cannot listen for DNS queries: {error}"
                await asyncio.sleep(0)
        return failures


def main(folder_name: str) -> None:
    # Before it listens, since the agent learns our process id from the socket.
    if os.fork():
        os._exit(0)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    control = socket.socket(socket.AF_UNIX)
    try:
        Path(folder_name).mkdir(mode=0o700, parents=True, exist_ok=True)
        os.chdir(folder_name)
        lock = os.open("lock", os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        crash_log = os.open("crash.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        # A relative path, since the folder's own may be too long for a socket's address.
        Path(wire.SOCKET_NAME).unlink(missing_ok=True)
        control.bind(wire.SOCKET_NAME)
        control.listen()
    except BlockingIOError:
        return
    except OSError as error:
        sys.exit(str(error))
    os.dup2(crash_log, sys.stderr.fileno())
    asyncio.run(Resolver().serve(control, lock))
