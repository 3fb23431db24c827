"""A move of volumes to another node."""

from typing import Literal

from roost.model.record import Record, Stored

MoveStage = Literal["copying", "waiting", "stopping", "finishing", "done", "failed", "cancelled"]


class Copy(Record, frozen=True):
    name: str
    source_id: str
    target_id: str = ""  # Empty if the move was refused.


class MoveOptions(Record, frozen=True):
    bytes_per_second: int = 0  # 0 is no limit.
    force: bool = False  # Stop the users without waiting for their turn.


class VolumeMove(Stored, frozen=True, kw_only=True):
    id: str
    namespace: str
    copies: tuple[Copy, ...]
    from_node_id: str
    to_node_id: str  # Empty if a drain found no node.
    options: MoveOptions = MoveOptions()
    of_drain: bool = False
    stage: MoveStage = "copying"
    reason: str = ""  # Why it failed, or what holds it up.
    jobs: tuple[str, ...] = ()  # Those that waited for it in its latest pause.

    # A pass brings the copies up to date once. Only the report of this one is believed.
    pass_id: int = 0
    passes: int = 0  # That have succeeded.
    pass_took_ns: int = 0  # The latest of them.
    pass_ended_ns: int = 0
    size_bytes: int = 0
    troubled_ns: int = 0  # Since when no pass has succeeded, for an error or a silent node.
    retry_ns: int = 0  # No pass begins until this is 0 again.
    pauses: int = 0
    paused_ns: int = 0  # When the latest began.
    pause_took_ns: int = 0

    @property
    def active(self) -> bool:
        return self.stage not in ("done", "failed", "cancelled")

    @property
    def is_paused(self) -> bool:
        return self.stage in ("stopping", "finishing")

    @property
    def wants_pass(self) -> bool:
        return self.stage in ("copying", "finishing") and not self.retry_ns

    @property
    def source_ids(self) -> list[str]:
        return [each.source_id for each in self.copies]
