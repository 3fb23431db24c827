import pytest

from tests.conformance.everyday import prints, start, task
from tests.conformance.jobs import FOREVER, job


@pytest.fixture(scope="module")
def talker(one_node):
    allocation = start(
        one_node, "talker", job("talker", script=f"echo oops >&2; seq 9999; {FOREVER}")
    )
    prints(one_node, allocation, "9999")
    return allocation["ID"][:8]


def numbers(first):
    return "".join(f"{number}\n" for number in range(first, 10000))


def test_the_two_streams_are_apart(roost, talker):
    assert roost("alloc", "logs", talker).out == numbers(1)
    assert roost("alloc", "logs", "--stderr", "--job", "talk").out == "oops\n"


def test_both_streams_are_shown_if_both_are_asked_for(roost, talker):
    assert roost("alloc", "logs", "--stdout", "--stderr", talker).out == numbers(1) + "oops\n"
    assert roost("alloc", "logs", "--stderr", "--stdout", "-n", 1, talker).out == "9999\noops\n"


def test_both_streams_are_followed_in_whole_lines(roost, one_node, tmp_path):
    pause = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    script = f"printf half; echo oops >&2; {pause}; echo ' a line'; sleep 1"
    allocation = start(one_node, "both", job("both", script=script))
    with roost.background("alloc", "logs", "-f", "--stdout", "--stderr", allocation["ID"]) as logs:
        logs.prints("oops\n")
        (tmp_path / "go").touch()
        logs.prints("line\n")
    assert logs.printed.startswith("oops\nhalf a line\n")


@pytest.mark.parametrize("lines", [0, 1, 5000, 9999, 20000])
def test_tail_counts_lines(roost, talker, lines):
    assert roost("alloc", "logs", "-n", lines, talker).out == numbers(max(1, 10000 - lines))


def test_follow_prints_lines_as_they_come(roost, one_node, tmp_path):
    script = f"seq 3; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo later; {FOREVER}"
    allocation = start(one_node, "slow", job("slow", script=script))
    prints(one_node, allocation, "3")
    with roost.background("alloc", "logs", "--follow", "--tail", 1, allocation["ID"]) as logs:
        logs.prints("3")
        (tmp_path / "go").touch()
        logs.prints("later\n")
    assert logs.printed == "3\nlater\n"


def test_one_of_several_tasks_must_be_named(roost, one_node):
    allocation = start(one_node, "pair", job("pair", task("side", script=f"echo hi; {FOREVER}")))
    prints(one_node, allocation, "hi", "side")
    assert "one of: main, side" in roost("alloc", "logs", allocation["ID"], exits=1).err
    assert roost("alloc", "logs", allocation["ID"], "side").out == "hi\n"
