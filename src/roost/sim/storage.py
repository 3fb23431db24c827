"""What is really on a simulated machine's disk. It outlasts the agent, the server and the power."""

from collections.abc import Callable

from msgspec.structs import replace

from roost.model.messages import VolumeOrder, VolumeReport
from roost.model.volume import NodeData, VolumeSpec
from roost.runner.events import StartRun


class Storage:
    def __init__(self) -> None:
        self.records = NodeData()
        self.volumes: dict[str, VolumeSpec] = {}  # The folders that the agent has made, by id.
        self.written: set[str] = set()  # The volumes on which a task has started.
        self.disks: set[str] = set()  # The allocations that have a sticky disk with data.
        self.heirs: set[str] = set()  # Those that took theirs over from another.
        self.on_loss: Callable[[str], None] = lambda _: None  # Of a volume's data, or a disk's.

    def recall(self) -> NodeData:
        return replace(self.records, folders={id: _path(id) for id in self.volumes})

    def write(self, start: StartRun) -> None:
        id, disk = start.assignment.id, start.job.groups[0].ephemeral_disk
        self.written.update(lease.volume_id for lease in start.assignment.volumes)
        if disk.is_kept and id not in self.disks:
            if source := next((each for each in start.inherits if each in self.disks), None):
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
            return VolumeReport(order.id, "created", _path(order.id))
        if order.id in self.written:
            if order.order == "discard":
                return VolumeReport(order.id, "kept", _path(order.id))
            self.written.remove(order.id)
            self.on_loss(order.id)
        self.volumes.pop(order.id, None)
        return VolumeReport(order.id, "deleted")


def _path(volume_id: str) -> str:
    return f"/volumes/{volume_id[:4]}"
