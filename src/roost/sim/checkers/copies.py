"""Invariant 8, for volumes that move: a task gets every write, and the newest copy is not deleted.

It judges by what is really in the folders. After a restore, a server that has given up waiting for
a node may start a task on an older copy. The copies of that volume can then no longer be compared.
"""

from collections.abc import Iterator

from roost.model.backup import Restore
from roost.model.commands import DeleteVolume
from roost.model.volume import Volume
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.keeper import Keeper, Run
from roost.sim.server import Commit
from roost.sim.storage import TORN
from roost.sim.trace import Violation

_RULE = "invariant 8"


class Copies(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._lineage: dict[str, str] = {}  # Of each folder that a move has concerned.
        self._restored: set[str] = set()
        self._forked: set[str] = set()
        self._deleted: set[str] = set()  # The lineages of which a user deleted a copy.

    def committed(self, commit: Commit) -> None:
        for _, _, _, new in commit.writes:
            if isinstance(new, Volume) and new.first_id:
                source = self._source_of(new)
                if source and new.id not in self._lineage:
                    self._lineage[new.id] = self._lineage.setdefault(source, source)
                if (
                    len([v for v in self.state.volumes if v.lineage == new.lineage and v.has_data])
                    > 1
                ):
                    raise Violation(_RULE, f"two copies of {new.spec.name} count")
            elif isinstance(new, Restore):
                self._follow_restore(new)
        asked = (each.id for each in commit.commands if isinstance(each, DeleteVolume))
        self._deleted.update(self._lineage.get(id, id) for id in asked)
        for claim in self.state.claims if self._lineage else ():
            if claim.volume_id and (volume := self.state.volumes[claim.volume_id]).is_spare:
                raise Violation(_RULE, f"a copy of {volume.spec.name} is claimed, and is no good")

    def _follow_restore(self, restore: Restore) -> None:
        self._lineage.setdefault(restore.volume_id, restore.volume_id)
        self._restored.add(restore.volume_id)
        if restore.stage == "done" and (old := restore.replaced_id):
            self.evidence.trace.mark("volume replaced by a backup")
            self._deleted.add(self._lineage.setdefault(old, old))
            users = (each for each in self.state.allocations if not each.ended)
            if any(lease.volume_id == old for each in users for lease in each.volumes):
                raise Violation(_RULE, f"{restore.name} is replaced while it is in use")

    def _source_of(self, copy: Volume) -> str:
        """What a backup puts in a volume's place is no copy of it, but begins a history."""
        copies = (each for move in self.state.volume_moves for each in move.copies)
        return next((each.source_id for each in copies if each.target_id == copy.id), "")

    def started(self, keeper: Keeper, run: Run) -> None:
        for id in (each.volume_id for each in run.assignment.volumes):
            lineage = self._lineage.get(id)
            if lineage is None or lineage in self._forked or id not in keeper.storage.volumes:
                continue
            own, name = keeper.storage.writes.get(id, 0), keeper.storage.volumes[id].name
            if own == TORN:
                raise Violation(_RULE, f"{run.name[:4]} starts on a torn copy of {name}")
            for node_id, writes in self._others(id):
                if writes > own and self._is_excused(node_id, keeper):
                    self._forked.add(lineage)
                elif writes > own:
                    text = (
                        f"{run.name[:4]} starts on a copy of {name} that is older than {node_id}'s"
                    )
                    raise Violation(_RULE, text)
            if id != lineage:
                self.evidence.trace.mark("task started on a volume that had moved")

    def data_deleted(self, keeper: Keeper, id: str) -> None:
        lineage = self._lineage.get(id)
        is_in_backup = id in self._restored and keeper.storage.writes.get(id) == 1
        if lineage and lineage not in self._deleted | self._forked and not is_in_backup:
            if all(writes < keeper.storage.writes[id] for _, writes in self._others(id)):
                raise Violation(_RULE, f"{keeper.node.name} deletes the newest copy of {id[:4]}")
            self.evidence.trace.mark("spare copy of a volume deleted")

    def _others(self, volume_id: str) -> Iterator[tuple[str, int]]:
        for node_id, keeper in self.evidence.keepers.items():
            for id, writes in keeper.storage.writes.items():
                if id != volume_id and self._lineage.get(id) == self._lineage[volume_id]:
                    yield node_id, writes

    def _is_excused(self, node_id: str, starter: Keeper) -> bool:
        """Neither the server nor the starter could know of a move that a restore has hidden."""
        records = self.evidence.keepers[node_id].storage.records
        is_unheard = records.epoch != self.state.cluster.epoch
        node = self.state.nodes.get(node_id)
        has_moved_on = starter.storage.records.epoch != records.epoch
        return is_unheard and has_moved_on and not (node and node.status == "ready")
