"""A task's output, read through the server."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from roost.cli.client import Client, route

_FIRST_TAIL_BYTES = 2**13


@dataclass(frozen=True)
class TaskLog:
    client: Client
    allocation_id: str
    task: str
    stream: Literal["stdout", "stderr"]

    def read(self, last_bytes: int | None = None, *, follow: bool = False) -> Iterator[bytes]:
        """All that the node has kept, or its end."""
        return self.client.stream(
            route("client", "fs", "logs", self.allocation_id),
            task=self.task,
            type=self.stream,
            origin="start" if last_bytes is None else "end",
            offset=last_bytes or 0,
            follow="true" if follow else "false",
            plain="true",
        )

    def tail(self, lines: int) -> bytes:
        """The last `lines` lines. The API counts in bytes, so ask for more until they are there."""
        size = _FIRST_TAIL_BYTES
        while lines:
            end = b"".join(self.read(size))
            pieces = end.removesuffix(b"\n").rsplit(b"\n", lines)
            if len(pieces) > lines:
                return end[len(pieces[0]) + 1 :]
            if len(end) < size:
                return end
            size *= 8
        return b""
