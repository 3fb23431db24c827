"""Turns the runner's orders about a run into the keeper's messages, and its news into events."""

import errno
import os
import signal

from roost.keeper import wire
from roost.node.tasks.signals import signal_number
from roost.runner.events import (
    LimitRun,
    RunEnded,
    RunEvent,
    RunFailed,
    RunStarted,
    SignalRun,
    StopRun,
)

TRANSIENT_ERRNOS = frozenset(
    getattr(errno, name)
    for name in ("EAGAIN", "EDQUOT", "EINTR", "EMFILE", "ENFILE", "ENOMEM", "ENOSPC", "ETXTBSY")
)


def stop_message(stop: StopRun) -> wire.Stop:
    return wire.Stop(stop.run, signal_to_send(stop.signal), stop.timeout_ns)


def signal_message(order: SignalRun) -> wire.Signal:
    return wire.Signal(order.run, signal_to_send(order.signal))


def limit_message(limit: LimitRun) -> wire.Limit:
    return wire.Limit(limit.run, limit.deadline_ns, signal_to_send(limit.signal), limit.timeout_ns)


def signal_to_send(name: str) -> int:
    # An in-place update may have named a signal that no start has checked.
    return signal_number(name) or signal.SIGINT


def run_event(status: wire.Status) -> RunEvent:
    if status.state == "failed":
        reason = status.error[:1].upper() + status.error[1:]
        return RunFailed(status.run, "Driver Failure", reason, status.errno in TRANSIENT_ERRNOS)
    if status.state != "ended":
        return RunStarted(status.run, status.started_ns)
    code = None if status.wait_status is None else os.waitstatus_to_exitcode(status.wait_status)
    number = -code if code is not None and code < 0 else 0
    code = 128 + number if number else code  # As shells and Nomad show it.
    return RunEnded(
        status.run,
        status.started_ns,
        status.ended_ns,
        code,
        number,
        status.earlier_boot,
        status.expired,
        out_of_memory=status.out_of_memory and code != 0,
    )
