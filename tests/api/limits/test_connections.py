"""The time is passed in, and a connection is only what the table reads of one."""

import time
from dataclasses import dataclass
from types import SimpleNamespace

from roost.api.limits.connections import (
    BODY_GRACE_S,
    IDLE_S,
    MAX_UNREAD_BYTES,
    STRANGER_S,
    Connections,
)


@dataclass(eq=False)
class Line:
    is_known: bool = True
    is_node: bool = False
    unsent_bytes: int = 0
    body: object = None
    is_open: bool = True

    def abort(self):
        self.is_open = False


def table_of(idle=(), busy=()):
    table = Connections(room=3)
    for each in (*idle, *busy):
        table.add(each)
    for each in busy:
        table.work(each)
    return table


def still_open(*lines):
    return [each.is_open for each in lines]


def test_a_stranger_makes_way_first_then_an_idle_client_and_never_a_busy_one():
    client, stranger, busy = Line(), Line(is_known=False), Line()
    table, later = table_of([client, stranger], [busy]), time.monotonic() + 2
    assert not table.make_room(later - 3)
    for expected in ([True, False, True], [False, False, True]):
        assert table.make_room(later)
        assert still_open(client, stranger, busy) == expected
        table.add(newcomer := Line())
        table.work(newcomer)
    assert not table.make_room(later)


def test_a_stranger_may_idle_only_briefly_and_a_request_may_block_for_long():
    lines = Line(is_known=False), Line(), Line()
    table = table_of(lines[:2], lines[2:])
    table.sweep(time.monotonic() + STRANGER_S)
    assert still_open(*lines) == [False, True, True]
    table.sweep(time.monotonic() + IDLE_S)
    assert still_open(*lines) == [False, False, True]


def test_a_body_that_trickles_is_cut_off_and_a_long_one_that_flows_is_not():
    lines = [Line(body=SimpleNamespace(total_bytes=n, is_eof=lambda: False)) for n in (99, 2**30)]
    table = table_of(busy=lines)
    for each in lines:
        table.await_body(each)
    table.sweep(time.monotonic() + BODY_GRACE_S + 60)
    assert still_open(*lines) == [False, True]


def test_readers_that_take_nothing_are_bounded_in_memory_and_time_but_no_node_is_cut():
    size = MAX_UNREAD_BYTES // 2
    node, *readers = Line(is_node=True), *(Line(unsent_bytes=size) for _ in range(3))
    table = table_of(busy=[node, *readers])
    for each in (node, *readers):
        table.stall(each)
    assert still_open(node, *readers) == [True, False, True, True]
    readers[2].unsent_bytes -= 1
    table.sweep(time.monotonic() + IDLE_S + 1)
    assert still_open(node, *readers) == [True, False, False, True]
