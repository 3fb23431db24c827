"""Links between nodes and the server, which behave as TCP does.

Each direction delivers in order. A partition holds messages back; they are lost only with their
link. Even the news that a link has closed must cross the network.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Generic, TypeVar

from roost.model.record import MILLISECOND
from roost.sim.clock import Clock, Process

Message = TypeVar("Message")


class Route:
    """One direction between two machines."""

    def __init__(self, clock: Clock, random: Random) -> None:
        self.blocked = False
        self._clock = clock
        self._random = random
        self._in_flight: deque[Callable[[], None]] = deque()

    def carry(self, arrival: Callable[[], None]) -> None:
        if not self._in_flight:
            self._clock.after(int(self._random.random() * 80 * MILLISECOND), self._deliver)
        self._in_flight.append(arrival)

    def unblock(self) -> None:
        self.blocked = False
        self._deliver()

    def _deliver(self) -> None:
        while self._in_flight and not self.blocked:
            self._in_flight.popleft()()


class Pipe(Generic[Message]):
    """One direction of one link. Its reader is handed None when the link has ended."""

    def __init__(
        self, route: Route, reader: Process, read: Callable[[Message | None], None]
    ) -> None:
        self.open = True
        self._route, self._reader, self._read = route, reader, read
        self._severed = False

    def send(self, message: Message) -> None:
        if self.open:
            self._route.carry(partial(self._arrive, message))

    def close(self) -> None:
        if self.open:
            self.open = False
            self._route.carry(partial(self._arrive, None))

    def sever(self) -> None:
        """Close, and lose what is on its way."""
        self._severed = True
        self.close()

    def _arrive(self, message: Message | None) -> None:
        if message is None or not self._severed:
            self._reader.run(partial(self._read, message))
