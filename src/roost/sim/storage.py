"""What is really on a simulated machine's disk. It outlasts the agent, the server and the power."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from roost.model.messages import VolumeOrder, VolumeReport
from roost.model.volume import NodeData, VolumeLease, VolumeSpec
from roost.runner.events import StartRun

TORN = -1  # In place of a count of writes, for a copy that is not whole.


class Storage:
    def __init__(self) -> None:
        self.records = NodeData()
        self.volumes: dict[str, VolumeSpec] = {}  # The folders that the agent has made, by id.
        self.written: set[str] = set()  # The volumes on which a task has started.
        self.writes: dict[str, int] = {}  # How many of its volume's writes each folder has.
        self.arrivals: set[str] = set()  # The allocations whose disk has come from another node.
        self.disks: set[str] = set()  # The allocations that have a sticky disk with data.
        self.heirs: set[str] = set()  # Those that took theirs over from another.
        self.on_loss: Callable[[str], None] = lambda _: None  # Of a volume's data, or a disk's.

    def recall(self) -> NodeData:
        return replace(self.records, folders={id: path_of(id) for id in self.volumes})

    def is_filling(self, volume_id: str) -> bool:
        states = (each.state for each in self.records.volumes if each.id == volume_id)
        return next(states, "") in ("incoming", "importing")

    def touch(self, leases: Iterable[VolumeLease]) -> None:
        """Every start and every end of a task is a write."""
        for id in (each.volume_id for each in leases if each.volume_id in self.volumes):
            self.writes[id] = self.writes.get(id, 0) + 1

    def write(self, start: StartRun) -> None:
        id, disk = start.assignment.id, start.job.groups[0].ephemeral_disk
        self.written.update(lease.volume_id for lease in start.assignment.volumes)
        if disk.is_kept and id not in self.disks:
            if id in self.arrivals:
                self.heirs.add(id)
            elif source := next((each for each in start.inherits if each in self.disks), None):
                self.disks.remove(source)
                self.heirs.add(id)
            self.disks.add(id)

    def delete_files(self, allocation_id: str) -> None:
        if allocation_id in self.disks:
            self.disks.remove(allocation_id)
            self.on_loss(allocation_id)

    def change_volume(self, order: VolumeOrder) -> VolumeReport:
        if order.order == "create":
            self.volumes[order.id] = order.spec
            return VolumeReport(order.id, "created", path_of(order.id))
        if order.id in self.written or self.writes.get(order.id, 0) > 0:
            if order.order == "discard":
                return VolumeReport(order.id, "kept", path_of(order.id))
            self.written.discard(order.id)
            self.on_loss(order.id)
        self.volumes.pop(order.id, None)
        self.writes.pop(order.id, None)
        return VolumeReport(order.id, "deleted")


def path_of(volume_id: str) -> str:
    return f"/volumes/{volume_id[:4]}"
