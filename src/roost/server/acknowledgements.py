"""How far each peer has applied what it was told of the overlay.

Only the leader's memory holds this. A new leader counts every peer as behind until it has confirmed
the whole view that its new link begins with. A peer that had no news is not behind.

While something waits for the peers, the core is told how they stand: after each commit, when the
slowest have moved on, and when a fenced peer has. It judges what follows, and only that is written.
"""

from collections.abc import Callable, Iterable

from roost.core.network import fences
from roost.model.commands import Command, NoteApplied, Receipt, Result
from roost.protocol.commit import Reply
from roost.state.tables import Tables


class Acknowledgements:
    def __init__(self, state: Tables, submit: Callable[[Command, Reply], None]) -> None:
        self._state, self._submit = state, submit
        self._index = state.index
        self._behind = dict.fromkeys((each.node_id for each in state.peers), 0)
        self._owed: dict[str, int] = {}  # The latest news of each that is behind.
        self._slowest: set[str] = set()
        self._is_awaited = self._is_due = self._is_submitted = False

    @property
    def standing(self) -> NoteApplied:
        return NoteApplied(self._index, dict(self._behind))

    @property
    def is_on_its_way(self) -> bool:
        """Whether the core has yet to be told something that it may act on."""
        return self._is_due or self._is_submitted

    def committed(self, with_news: Iterable[str], is_awaited: bool) -> None:
        """`with_news` are the nodes whose view has changed, be they linked or not."""
        before, self._index = self._index, self._state.index
        for node_id in with_news:
            if self._state.peers.get(node_id):
                self._behind.setdefault(node_id, before)
                self._owed[node_id] = self._index
            else:
                self._forget(node_id)
        self._is_due = self._is_awaited = is_awaited
        self._tell_core()

    def doubt(self, node_id: str) -> None:
        """It has a new link, and its kernel may hold anything."""
        if self._state.peers.get(node_id):
            self._behind[node_id] = 0

    def sent_all(self, node_id: str) -> None:
        self._behind.setdefault(node_id, self._index)
        self._owed[node_id] = self._index

    def hear(self, node_id: str, index: int) -> None:
        if node_id not in self._owed or index < self._behind[node_id]:
            return
        self._behind[node_id] = index
        if index >= self._owed[node_id]:
            self._forget(node_id)
        was_last = len(self._slowest) == 1 and node_id in self._slowest
        self._slowest.discard(node_id)
        peer = self._state.peers.get(node_id)
        if was_last or (peer and peer.fence_index):
            self._is_due = self._is_awaited
            self._tell_core()

    def _forget(self, node_id: str) -> None:
        self._behind.pop(node_id, None)
        self._owed.pop(node_id, None)

    def _tell_core(self) -> None:
        if self._is_due and not self._is_submitted:
            standing = self.standing
            in_touch = fences.behind_in_touch(self._state, standing)
            least = min(in_touch.values(), default=0)
            self._slowest = {node_id for node_id, index in in_touch.items() if index == least}
            self._is_due, self._is_submitted = False, True
            self._submit(standing, self._answered)

    def _answered(self, result: Result) -> None:
        self._is_submitted = False
        if isinstance(result, Receipt):  # If not, the next commit tries again.
            self._tell_core()
