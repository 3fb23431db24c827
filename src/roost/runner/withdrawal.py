"""Takes an allocation out of traffic before one of its tasks restarts, whoever asked for that.

A stop begins at the server, which withdraws the allocation before it tells the node. A restart
begins here, so the node reports the allocation as out and waits for the server's word that every
node knows. From then on it is as a stop: busy connections finish, the shutdown delay passes, and
the task is signalled. Without a server the wait ends by itself, since nobody could be told anyway.
"""

from msgspec.structs import replace

from roost.model.record import SECOND
from roost.runner.lifecycle import awaits_restart
from roost.runner.records import AllocationRecord
from roost.runner.traffic import LINGER_NS

SERVER_PATIENCE_NS = 7 * SECOND  # More than the server itself waits for a slow node.


def begun(before: AllocationRecord, after: AllocationRecord, now_ns: int) -> AllocationRecord:
    """Begins the wait if a change has marked a task to restart."""
    marked = any(
        record.is_to_restart and not before.tasks[name].is_to_restart
        for name, record in after.tasks.items()
    )
    if marked and (after.group.service_names or after.assignment.attachments):
        return replace(after, withdrawing_since_ns=now_ns, lingers_until_ns=0)
    return after


def advance(allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
    since_ns = allocation.withdrawing_since_ns
    if not since_ns:
        return allocation
    if allocation.ending or not awaits_restart(allocation):
        return replace(allocation, withdrawing_since_ns=0)
    is_done = allocation.assignment.withdrawal_done == since_ns
    if not is_done and since_ns <= now_ns < since_ns + SERVER_PATIENCE_NS:
        return allocation
    until_ns = now_ns + LINGER_NS if allocation.assignment.attachments else 0
    return replace(allocation, withdrawing_since_ns=0, lingers_until_ns=until_ns)


def is_waiting(allocation: AllocationRecord) -> bool:
    return bool(allocation.withdrawing_since_ns or allocation.lingers_until_ns)


def deadline_ns(allocation: AllocationRecord) -> int:
    """0 if the server's word is not awaited."""
    since_ns = allocation.withdrawing_since_ns
    return since_ns and since_ns + SERVER_PATIENCE_NS
