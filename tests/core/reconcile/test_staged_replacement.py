import pytest

from roost.model import commands
from roost.model.messages import AllocationReport
from roost.model.task_state import TaskEvent, TaskState
from tests.core.world import ONE_PER_NODE, ids, job, ns, on, review, static_port, volume

START_FIRST = {"Order": "start-first"}


def image(release=1, **more):
    return job(driver="docker", release=release, **more)


def replacements(world):
    return [each for each in world.live() if each.staged_for]


def warnings(spec):
    return " ".join(each.message for each in review(spec).warnings)


def fail_to_fetch(world, allocation):
    event = TaskEvent("Driver Failure", world.now_ns, "The registry has no such image")
    tasks = {"main": TaskState("dead", failed=True, events=(event,))}
    report = AllocationReport(id=allocation.id, status="failed", tasks=tasks)
    world.do(commands.ReportAllocations(allocation.node_id, (report,)))


@pytest.fixture(autouse=True)
def node(world):
    world.add_nodes("n1", bridge=True)


def test_the_old_allocation_runs_until_its_successor_has_its_images(world):
    (old,) = world.deploy(image(memory=900))
    world.submit(image(2, memory=900))
    (new,) = replacements(world)
    assert world.fresh(old).desired == "run"
    assert "It runs on while n1 fetches its successor's images" in world.why()
    world.fetch(new)
    assert (world.fresh(old).desired, world.fresh(new).after) == ("stop", (old.id,))
    world.settle()
    assert (ids(world.live()), world.deployment().status) == ({new.id}, "successful")


def test_an_image_that_cannot_be_fetched_takes_nothing_down_and_is_tried_again(world):
    old = world.deploy(image(count=3))
    world.submit(image(2, count=3))
    fail_to_fetch(world, *replacements(world))
    assert ids(world.live()) == ids(old)
    assert "The registry has no such image" in world.why()
    assert world.explain().headline == "web, version 1: 3 of 3 running (3 on an older version)."
    world.wait("31s")
    assert len(replacements(world)) == 1
    world.settle()
    assert world.versions_of() == [1, 1, 1]


def test_at_the_deadline_a_replacement_is_called_off_and_a_revert_restarts_nothing(world):
    update = {"AutoRevert": True, "ProgressDeadline": ns("10m")}
    old = world.deploy(image(count=2, Update=update))
    world.submit(image(2, count=2, Update=update))
    world.wait("11m")
    world.settle()
    assert ids(world.live()) == ids(old)
    assert [each.status for each in world.deployments()] == ["successful", "failed", "successful"]


def test_a_newer_version_calls_the_replacement_off(world):
    (old,) = world.deploy(image())
    world.submit(image(2))
    (second,) = replacements(world)
    world.submit(image(3))
    (third,) = replacements(world)
    assert world.fresh(second).ended
    assert ids(world.live()) == {old.id, third.id}


def test_the_replacement_takes_over_at_once_if_the_old_one_fails(world):
    (old,) = world.deploy(image())
    world.submit(image(2))
    (new,) = replacements(world)
    world.fail(old)
    assert [(each.id, each.after, each.staged_for) for each in world.live()] == [(new.id, (), "")]


def test_a_handover_waits_while_other_slots_are_out(world):
    old = world.deploy(image(count=2))
    world.submit(image(2, count=2))
    (new,) = replacements(world)
    world.fail(next(each for each in old if each.id != new.staged_for))
    world.fetch(new)
    assert world.state.allocations[new.staged_for].desired == "run"
    world.wait("1m")
    world.settle()
    assert world.versions_of() == [1, 1]


def test_a_paused_deployment_hands_nothing_over(world):
    (old,) = world.deploy(image())
    world.submit(image(2))
    world.pause()
    world.settle()
    assert world.fresh(old).live
    world.pause(False)
    world.settle()
    assert world.versions_of() == [1]


