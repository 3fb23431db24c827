"""A container's terminal. The runtime makes it, and a *relay* copies its output to the log."""

import os
import socket
from pathlib import Path

_HANDOVER_S = 10


class Console:
    """The socket on which the runtime hands over its end of the terminal."""

    def __init__(self, address: Path) -> None:
        self.address = str(address)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.address)
        self._listener.listen()
        self._listener.settimeout(_HANDOVER_S)

    def spawn_relay(self, cat: str, env: dict[str, str]) -> int:
        """It exits by itself once the container's processes are gone, and all is copied."""
        with self._listener, self._listener.accept()[0] as connection:
            terminal = socket.recv_fds(connection, 4096, 1)[1][0]
        os.set_inheritable(terminal, False)
        streams = [
            (os.POSIX_SPAWN_DUP2, terminal, 0),
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),  # A terminal ends with an error.
        ]
        return os.posix_spawn(cat, ["cat"], env, file_actions=streams)
