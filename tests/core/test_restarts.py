"""Rolling restarts, with the test playing the nodes."""

import pytest
from msgspec.structs import replace

from roost.core.slices import at_once
from roost.core.what_if.answer import answer
from roost.core.what_if.question import Question
from roost.model.commands import CancelRestarts, Conflict, Refused, RestartJob
from roost.model.restart import RestartSpec
from roost.server.assignments import assignments
from tests.core.world import NO_RESCHEDULE, World, disconnect, group, job, ns

WEB = "default/web"


@pytest.fixture
def world():
    world = World()
    world.add_nodes("n1", "n2", "n3", rolling_restarts=True)
    return world


def spread(**more):
    return job(count=3, cpu=400, Constraints=[{"Operand": "distinct_hosts"}], **more)


def begin(world, id="r1", **spec):
    world.do(RestartJob(WEB, id, RestartSpec(**spec)))


def outcome(world, id="r1"):
    return world.state.restarts[id].status, world.state.restarts[id].reason


def ordered(world):
    """Those whose assignments ask for a restart."""
    told = assignments(world.state, None, world.live()).changed
    return [world.state.allocations[each.id] for each in told if each.restart]


def slots(allocations):
    return [each.slot for each in allocations]


def stopped(world, allocation, is_up=False):
    command = world.report_of(allocation, "running", ready=is_up)
    report = replace(command.reports[0], restarted=world.fresh(allocation).restart.restart_id)
    world.do(replace(command, reports=(report,)))


def play(world):
    """Every order succeeds. Returns the slots of each batch."""
    batches = []
    while batch := ordered(world):
        batches.append(slots(batch))
        for each in batch:
            stopped(world, each, is_up=True)
        world.wait("10s")
    return batches


def test_a_batch_begins_once_the_one_before_has_stayed_healthy(world):
    first, *_ = world.deploy(spread())
    begin(world, batch_wait_ns=ns("30s"))
    assert slots(ordered(world)) == [0]

    world.wait("1h")  # A slow stop is not counted.
    stopped(world, first)
    world.wait("4m")
    world.report("running", first)
    world.wait("29s")
    assert ordered(world) == []
    world.check_nothing_was_missed()
    world.wait("1s")
    assert slots(ordered(world)) == [1]


def test_the_unhealthy_go_first_and_the_last_batch_is_not_watched(world):
    *_, last = world.deploy(spread())
    world.report("running", last, ready=False)
    begin(world, batch_size=2)
    batch = ordered(world)
    assert slots(batch) == [0, 2]
    for each in batch:
        stopped(world, each, is_up=True)
    world.wait("10s")

    stopped(world, *ordered(world), is_up=True)
    assert outcome(world) == ("successful", "")
    assert world.explain().settled


def test_a_new_leader_goes_on_and_restarts_none_twice(world):
    first, *_ = world.deploy(spread())
    begin(world)
    world.restart()
    stopped(world, first, is_up=True)
    world.wait("5s")
    world.restart()
    world.wait("5s")
    assert play(world) == [[1], [2]]
    assert world.state.restarts["r1"].restarted == 3


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (lambda world, _: world.wait("5m"), "is not healthy after 5m0s"),
        (lambda world, a: world.fail(a), "is failed"),
        (lambda world, a: world.silence(a.node_id), "is lost"),
        (lambda world, a: (world.report("running", a), world.crash(a)), "did not stay healthy"),
    ],
)
def test_it_stops_at_the_first_that_does_not_come_back(world, mishap, reason):
    first, *others = world.deploy(spread())
    begin(world)
    stopped(world, first)
    mishap(world, first)

    status, said = outcome(world)
    assert status == "failed"
    assert f"(web.g[0] on {first.node_name}) {reason}; no more are restarted" in said
    assert f"The last restart failed: {said}." in world.why()
    assert [world.fresh(each).restart for each in others] == [None, None]


def test_a_drain_waits_for_a_replica_that_is_being_restarted(world):
    first, second, _ = world.deploy(spread())
    world.add_nodes("n4", rolling_restarts=True)
    begin(world)
    world.drain(second.node_id)
    assert world.fresh(second).live
    assert "A restart is under way: 0 done, 3 to go." in world.why()
    assert f"Being restarted on {first.node_name}: it leaves traffic" in world.why()

    stopped(world, first, is_up=True)
    world.wait("10s")
    assert sum(each.serves for each in world.live()) == 2


