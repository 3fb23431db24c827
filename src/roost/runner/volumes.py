"""The server's orders to create and delete volumes, until each has been carried out.

They are not stored, since the server repeats them on every link. A volume has one change under way
at a time, and is not deleted while an allocation that leases it may still use it.
"""

from collections.abc import Iterable

from roost.model.messages import Assignments, VolumeOrder, VolumeReport
from roost.runner.events import ChangeVolume
from roost.runner.records import AllocationRecord


def held_volumes(allocations: Iterable[AllocationRecord]) -> set[str]:
    alive = (each for each in allocations if not each.has_ended)
    return {lease.volume_id for each in alive for lease in each.assignment.volumes}


class VolumeOrders:
    def __init__(self) -> None:
        self._waiting: dict[str, VolumeOrder] = {}
        self._under_way: dict[str, VolumeOrder] = {}
        self._reports: list[VolumeReport] = []

    def assign(self, message: Assignments) -> None:
        if message.since is None:
            self._waiting = {}
        self._waiting |= {order.id: order for order in (*message.volumes, *message.discards)}

    def finished(self, report: VolumeReport) -> None:
        order = self._under_way.pop(report.id, None)
        # The server would take a failure to create for a failure of the deletion that followed.
        if self._waiting.get(report.id, order) == order:
            self._waiting.pop(report.id, None)
            self._reports.append(report)

    def begin(self, allocations: Iterable[AllocationRecord]) -> list[ChangeVolume]:
        if not self._waiting:
            return []
        held = held_volumes(allocations)
        ready = [
            order
            for id, order in self._waiting.items()
            if id not in self._under_way and (order.order == "create" or id not in held)
        ]
        for order in ready:
            self._under_way[order.id] = self._waiting.pop(order.id)
        return [ChangeVolume(order) for order in ready]

    def take_reports(self) -> tuple[VolumeReport, ...]:
        reports, self._reports = tuple(self._reports), []
        return reports
