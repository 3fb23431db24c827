"""Group commit: one commit is in flight, and commands that arrive meanwhile share the next.

    idle --begin--> deciding --decided--> writing --committed--> idle
    any  --abort--> closed

A reply is released only by `committed`. Even a refusal waits, since it may rest on an earlier
command of its own batch, which a crash could still undo.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Literal

from roost.model.commands import Command, Overloaded, ReportAllocations, Result, Unavailable

Reply = Callable[[Result], None]
Phase = Literal["idle", "deciding", "writing", "closed"]

MAX_WAITING = 50_000
RECORDS_PER_COMMIT = 1000


class GroupCommit:
    def __init__(self, max_waiting: int = MAX_WAITING) -> None:
        self.phase: Phase = "idle"
        self._max_waiting = max_waiting
        self._waiting: deque[tuple[Command, Reply]] = deque()
        self._records = self._requests = 0  # Of those waiting. A request is any but a report.
        self._replies: list[Reply] = []
        self._results: Sequence[Result] = ()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def is_urgent(self) -> bool:
        """Whether more waits than some reports, to which others might be added."""
        return self._requests > 0 or self._records >= RECORDS_PER_COMMIT

    def submit(self, command: Command, reply: Reply) -> None:
        if self.phase == "closed":
            reply(Unavailable("this server no longer leads the cluster"))
        elif len(self._waiting) >= self._max_waiting:
            reply(Overloaded("the server has too many commands waiting; try again shortly"))
        else:
            self._waiting.append((command, reply))
            self._count(command, 1)

    def begin(self) -> list[Command]:
        self._move("idle", "deciding")
        commands: list[Command] = []
        before = self._records
        while self._waiting and before - self._records < RECORDS_PER_COMMIT:
            command, reply = self._waiting.popleft()
            self._count(command, -1)
            commands.append(command)
            self._replies.append(reply)
        return commands

    def decided(self, results: Sequence[Result]) -> None:
        self._move("deciding", "writing")
        self._results = results

    def committed(self) -> None:
        self._move("writing", "idle")
        replies, self._replies = self._replies, []
        for reply, result in zip(replies, self._results, strict=True):
            reply(result)

    def abort(self, reason: str) -> None:
        """The commit failed, or may have. Nobody can be told that their command took effect."""
        self.phase = "closed"
        replies = [*self._replies, *(reply for _, reply in self._waiting)]
        self._replies, self._waiting = [], deque()
        self._records = self._requests = 0
        for reply in replies:
            reply(Unavailable(reason))

    def _count(self, command: Command, sign: int) -> None:
        # A command has a cost of its own, whatever it holds: it is read, and it is answered.
        if isinstance(command, ReportAllocations):
            self._records += sign * (3 + len(command.reports))
        else:
            self._records += sign * 4
            self._requests += sign

    def _move(self, source: Phase, target: Phase) -> None:
        if self.phase != source:
            raise RuntimeError(f"a commit cannot go from {self.phase} to {target}")
        self.phase = target
