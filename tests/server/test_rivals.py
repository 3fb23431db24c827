"""A second agent for one node is its clone or its successor. The tests play the clock."""

import pytest

from roost.model.messages import PROTOCOL_VERSION, Heartbeat, Hello
from roost.model.record import SECOND
from roost.server.sessions import Session
from tests.core.world import fingerprint
from tests.server.test_admission import Gate, refusal
from tests.server.test_leader import Wire


class Stage(Gate):
    """Its heartbeat timeout is 16 s."""

    steady_ns = 0

    def start(self, agent_id, moved=False):
        session = Session(Wire())
        hello = Hello(PROTOCOL_VERSION, fingerprint("n1"), agent_id=agent_id, moved=moved)
        self.leader.sessions.receive(session, hello)
        self.do()
        return session

    def wait(self, seconds, beating=None):
        for _ in range(seconds):
            self.steady_ns += SECOND
            self.leader.sessions.tick(self.steady_ns)
            if beating:
                self.leader.sessions.receive(beating, Heartbeat())
            self.do()

    def hang_up(self, session):
        self.leader.sessions.end(session)
        self.do()


@pytest.fixture
def stage():
    return Stage()


@pytest.mark.parametrize("moved", [False, True])
def test_clones_are_refused_and_noted_and_the_original_keeps_its_link(stage, caplog, moved):
    original = stage.start("original")
    clones = [stage.start(name, moved) for name in ("one", "two")]
    stage.wait(5, beating=original)

    for clone in clones:
        assert "give it a new data folder" in refusal(clone)
        assert clone.link.sent[0].is_clone
    assert not original.link.closed
    assert "refused a clone" in caplog.text
    assert sum("A clone" in each.message for each in stage.state.nodes["n1"].events) == 1


def test_a_reconnect_or_a_restart_waits_for_nothing_even_beside_a_clone(stage):
    stage.start("original")
    clone = stage.start("clone", moved=True)
    again = stage.start("original")
    assert again.is_welcome

    stage.hang_up(again)
    restarted = stage.start("restarted")
    assert restarted.is_welcome
    stage.wait(5, beating=restarted)
    assert "copy" in refusal(clone)


def test_a_rebooted_machine_is_welcome_as_soon_as_its_old_link_breaks(stage):
    old = stage.start("old")
    told = len(old.link.sent)
    new = stage.start("new")
    assert len(old.link.sent) == told + 1  # Which is what breaks it.

    stage.hang_up(old)
    assert new.is_welcome


def test_a_successor_outwaits_a_link_that_never_breaks_and_the_node_is_never_down(stage):
    stage.start("old")
    stage.wait(14)
    new = stage.start("new")
    stage.wait(8)
    assert new.is_welcome
    assert [each.message for each in stage.state.nodes["n1"].events] == ["Node registered"]


def test_late_messages_of_a_dead_agent_make_no_clone_of_its_successor(stage):
    old, new = stage.start("old"), stage.start("new")
    stage.wait(4)
    stage.wait(1, beating=old)
    stage.wait(1)
    stage.hang_up(old)
    assert new.is_welcome


def test_a_copy_that_dials_first_does_not_beat_the_original_to_it(stage):
    stage.hang_up(stage.start("original"))
    clone = stage.start("clone", moved=True)
    stage.wait(7)
    original = stage.start("original")
    stage.wait(2)
    stage.wait(1, beating=original)
    assert "copy" in refusal(clone)


def test_a_folder_that_was_only_moved_is_welcome_once_nobody_else_has_come(stage):
    stage.hang_up(stage.start("before"))
    moved = stage.start("after", moved=True)
    stage.wait(8)
    assert moved.is_welcome