def test_a_restart_in_hand_does_not_spoil_a_what_if_answer(world):
    _, second, _ = world.deploy(spread())
    world.add_nodes("n4")
    begin(world)
    found = at_once(answer(world.state.snapshot(), Question(drain=(second.node_id,)), world.now_ns))
    assert [each.target for each in found.effects.moves] == ["n4"]


def test_a_restart_waits_for_a_replica_that_a_drain_is_moving(world):
    first, *_ = world.deploy(spread())
    world.add_nodes("n4", rolling_restarts=True)
    world.drain(first.node_id)
    begin(world)
    assert ordered(world) == []
    assert 'group "g" has 1 out of service, and its limit is 1' in world.why()

    world.settle()
    assert play(world) == [[0], [1], [2]]


def test_an_update_takes_over_the_replica_in_hand_and_no_second_one(world):
    first, *others = world.deploy(spread())
    begin(world)
    world.submit(spread(release=2))
    world.obey(healthy=None)
    assert [world.fresh(each).live for each in (first, *others)] == [False, True, True]
    assert ordered(world) == []


def test_a_restart_that_gets_no_turn_gives_up_and_says_what_would_go_on(world):
    world.fail(world.deploy(spread(ReschedulePolicy=NO_RESCHEDULE))[0])
    begin(world)
    world.wait("10m")
    status, reason = outcome(world)
    assert (status, reason.endswith("a --batch-size of 2 would go on")) == ("failed", True)

    begin(world, "r2", batch_size=2)
    assert play(world) == [[1], [2]]


def test_a_replica_that_a_deployment_judged_unhealthy_counts_as_mended(world):
    world.submit(spread())
    *well, ill = world.live()
    world.report("running", *well, healthy=True)
    world.report("running", ill, healthy=False)
    begin(world)
    assert play(world) == [[2], [0], [1]]


def test_a_cancelled_restart_sees_its_batch_through_and_begins_no_other(world):
    first, *_ = world.deploy(spread())
    begin(world)
    world.do(CancelRestarts(WEB))
    assert outcome(world) == ("cancelled", "an operator cancelled it")
    assert not world.fresh(first).serves

    assert play(world) == [[0]]
    assert world.fresh(first).serves
    with pytest.raises(Refused, match="is not being restarted"):
        world.do(CancelRestarts(WEB))


def test_a_node_of_the_last_release_is_passed_over_and_named(world):
    world.add_nodes("old")
    world.deploy(job(type="system"))
    begin(world)
    assert len(play(world)) == 3

    status, reason = outcome(world)
    assert status == "failed"
    assert reason.startswith("1 allocation is not restarted: ")
    assert "on old) is on a node whose Roost is too old" in reason


def test_an_order_is_withdrawn_from_a_node_that_falls_silent(world):
    first, *_ = world.deploy(spread(Disconnect=disconnect()))
    begin(world)
    world.silence(first.node_id)
    assert "is on a silent node" in outcome(world)[1]
    assert ordered(world) == []


def test_only_restarts_of_different_groups_run_side_by_side(world):
    world.deploy(job(groups=[group("a"), group("b")]))
    begin(world, group="a")
    for clash in ("a", ""):
        with pytest.raises(Conflict, match="`roost job restart --cancel web` ends that"):
            begin(world, "r2", group=clash)
    with pytest.raises(Refused, match='has no running task "nope" in group "b"'):
        begin(world, "r2", group="b", task="nope")

    begin(world, "r2", group="b")
    assert [each.group for each in ordered(world)] == ["a", "b"]


def test_a_restart_ends_with_its_job_and_is_forgotten_in_time(world):
    world.deploy(spread())
    begin(world)
    world.stop()
    assert outcome(world) == ("cancelled", "the job was stopped")

    world.settle()
    world.wait("1h")
    assert not world.state.restarts


def test_a_purge_leaves_no_restart(world):
    world.deploy(spread())
    begin(world)
    world.stop(purge=True)
    assert not world.state.restarts
