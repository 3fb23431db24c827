"""Moving each node's silence, drain and removal along."""

from collections.abc import Iterable, Iterator

from roost.core import nodes
from roost.core.controllers.base import Changes, SimpleController
from roost.model.allocation import Allocation
from roost.model.volume import Claim


class Nodes(SimpleController):
    name = "nodes"

    def keys(self) -> Iterable[str]:
        return [node.id for node in self.work.nodes]

    def woken_by(self, changes: Changes) -> Iterator[str]:
        work = self.work
        if changes.collects_garbage(work):
            yield from self.keys()
        yield from (node.id for node in changes.rows(work.nodes))
        yield from (node.id for node in work.evacuating[True])
        yield from filter(None, (self._node_of(old) for old, _ in changes[work.claims] if old))
        for old, new in changes[work.allocations]:
            if old and new and new.ended and not old.ended and self._is_awaited(new):
                yield new.node_id
            if old and old.awaited_disk and not (new and new.awaited_disk):
                yield from (each.id for each in work.disturbed_nodes[True] if each.drain)

    def settle(self, key: str) -> int | None:
        return nodes.visit(self.work, key)

    def _node_of(self, claim: Claim) -> str:
        volume = self.work.volumes.get(claim.volume_id)
        return volume.node_id if volume else claim.bind_node_id

    def _is_awaited(self, ended: Allocation) -> bool:
        """Its end may complete a drain, or leave a volume that was never used."""
        node = self.work.nodes.get(ended.node_id)
        volumes = (self.work.volumes.get(each.volume_id) for each in ended.volumes)
        return bool(node and not node.takes_work) or any(each and each.unused for each in volumes)
