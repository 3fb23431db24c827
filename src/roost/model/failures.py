"""When a group's tasks have lately failed on a node."""

from roost.model.record import Stored


class Failures(Stored, frozen=True, kw_only=True):
    job: str
    group: str
    hash: str  # Of the settings that force a replacement, so that new tasks start clean.
    node_id: str
    times_ns: tuple[int, ...]  # Oldest first.

    @property
    def key(self) -> str:
        return failures_key(self.job, self.group, self.hash, self.node_id)


def failures_key(job: str, group: str, hash: str, node_id: str) -> str:
    # Guards against: failures are keyed by job alone
    return "\0".join((job, group, hash, node_id))
