"""The restart policy.

An interval opens at a task's first start, and again at the first exit after it has closed. It
allows `attempts` restarts, each after `delay` and up to a quarter more, so that tasks which failed
together do not return together. Past that, mode "fail" gives up and mode "delay" waits for the
interval to close.
"""

from random import Random

from roost.model.duration import format_duration
from roost.model.job import RestartPolicy
from roost.model.record import MILLISECOND, Record
from roost.runner.records import RestartWindow


class Restart(Record, frozen=True):
    delay_ns: int
    window: RestartWindow
    reason: str


class GiveUp(Record, frozen=True):
    reason: str


def next_restart(
    policy: RestartPolicy, window: RestartWindow, now_ns: int, random: Random
) -> Restart | GiveUp:
    if now_ns > window.opened_ns + policy.interval_ns:
        window = RestartWindow(opened_ns=now_ns)
    if window.restarts < policy.attempts:
        jitter_ns = random.randint(0, policy.delay_ns // 4 // MILLISECOND) * MILLISECOND
        delay_ns = policy.delay_ns + jitter_ns
        used = RestartWindow(window.opened_ns, window.restarts + 1)
        count = f"attempt {used.restarts} of {policy.attempts}"
        return Restart(delay_ns, used, f"Restarting in {format_duration(delay_ns)} ({count})")
    spent = "The restart policy allows no restart"
    if policy.attempts:
        interval = format_duration(policy.interval_ns)
        spent = f"The restart policy's attempts ({policy.attempts} in {interval}) are used up"
    if policy.mode != "delay":
        return GiveUp(f'{spent}, and its mode is "fail"')
    delay_ns = window.opened_ns + policy.interval_ns - now_ns
    shown = format_duration(delay_ns - delay_ns % MILLISECOND)
    return Restart(delay_ns, window, f"{spent}; restarting in {shown}, when its interval is over")