@pytest.mark.parametrize("kind", ["service", "system"])
def test_with_start_first_no_slot_is_ever_out_of_service(world, kind):
    world.add_nodes("n2", "n3")
    count = 3 if kind == "service" else 1
    world.deploy(job(type=kind, count=count, Update=START_FIRST))
    world.submit(job(type=kind, count=count, release=2, Update=START_FIRST))
    assert "until its successor on" in world.why()
    while world.obey():
        assert sum(each.serves for each in world.live()) >= 3
        assert len(world.live()) <= 4
    assert (world.versions_of(), world.deployment().status) == ([1, 1, 1], "successful")


def test_a_deployment_succeeds_only_once_the_last_slot_is_handed_over(world):
    (old,) = world.deploy(job(Update=START_FIRST))
    world.submit(job(release=2, Update=START_FIRST))
    world.pause()
    world.settle()
    assert (world.fresh(old).live, world.deployment().groups["g"].healthy) == (True, 0)


def test_start_first_leaves_replicas_spread_as_they_were(world):
    world.add_nodes("n2", "n3")
    world.deploy(job(count=3, Update=START_FIRST))
    world.deploy(job(count=3, release=2, Update=START_FIRST))
    assert world.nodes_of() == ["n1", "n2", "n3"]


def test_a_successor_that_never_gets_healthy_stops_nothing(world):
    old = world.deploy(job(count=2, Update=START_FIRST))
    world.submit(job(count=2, release=2, Update=START_FIRST))
    world.settle(healthy=False)
    world.wait("11m")
    world.settle(healthy=False)
    assert (ids(world.live()), world.deployment().status) == (ids(old), "failed")


def test_moby_40797_start_first_without_a_node_to_spare_warns_and_fails_with_the_reason(world):
    options = {"Update": START_FIRST, "Constraints": ONE_PER_NODE}
    assert "needs a place to spare" in warnings(job(**options))
    old = world.deploy(job(**options))
    world.submit(job(release=2, **options))
    assert "distinct_hosts" in world.why()
    world.wait("11m")
    assert (ids(world.live()), world.deployment().status) == (ids(old), "failed")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"Volumes": volume()}, 'volume "data" has one writer'),
        ({"EphemeralDisk": {"Sticky": True}}, "its ephemeral disk"),
        ({"type": "system", "Networks": static_port(80)}, "port 80 can be held once"),
    ],
)
def test_what_cannot_overlap_stops_first_and_says_so(world, options, cause):
    world.add_volume("n1")
    assert cause in warnings(job(Update=START_FIRST, **options))
    (old,) = world.deploy(job(Update=START_FIRST, **options))
    world.submit(job(release=2, Update=START_FIRST, **options))
    assert [each.after for each in world.live()] == [(old.id,)]


def test_a_revert_is_paced_by_the_rollback_block(world):
    options = {"count": 4, "Rollback": {"MaxParallel": 4}}
    world.deploy(job(**options))
    world.deploy(job(release=2, **options))
    world.do(commands.RevertJob("default/web", 0))
    assert world.versions_of() == [2, 2, 2, 2]


def test_a_new_leader_finishes_a_staged_replacement(world):
    world.deploy(image(count=2))
    world.submit(image(2, count=2))
    world.restart()
    world.settle()
    assert world.versions_of() == [1, 1]
    world.check_nothing_was_missed()


def test_a_failed_version_is_tried_again_only_by_force(world):
    world.deploy(image())
    world.submit(image(2))
    world.wait("11m")
    assert world.deploy(image(2)) and world.versions_of() == [0]
    world.submit(image(2), force=True)
    world.settle()
    assert world.versions_of() == [2]


def test_a_replica_that_stops_running_gives_its_room_to_a_successor_that_had_none(world):
    world.submit(job(cpu=600, Constraints=on("n1"), Update=START_FIRST))
    world.settle(healthy=None)
    world.submit(job(cpu=600, Constraints=on("n1"), Update=START_FIRST, release=2))
    (old,) = world.live()
    world.report("pending", old)
    assert [each.previous_id for each in world.live()] == [old.id]
