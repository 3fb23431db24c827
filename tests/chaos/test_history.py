"""Each check catches a planted violation, and lets pass what is allowed."""

import pytest

from tests.chaos import history
from tests.chaos.history import Call


def write(at, value, replaces="", outcome="ok"):
    return Call("set", "k", at, at + 1, outcome, value, at if outcome == "ok" else 0, replaces)


def read(at, value, index):
    return Call("read", "k", at, at + 1, "ok", value, index)


def test_a_write_is_lost_unless_the_final_value_descends_from_it():
    calls = [write(1, "a"), write(3, "b", "a")]
    assert not list(history.lost_writes(calls, {"k": "b"}))
    assert list(history.lost_writes(calls, {"k": "a"}))
    assert list(history.lost_writes([*calls, write(5, "c", "a")], {"k": "c"}))
    assert list(history.lost_writes([Call("register", "j", 1, 2, "ok", "j", 1)], {}))


def test_an_uncertain_write_may_vanish_until_it_is_read():
    calls = [write(1, "a", outcome="uncertain")]
    assert not list(history.lost_writes(calls, {}))
    assert not list(history.lost_writes(calls, {"k": "a"}))
    assert list(history.lost_writes([*calls, read(3, "a", 1)], {}))


def test_a_check_has_one_winner():
    assert list(history.double_wins([write(1, "a"), write(2, "b")]))
    calls = [write(1, "a"), write(2, "b", outcome="uncertain")]
    assert not list(history.double_wins(calls))
    assert list(history.double_wins([*calls, read(4, "b", 2)]))


@pytest.mark.parametrize("newer", [write(3, "b", "a"), read(3, "b", 3)])
def test_an_old_value_is_stale_only_after_a_newer_answer(newer):
    assert not list(history.stale_reads([newer, read(3.5, "a", 1)]))
    assert list(history.stale_reads([newer, read(5, "a", 1)]))
    assert list(history.stale_reads([newer, read(5, "", 0)]))


def test_a_value_that_was_refused_or_not_yet_sent_cannot_be_read():
    assert not list(history.phantom_reads([write(1, "a"), read(3, "a", 1)]))
    for writes in [], [write(1, "a", outcome="refused")], [write(9, "a")]:
        assert list(history.phantom_reads([*writes, read(3, "a", 1)]))


def test_a_restarted_replaced_or_stopped_task_is_noticed():
    assert not list(history.disturbed_tasks({"a"}, {"a"}, ["a"]))
    for after, starts in [({"a"}, ["a", "a"]), ({"a", "b"}, ["a", "b"]), (set(), ["a"])]:
        assert list(history.disturbed_tasks({"a"}, after, starts))


def test_servers_must_have_the_same_keys_and_values():
    assert not list(history.disagreements({1: {"k": "a"}, 2: {"k": "a"}}))
    assert list(history.disagreements({1: {"k": "a"}, 2: {"k": "b"}}))
    assert list(history.disagreements({1: {"k": "a"}, 2: {}}))
