"""What a set of servers survives, when each has a vote in etcd and a write needs a majority."""

from collections.abc import Sequence
from typing import NamedTuple

_ADD = "`roost join-token create --server`"


class Voter(NamedTuple):
    name: str
    is_up: bool


def majority(voters: int) -> int:
    return voters // 2 + 1


def spare(voters: Sequence[Voter]) -> int:
    """How many more may be lost. Below zero, there is no quorum."""
    return sum(each.is_up for each in voters) - majority(len(voters))


def summary(voters: Sequence[Voter]) -> str:
    total, more = len(voters), spare(voters)
    down = [each.name for each in voters if not each.is_up]
    if total == 1:
        return f"One server survives no loss. {_ADD} lets another join."
    if total == 2 and not down:
        return f"Two servers survive no loss: if either stops, so does the other. {_ADD} adds one."
    if not down:
        return f"These {total} servers survive the loss of {more}."
    up, names = f"With {total - len(down)} of {total} servers up", " and ".join(down)
    if more < 0:
        return (
            f"{up} there is no quorum. Start {names}, or if that cannot be done, "
            "run `roost server recover` on one that is left."
        )
    outlook = f"the loss of {more} more" if more else "no further loss"
    return (
        f"{up}, the cluster survives {outlook}. Start {names}, or run "
        f"`roost server remove {down[0]}` and let another join."
    )


def objection_to_removing(voters: Sequence[Voter], name: str) -> str:
    """Empty if the rest would have a quorum."""
    rest = [each for each in voters if each.name != name]
    if not rest:
        return f"{name} is the only server, and cannot be removed"
    if spare(rest) < 0:
        down = " and ".join(each.name for each in rest if not each.is_up)
        return (
            f"the quorum needs {name}: without it {sum(each.is_up for each in rest)} of "
            f"{len(rest)} servers would be up; first start or remove {down}"
        )
    return ""


def objection_to_recovering(voters: Sequence[Voter]) -> str:
    """Empty unless the servers can go on as they are, which loses nothing."""
    if len(voters) > 1 and spare(voters) >= 0:
        return (
            f"{sum(each.is_up for each in voters)} of {len(voters)} servers, counting this one, "
            "are a quorum and need no recovery; `roost server remove` drops one that is lost"
        )
    return ""
