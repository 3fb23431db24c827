import pytest

from roost.model.commands import NoteSilence, Overloaded, Receipt, Refused, Unavailable
from roost.protocol.commit import RECORDS_PER_COMMIT, GroupCommit

A, B, C = map(NoteSilence, "abc")


def test_no_reply_is_released_before_the_commit_not_even_a_refusal():
    commits, replies, results = GroupCommit(), [], [Receipt(1), Refused("no")]
    commits.submit(A, replies.append)
    commits.submit(B, replies.append)
    assert commits.begin() == [A, B]
    commits.decided(results)
    assert replies == []
    commits.committed()
    assert replies == results


def test_commands_that_come_during_a_commit_share_the_next():
    commits, replies = GroupCommit(), []
    commits.submit(A, replies.append)
    commits.begin()
    commits.submit(B, replies.append)
    commits.decided([Receipt(1)])
    commits.submit(C, replies.append)
    commits.committed()
    assert (replies, commits.begin()) == ([Receipt(1)], [B, C])


def test_a_commit_is_bounded_and_the_rest_waits():
    commits = GroupCommit()
    for _ in range(2 * RECORDS_PER_COMMIT):
        commits.submit(A, print)
    taken = len(commits.begin())
    assert 0 < taken <= RECORDS_PER_COMMIT
    assert commits.waiting == 2 * RECORDS_PER_COMMIT - taken


def test_a_full_queue_refuses_at_once():
    commits, replies = GroupCommit(max_waiting=2), []
    for command in (A, B, C):
        commits.submit(command, replies.append)
    assert list(map(type, replies)) == [Overloaded]
    assert commits.begin() == [A, B]


def test_an_abort_answers_everyone_once_and_takes_nothing_more():
    commits, replies = GroupCommit(), []
    commits.submit(A, replies.append)
    commits.begin()
    commits.decided([Receipt(1)])
    commits.submit(B, replies.append)
    commits.abort("the disk is full")
    commits.abort("again")
    commits.submit(C, replies.append)
    assert list(map(type, replies)) == [Unavailable] * 3
    assert list(map(str, replies[:2])) == ["the disk is full"] * 2
    with pytest.raises(RuntimeError):
        commits.committed()


def test_only_one_commit_is_in_flight():
    commits = GroupCommit()
    commits.begin()
    with pytest.raises(RuntimeError):
        commits.begin()
    assert commits.phase == "deciding"
