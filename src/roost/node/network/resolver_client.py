"""The agent's side of the resolver: it starts one when needed, and keeps it told and alive.

A resolver holds nothing that the agent cannot say again. So one that hangs, or speaks another
version, is simply replaced.
"""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from roost import syscalls
from roost.host.child_environment import python_environment
from roost.node.unix_sockets import open_socket, peer_pid
from roost.resolver import wire
from roost.resolver.wire import Listener, Service, Zones

__all__ = ["Listener", "ResolverClient", "ResolverError", "Service", "Zones", "resolv_conf"]

log = logging.getLogger(__name__)

_ATTEMPTS = 10
_RETRY_S = 0.1
_REVIVE_RETRY_S = 2
_ANSWER_WAIT_S = 10
_EXIT_WAIT_S = 2
_BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from roost.resolver.main import main; main(sys.argv[2])"
)


class ResolverError(Exception):
    pass


def resolv_conf(searches: Sequence[str] = (), options: Sequence[str] = ()) -> str:
    """A task's /etc/resolv.conf. What the job's `dns` block leaves out is as on the host."""
    try:
        host = Path(wire.HOST_CONF).read_text(errors="replace")
    except OSError:
        host = ""
    if not searches:
        searches = [[], *wire.conf_values(host, "search", "domain")][-1]
    if not options:
        options = [option for line in wire.conf_values(host, "options") for option in line]
    # With our domain first, no client asks the world for a service, whatever its `ndots`.
    lines = [f"nameserver {wire.ADDRESS}", " ".join(["search", wire.DOMAIN, *searches])]
    if options:
        lines.append(" ".join(["options", *options]))
    return "".join(" ".join(line.split()) + "\n" for line in lines)


class ResolverClient:
    """Does nothing until the first `update`, so a resolver that is there keeps its answers."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._wanted = wire.Update({}, {})
        self._connection: _Connection | None = None
        self._guard: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    async def update(self, zones: Zones, listeners: Mapping[str, Listener]) -> dict[str, str]:
        """Makes this the resolver's whole state; `listeners` is by allocation id.

        On return the sockets of these listeners are open, and all others closed, so that their
        namespaces can go. The result says, by allocation id, why a listener could not be opened.
        Raises ResolverError if no resolver can be started, and keeps trying.
        """
        joined = {zone for listener in listeners.values() for zone in listener.zones}
        # A resolver that an earlier agent started may not see this one's mounts.
        root = f"/proc/{os.getpid()}/root"
        self._wanted = wire.Update(
            {name: dict(zone) for name, zone in zones.items() if name in joined},
            {
                allocation: each._replace(namespace=f"{root}{Path(each.namespace).absolute()}")
                for allocation, each in listeners.items()
            },
        )
        try:
            return await self._deliver()
        finally:
            if listeners and (self._guard is None or self._guard.done()):
                self._guard = asyncio.create_task(self._keep_alive())

    async def close(self) -> None:
        """Hangs up. The resolver goes on answering, or exits if it has no listeners."""
        if guard := self._guard:
            self._guard = None
            guard.cancel()
            await asyncio.wait([guard])
        async with self._turn:
            self._hang_up()

    async def dismiss(self) -> None:
        """Ends the folder's resolver, if there is one, with all of its listeners."""
        await self.close()
        if connection := await _Connection.open(self._folder):
            await connection.kill()

    async def _deliver(self) -> dict[str, str]:
        async with self._turn:
            complaint = ""
            for attempt in range(_ATTEMPTS):
                self._connection = self._connection or await _Connection.open(self._folder)
                if self._connection:
                    with suppress(ConnectionError):
                        return await self._exchange(self._connection)
                elif not self._wanted.listeners:
                    return {}
                elif complaint:
                    raise ResolverError(f"the resolver cannot start: {complaint}")
                else:
                    # One that is just exiting holds the lock for a moment, and answers nobody.
                    await asyncio.sleep(_RETRY_S if attempt > 1 else 0)
                    complaint = await _start_resolver(self._folder)
            raise ResolverError(f"the resolver in {self._folder} does not answer")

    async def _exchange(self, connection: "_Connection") -> dict[str, str]:
        try:
            return await connection.apply(self._wanted)
        except BaseException:
            self._hang_up()  # Or a late answer would be taken for that to the next update.
            raise

    async def _keep_alive(self) -> None:
        while self._wanted.listeners:
            if self._connection:
                await self._connection.lost.wait()
            await asyncio.sleep(_RETRY_S)
            try:
                for allocation, cause in (await self._deliver()).items():
                    log.warning("allocation %s has no DNS: %s", allocation, cause)
            except ResolverError as error:
                log.warning("%s", error)
                await asyncio.sleep(_REVIVE_RETRY_S)

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.lost = asyncio.Event()
        """Set when the process has exited, or we have hung up."""
        self._reader, self._writer = reader, writer
        self._greeted = False
        self._pidfd = syscalls.pidfd_open(peer_pid(writer))
        asyncio.get_running_loop().add_reader(self._pidfd, self._on_exit)

    @classmethod
    async def open(cls, folder: Path) -> "_Connection | None":
        """None if no resolver is there."""
        try:
            reader, writer = await open_socket(folder / wire.SOCKET_NAME, wire.MAX_LINE_BYTES)
            try:
                return cls(reader, writer)
            except OSError:
                writer.close()
                raise
        except (FileNotFoundError, ConnectionError, ProcessLookupError):
            return None
        except OSError as error:
            raise ResolverError(f"cannot reach the resolver in {folder}: {error}") from None

    async def apply(self, update: wire.Update) -> dict[str, str]:
        """Raises ConnectionError if the resolver is gone, or had to be ended."""
        with suppress(TimeoutError, ValueError):
            async with asyncio.timeout(_ANSWER_WAIT_S):
                self._greeted = self._greeted or await self._receive() == wire.Hello(wire.VERSION)
                if self._greeted:
                    self._writer.write(wire.encode(update))
                    if isinstance(answer := await self._receive(), wire.Applied):
                        return answer.failures
        await self.kill()
        raise ConnectionAbortedError

    async def kill(self) -> None:
        with suppress(ProcessLookupError, TimeoutError):
            syscalls.pidfd_send_signal(self._pidfd, signal.SIGKILL)
            async with asyncio.timeout(_EXIT_WAIT_S):
                await self.lost.wait()
        self.close()

    def close(self) -> None:
        if self._pidfd >= 0:
            self._on_exit()
            os.close(self._pidfd)
            self._pidfd = -1
            self._writer.close()

    def _on_exit(self) -> None:
        asyncio.get_running_loop().remove_reader(self._pidfd)
        self.lost.set()

    async def _receive(self) -> wire.Message:
        if self.lost.is_set() or not (line := await self._reader.readline()).endswith(b"\n"):
            raise ConnectionResetError
        return wire.decode(line)


async def _start_resolver(folder: Path) -> str:
    """Returns once it listens, as no child of ours, or with the reason why it does not."""
    source_root = Path(wire.__file__).parents[2]
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _BOOTSTRAP, str(source_root), str(folder)),
            env=python_environment(),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        return str(error)
    _, complaint = await process.communicate()
    return complaint.decode(errors="replace").strip().rpartition("\n")[2]
