from itertools import product

import pytest

from roost.model import commands
from roost.model.task_state import TaskState
from tests.core.world import NO_RESCHEDULE, disconnect, ids, job, ns, retry, static_port, volume


def statuses(world):
    return [each.observed.status for each in world.allocations()]


def fall_silent(world, rescheduling=None, **policy):
    options = {"Disconnect": disconnect(**policy), "ReschedulePolicy": rescheduling or retry()}
    (original,) = world.deploy(job(**options))
    world.silence("n1")
    world.wait("1s")
    world.settle()
    return original


def come_back(world):
    world.revive("n1")
    world.settle()


def test_d1_a_silent_node_is_disconnected_until_lost_after_and_then_down(three):
    fall_silent(three)
    assert (three.state.nodes["n1"].status, statuses(three)) == (
        "disconnected",
        ["unknown", "running"],
    )
    three.restart()
    three.wait("10m")
    assert (three.state.nodes["n1"].status, statuses(three)) == ("down", ["lost", "running"])
    come_back(three)
    assert three.nodes_of() == ["n2"]


def test_d1_an_unknown_allocation_keeps_its_port(world):
    world.add_nodes("n1")
    world.deploy(job(Disconnect=disconnect(), Networks=static_port(80)))
    world.silence("n1")
    world.submit(job("rival", Networks=static_port(80)))
    come_back(world)
    assert (statuses(world), world.live("rival")) == (["running"], [])


@pytest.mark.parametrize(
    ("strategy", "survivor"),
    [
        ("keep_original", "n1"),
        ("keep_replacement", "n2"),
        ("longest_running", "n1"),
        ("best_score", "n2"),
    ],
)
def test_d1_reconcile_picks_the_survivor_and_does_not_restart_it(world, strategy, survivor):
    world.add_nodes("n1")
    world.deploy(job(Disconnect=disconnect(Reconcile=strategy)))
    world.add_nodes("n2", memory=200)  # The tighter fit scores higher.
    fall_silent(world, Reconcile=strategy)
    both = ids(world.live())
    come_back(world)
    assert (world.nodes_of(), ids(world.allocations())) == ([survivor], both)


def test_d1_an_older_version_never_wins(three):
    fall_silent(three, Reconcile="keep_original")
    three.deploy(job(release=2, Disconnect=disconnect(Reconcile="keep_original")))
    come_back(three)
    assert (three.versions_of(), three.nodes_of()) == ([1], ["n2"])


def test_d1_an_original_that_failed_meanwhile_does_not_win(three):
    original = fall_silent(three, Reconcile="keep_original")
    three.revive("n1")
    three.fail(original)
    three.wait("1m")
    assert (three.nodes_of(), len(three.allocations())) == (["n2"], 2)


@pytest.mark.parametrize(
    ("replace", "rescheduling", "copies"),
    [(True, NO_RESCHEDULE, 2), (None, retry(), 2), (None, NO_RESCHEDULE, 1), (False, retry(), 1)],
)
def test_d2_replace_decides_on_a_stand_in_and_unset_follows_rescheduling(
    three, replace, rescheduling, copies
):
    fall_silent(three, rescheduling, Replace=replace)
    assert len(three.allocations()) == copies


@pytest.mark.parametrize("lost_after", ["10m", "0s"])
@pytest.mark.parametrize("release", ["return", "purge", "stop"])
def test_d3_with_replace_false_there_is_no_second_copy_until_someone_knows(
    three, release, lost_after
):
    original = fall_silent(three, lost_after=lost_after, Replace=False)
    three.wait("100h")
    three.collect_garbage()
    assert (three.state.nodes["n1"].status, statuses(three)) == ("down", ["unknown"])
    assert "no second copy" in three.why()
    if release == "return":
        three.revive("n1")
    else:
        purge, stop = commands.PurgeNode("n1"), commands.StopAllocation(original.id)
        three.do(purge if release == "purge" else stop)
    three.settle()
    assert statuses(three) == (["running"] if release == "return" else ["lost", "running"])


def test_d3_holds_when_the_job_is_stopped_and_run_again(three):
    original = fall_silent(three, Replace=False)
    three.stop()
    three.submit(job(release=2, Disconnect=disconnect(Replace=False)))
    assert [each.after for each in three.live()] == [(original.id,)]


def test_nomad_16515_without_rescheduling_a_partitioned_allocation_resumes(three):
    three.add_volume("n1")
    options = {"Disconnect": disconnect("24h"), "ReschedulePolicy": NO_RESCHEDULE}
    (original,) = three.deploy(job(Volumes=volume(), **options))
    three.silence("n1")
    three.wait("23h")
    assert statuses(three) == ["unknown"]
    come_back(three)
    assert [(a.id, a.observed.status, a.volumes) for a in three.allocations()] == [
        (original.id, "running", original.volumes)
    ]


def test_nomad_12503_a_node_that_flaps_during_canaries_leaves_few_allocations(three):
    options = {"count": 3, "Disconnect": disconnect(), "Update": {"Canary": 3}}
    three.deploy(job(**options))
    three.deploy(job(release=2, **options))
    for _ in range(10):
        three.silence("n1")
        for _ in range(3):
            three.do(commands.EvaluateJob("default/web"))
            three.settle()
        assert len(three.live()) <= 8
        come_back(three)
    three.promote()
    three.settle()
    assert three.versions_of() == [1, 1, 1]


