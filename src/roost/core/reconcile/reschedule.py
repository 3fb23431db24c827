"""Whether and when a failed allocation's slot tries again."""

from typing import NamedTuple

from roost.model.allocation import Allocation, Reschedule
from roost.model.duration import format_duration
from roost.model.job import ReschedulePolicy

_REMEMBERED_ATTEMPTS = 6


class Retry(NamedTuple):
    at_ns: int
    delay_ns: int


class GiveUp(NamedTuple):
    reason: str


def next_attempt(policy: ReschedulePolicy | None, failed: Allocation) -> Retry | GiveUp:
    """Depends on when it failed and not on the time now, so the answer never changes."""
    if policy is None or not (policy.unlimited or policy.attempts):
        return GiveUp("its reschedule policy allows no attempts")
    if not policy.unlimited:
        since_ns = failed.observed.ended_ns - policy.interval_ns
        used = sum(each.at_ns > since_ns for each in failed.reschedules)
        if used >= policy.attempts:
            interval = format_duration(policy.interval_ns)
            return GiveUp(f"it has used all its reschedule attempts ({used} in {interval})")
    delay_ns = _delay_ns(policy, failed)
    return Retry(failed.observed.ended_ns + delay_ns, delay_ns)


def remember(
    policy: ReschedulePolicy | None, failed: Allocation, now_ns: int, delay_ns: int
) -> tuple[Reschedule, ...]:
    """The history that the successor inherits: enough to count attempts and to back off."""
    keep = max(_REMEMBERED_ATTEMPTS, policy.attempts if policy else 0)
    return (*failed.reschedules, Reschedule(now_ns, delay_ns, failed.id, failed.node_id))[-keep:]


def _delay_ns(policy: ReschedulePolicy, failed: Allocation) -> int:
    history = failed.reschedules
    if not history or policy.delay_function == "constant":
        return policy.delay_ns
    last = history[-1]
    if 0 < policy.max_delay_ns < failed.observed.ended_ns - last.at_ns:
        return policy.delay_ns  # It ran for longer than the longest delay: start afresh.
    if policy.delay_function == "exponential":
        delay_ns = 2 * last.delay_ns
    else:
        # After a fresh start the delay before last is the longer one, and does not count.
        before_ns = history[-2].delay_ns if len(history) > 1 else 0
        delay_ns = last.delay_ns + (before_ns if before_ns <= last.delay_ns else 0)
    return max(policy.delay_ns, min(delay_ns, policy.max_delay_ns or delay_ns))
