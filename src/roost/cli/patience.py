"""Waiting, for a limited time, for something that the servers finish by themselves."""

import time
from collections.abc import Callable
from typing import Any

from roost.cli import flags
from roost.cli.client import Client, Unreachable
from roost.model.units import SECOND

_LOOK_S = 0.2

wait_flag = flags.duration(
    "--wait",
    "wait_ns",
    default="30s",
    show_default=True,
    help="How long to wait before saying what holds it up.",
)


def poll(client: Client, path: str, is_done: Callable[[Any], bool], wait_ns: int) -> Any:
    """The first answer that `is_done`, or the last. It outlasts a change of leader."""
    give_up_at_s = time.monotonic() + wait_ns / SECOND
    while True:
        is_last = time.monotonic() >= give_up_at_s
        try:
            if is_done(answer := client.get(path)) or is_last:
                return answer
        except Unreachable:
            if is_last:
                raise
        time.sleep(_LOOK_S)