def test_a_successor_waits_until_stop_on_client_after_has_done_its_work(three):
    fall_silent(three, lost_after="0s", StopOnClientAfter=ns("1m"))
    three.wait("63s")  # The minute, and the kill timeout of five seconds.
    assert three.live() == []
    three.wait("1s")
    assert three.nodes_of() == ["n2"]


def test_it_waits_no_longer_once_the_node_says_that_the_tasks_are_dead(three):
    original = fall_silent(three, lost_after="0s", StopOnClientAfter=ns("1h"))
    three.revive("n1")
    three.report("lost", original, tasks={"main": TaskState("dead")})
    assert len(three.live()) == 1


def test_batch_work_that_its_node_stopped_unnoticed_is_run_again(three):
    options = {"Disconnect": disconnect("0s", StopOnClientAfter=ns("1m")), "type": "batch"}
    (original,) = three.deploy(job(ReschedulePolicy=NO_RESCHEDULE, **options))
    three.report("lost", original, tasks={"main": TaskState("dead")})
    assert [each.previous_id for each in three.live()] == [original.id]


# One allocation on n1, and n2 free. "Stopped" is by an operator. For each state of allocation, node
# and rescheduling: whether the server stops it now, and where the slot's new allocation goes
# without a volume and with a sticky one (None for nowhere).
TABLE = {
    ("running", "ready", True): (False, None, None, "nothing is wrong"),
    ("running", "ready", False): (False, None, None, "nothing is wrong"),
    ("running", "draining", True): (True, "n2", None, "the drain; V2 makes a sticky slot wait"),
    ("running", "draining", False): (True, "n2", None, "a drain needs no reschedule policy"),
    ("running", "down", True): (True, "n2", None, "it is lost; V2"),
    ("running", "down", False): (True, "n2", None, "a loss is no failure, so no policy applies"),
    ("running", "disconnected", True): (False, "n2", None, "D2: a stand-in, but none if sticky"),
    ("running", "disconnected", False): (False, None, None, "D2: replace follows the policy"),
    ("failed", "ready", True): (True, "n2", "n1", "the policy; T5 moves it, V2 keeps it"),
    ("failed", "ready", False): (False, None, None, "the policy"),
    ("failed", "draining", True): (True, "n2", None, "the policy, and not the drain; V2"),
    ("failed", "draining", False): (False, None, None, "a drain revives nothing"),
    ("failed", "down", True): (True, "n2", None, "the policy; V2"),
    ("failed", "down", False): (False, None, None, "what has ended cannot be lost"),
    ("failed", "disconnected", True): (True, "n2", None, "the policy; V2"),
    ("failed", "disconnected", False): (False, None, None, "what has ended is not unknown"),
    ("stopped", "ready", True): (False, "n1", "n1", "the slot is owed a successor"),
    ("stopped", "ready", False): (False, "n1", "n1", "a stop is no failure"),
    ("stopped", "draining", True): (False, "n2", None, "the successor, and no second stop; V2"),
    ("stopped", "draining", False): (False, "n2", None, "the successor, and no second stop; V2"),
    ("stopped", "down", True): (False, "n2", None, "the successor, and no second stop; V2"),
    ("stopped", "down", False): (False, "n2", None, "the successor, and no second stop; V2"),
    ("stopped", "disconnected", True): (False, "n2", None, "the successor, not a stand-in; V2"),
    ("stopped", "disconnected", False): (False, "n2", None, "the successor, not a stand-in; V2"),
}


@pytest.mark.parametrize(("row", "sticky"), list(product(TABLE, [False, True])), ids=str)
def test_the_reconciler_as_a_table(world, row, sticky):
    allocation, node, rescheduling = row
    stopped, plain_goes_to, sticky_goes_to, source = TABLE[row]
    world.add_nodes("n1", "n2")
    world.add_volume("n1")
    world.add_volume("n2")
    patient = {"Disconnect": disconnect()} if node == "disconnected" else {}
    world.deploy(job("neighbour", **patient))  # So that the node waits even if the slot does not.
    policy = retry() if rescheduling else NO_RESCHEDULE
    (old,) = world.deploy(
        job(ReschedulePolicy=policy, Volumes=volume() if sticky else {}, **patient)
    )

    ends = {
        "running": [],
        "failed": [world.report_of(old, "failed", tasks={"main": TaskState(failures=1)})],
        "stopped": [commands.StopAllocation(old.id), world.report_of(old, "complete")],
    }
    troubles = {"ready": [], "draining": [commands.DrainNode("n1", commands.DrainSpec())]}
    world.do(*ends[allocation], *troubles.get(node, [commands.NoteSilence("n1")]))
    world.wait("5s")

    goes_to = sticky_goes_to if sticky else plain_goes_to
    new = [each.node_id for each in world.allocations() if each.id != old.id]
    assert new == ([goes_to] if goes_to else []), source
    # A failed allocation is stopped only in the commit that places its successor.
    by_server = world.fresh(old).stop_reason not in ("", "an operator stopped it")
    assert by_server == (stopped and (allocation != "failed" or bool(goes_to))), source
