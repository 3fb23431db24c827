"""The one interface for all that the cluster does by itself.

A controller looks after keys, such as jobs or nodes. It says which of them a set of writes may
matter to, and brings one up to date. It reads only records, so a pass may be repeated at any time,
and one over a settled key writes nothing. Waking a key needlessly costs such a pass; missing one
leaves it waiting.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from roost.core.slices import Sliced
from roost.core.workspace import Workspace
from roost.state.table import Row, Table
from roost.state.tables import Change


class Changes:
    """Writes by table, each as the old row and the new. None stands for no row."""

    def __init__(self, log: Iterable[Change]) -> None:
        self._by_table: dict[Table[Any], list[tuple[Any, Any]]] = {}
        for table, _, old, new in log:
            self._by_table.setdefault(table, []).append((old, new))

    def __getitem__(self, table: Table[Row]) -> Sequence[tuple[Row | None, Row | None]]:
        return self._by_table.get(table, ())

    def rows(self, table: Table[Row]) -> list[Row]:
        """Each as it was written, or as it was before it was deleted."""
        return [new or old for old, new in self._by_table.get(table, ())]

    def collects_garbage(self, work: Workspace) -> bool:
        clusters = self[work.clusters]
        return any(old and new and old.collected_ns != new.collected_ns for old, new in clusters)


class Outcome(NamedTuple):
    look_again_ns: int | None = None
    finished: bool = True  # If not, the key has another pass when others have had theirs.
    cost: int = 0  # Of the step's budget, on top of one for each write.


class Controller(ABC):
    name: ClassVar[str]
    is_swept: ClassVar[bool] = False  # Its keys get a pass now and then, to find missed wake-ups.

    def __init__(self, work: Workspace) -> None:
        self.work = work

    @abstractmethod
    def keys(self) -> Iterable[str]:
        """All of them, for a new leader."""

    @abstractmethod
    def woken_by(self, changes: Changes) -> Iterable[str]:
        """The writes of a key's own pass do not wake it, even if it is named."""

    @abstractmethod
    def reconcile(self, key: str, budget: int) -> Sliced[Outcome]:
        """Make about `budget` writes at most. If it raises, they are undone."""

    def rank(self, key: str) -> tuple[int, int]:
        """Of this controller's keys, the lowest goes first."""
        return 0, 0

    def is_retry(self, key: str) -> bool:
        """Whether a queued key waits for something, and is woken only to try again."""
        return False

    def next_in_line(self, key: str) -> Iterable[str]:
        """The keys to wake once this one has had its pass, however that went."""
        return ()

    def timer_fired(self, key: str) -> None:
        """The time has come that its last pass named."""
        return

    def give_up(self, key: str, error: str) -> None:
        """Its pass raised and was undone. Tell whoever waits for it."""
        return


class SimpleController(Controller):
    """One whose passes are short. Each is repeated until it writes nothing."""

    @abstractmethod
    def settle(self, key: str) -> int | None:
        """Do what is due, and return when something next will be."""

    def reconcile(self, key: str, budget: int) -> Sliced[Outcome]:
        written = len(self.work.log)
        look_again_ns = self.settle(key)
        yield
        return Outcome(look_again_ns, finished=len(self.work.log) == written)
