"""The agent's connection to its keeper. It starts one, or replaces an older release's."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from roost import __version__, syscalls
from roost.keeper import wire
from roost.node.unix_sockets import open_socket, peer_pid

log = logging.getLogger(__name__)

_ATTEMPTS = 20
_RETRY_S = 0.05
_EXIT_WAIT_S = 2
_GIVE_WAY_S = 30
_MAX_LINE_BYTES = 2**24
_OURS = (wire.VERSION, __version__)
# Without `site` the keeper starts faster and stays smaller, but must be told where Roost is.
_BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from roost.keeper.main import main; main(*sys.argv[2:])"
)


class KeeperError(Exception):
    pass


class KeeperClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.statuses: list[wire.Status] = []
        self.runs: list[str] = []
        """These two are what the keeper knew when it was reached."""
        self._reader, self._writer = reader, writer
        self._pid = 0

    @classmethod
    async def connect(cls, folder: Path, env: Mapping[str, str]) -> "KeeperClient":
        # One that is just exiting holds the lock for a moment, and answers nobody.
        for attempt in range(_ATTEMPTS):
            with suppress(FileNotFoundError, ConnectionError):
                client = cls(*await open_socket(folder / wire.SOCKET_NAME, _MAX_LINE_BYTES))
                if await client._read_greeting(folder):
                    return client
            await asyncio.sleep(_RETRY_S if attempt else 0)
            await _start_keeper(folder, env)
        raise KeeperError(f"the keeper in {folder} does not answer")

    def send(self, message: wire.Order) -> None:
        if not self._writer.is_closing():
            self._writer.write(wire.encode(message))

    async def receive(self) -> wire.Message | None:
        """None once the keeper is gone."""
        try:
            line = await self._reader.readline()
        except ConnectionError:
            line = b""
        if line.endswith(b"\n"):
            return wire.decode(line)
        self._writer.close()
        return None

    async def close(self) -> None:
        self._writer.close()
        with suppress(ConnectionError):
            await self._writer.wait_closed()

    async def dismiss(self) -> None:
        """Hangs up on a keeper that has no runs left, and waits for it to exit."""
        loop, exited = asyncio.get_running_loop(), asyncio.Event()
        with suppress(ProcessLookupError, TimeoutError):
            pidfd = syscalls.pidfd_open(self._pid)
            loop.add_reader(pidfd, exited.set)
            try:
                await self.close()
                async with asyncio.timeout(_EXIT_WAIT_S):
                    await exited.wait()
            finally:
                loop.remove_reader(pidfd)
                os.close(pidfd)

    async def _read_greeting(self, folder: Path) -> bool:
        while message := await self.receive():
            match message:
                case wire.Hello() if message.version > wire.VERSION:
                    await self.close()
                    raise KeeperError(
                        f"the keeper speaks version {message.version} and this Roost version "
                        f"{wire.VERSION}; end process {message.pid}, which stops no task"
                    )
                case wire.Hello() if (message.version, message.release) != _OURS:
                    await self._replace(folder)
                    return False
                case wire.Hello():
                    self._pid = message.pid
                case wire.Status():
                    self.statuses.append(message)
                case wire.Listed():
                    self.runs = message.runs
                    return True
        return False

    async def _replace(self, folder: Path) -> None:
        """One that does not give way is killed. The next then adopts its tasks."""
        log.info("replacing the keeper of another release, which stops no task")
        pid = peer_pid(self._writer)
        self.send(wire.Become([*keeper_program(), str(folder.absolute())]))
        try:
            if await self._hangs_up():
                return
            log.warning("the keeper does not give way, so it is killed; its tasks run on")
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        finally:
            await self.close()

    async def _hangs_up(self) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(_GIVE_WAY_S):
                while await self._reader.read(2**16):  # What it says may be beyond us to decode.
                    pass
                return True
        return False


def keeper_program() -> list[str]:
    """A command that calls the keeper's `main`, with the words that follow."""
    source_root = Path(wire.__file__).parents[2]
    return [sys.executable, "-S", "-P", "-c", _BOOTSTRAP, str(source_root)]


@asynccontextmanager
async def starting_keeper(folder: Path, env: Mapping[str, str]) -> AsyncIterator[None]:
    """Starts one beside the block's work, unless one runs. `connect` tells what went wrong."""
    process = None
    with suppress(OSError):
        process = await _spawn_keeper(folder, env)
    try:
        yield
    finally:
        if process:
            await process.communicate()


async def _start_keeper(folder: Path, env: Mapping[str, str]) -> None:
    """Returns once it listens. It is then no child of ours."""
    process = await _spawn_keeper(folder, env)
    _, complaint = await process.communicate()
    if process.returncode:
        cause = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise KeeperError(f"the keeper cannot start: {cause}")


async def _spawn_keeper(folder: Path, env: Mapping[str, str]) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *keeper_program(),
        str(folder),
        env=env,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
