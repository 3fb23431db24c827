"""A node where a group keeps failing is avoided, and forgiven."""

import pytest

from roost.model.task_state import TaskState
from tests.core.world import NO_DEPLOYMENT, group, job, prefers, retry, rule


def picky(name="web", **options):
    return job(name, Affinities=prefers("n1"), Update=NO_DEPLOYMENT, **options)


def next_node(world):
    """Where one more replica goes. The count leaves its affinity stronger than its siblings."""
    count = len(world.live())
    world.scale(count + 3)
    node_id = world.live()[count].node_id
    world.scale(count + 1)
    world.settle()
    return node_id


@pytest.fixture
def burnt(three):
    three.crash(*three.deploy(picky()), times=5)
    return three


def test_t1_a_new_image_forgives_a_failing_node(burnt):
    burnt.submit(picky(release=2))
    assert burnt.nodes_of() == ["n1"]


def test_t1_scaling_and_other_changes_in_place_forgive_nothing(burnt):
    burnt.submit(picky(RestartPolicy={"Attempts": 9}))
    assert next_node(burnt) == "n2"


def test_t1_other_jobs_and_groups_are_not_kept_away(three):
    def both(count):
        return job(groups=[group(name, count, Affinities=prefers("n1")) for name in "ag"])

    three.crash(three.deploy(both(1))[0], times=5)
    three.submit(both(4))
    three.submit(picky("other"))
    assert [each.node_id for each in three.live(slot=1)] == ["n2", "n1"]
    assert three.nodes_of("other") == ["n1"]


def test_t2_a_failure_counts_for_five_minutes(burnt):
    burnt.wait("4m59s")
    assert next_node(burnt) == "n2"
    burnt.wait("1s")
    assert next_node(burnt) == "n1"


def test_t2_the_newest_sixteen_are_kept_and_a_timer_deletes_them(burnt):
    burnt.wait("1m")
    burnt.crash(*burnt.live(), times=40)
    assert [each.times_ns for each in burnt.state.failures] == [(burnt.now_ns,) * 16]
    burnt.restart()
    burnt.wait("5m")
    assert not burnt.state.failures


def test_t2_a_report_that_comes_twice_or_late_counts_once(three):
    (allocation,) = three.deploy(picky())
    for failures in 2, 3, 3, 2, 3:
        three.report("running", allocation, tasks={"main": TaskState(failures=failures)})
    assert [len(each.times_ns) for each in three.state.failures] == [3]


@pytest.mark.parametrize("how", ["clean exits", "lost", "drained", "system"])
def test_t2_what_is_not_the_nodes_fault_never_counts(world, how):
    world.add_nodes("n1")
    (allocation,) = world.deploy(job(type="system" if how == "system" else "service"))
    if how == "lost":
        world.silence("n1")
    elif how == "drained":
        world.drain("n1")
    task = TaskState(restarts=9, failures=0 if how == "clean exits" else 9)
    world.report("failed", allocation, tasks={"main": task})
    assert not world.state.failures


def test_t3_restarts_in_place_and_failed_allocations_add_up(three):
    first, second, _ = three.deploy(picky(count=3, ReschedulePolicy=retry("1h")))
    three.crash(first, times=4)
    three.fail(second)
    three.scale(9)
    assert "n1" not in [each.node_id for each in three.live() if each.observed.status == "pending"]


def test_t4_four_failures_change_nothing(three):
    three.crash(*three.deploy(picky()), times=4)
    assert next_node(three) == "n1"


def test_t4_five_outrank_spread_affinity_and_score_together(world):
    world.add_nodes("n1", meta={"rack": "a"})
    world.add_nodes("n2", meta={"rack": "b"})
    all_on_a = [{"Attribute": "${meta.rack}", "SpreadTarget": [{"Value": "a", "Percent": 100}]}]
    world.deploy(job("filler", memory=500, Constraints=[rule("${meta.rack}", "=", "a")]))
    world.crash(*world.deploy(picky(Spreads=all_on_a)), times=5)
    assert [next_node(world) for _ in range(3)] == ["n2"] * 3


def test_t4_a_sole_node_is_still_used(burnt):
    burnt.silence("n2", "n3")
    assert next_node(burnt) == "n1"


def test_t4_a_new_leader_remembers(burnt):
    burnt.restore_snapshot()
    assert next_node(burnt) == "n2"


def test_nomad_4738_a_deployment_finishes_on_the_good_node(world):
    world.add_nodes("n1", "n2")
    world.submit(job(count=6, Affinities=prefers("n1"), ReschedulePolicy=retry()))
    for _ in range(3):
        world.fail(*world.live(node_id="n1"))
        world.settle()
        world.wait("5s")
    assert (world.load(), world.deployment().status) == ({"n2": 6}, "successful")


def test_moby_30981_replicas_that_keep_exiting_cleanly_stay_evenly_spread(three):
    three.deploy(job(count=9, ReschedulePolicy=retry()))
    for _ in range(10):
        three.report("failed", *three.live(), tasks={"main": TaskState(restarts=3)})
        three.wait("10s")
        assert three.load() == {"n1": 3, "n2": 3, "n3": 3}


def test_nomad_5856_an_update_does_not_count_against_the_node(three):
    for release in range(8):
        (old,) = three.deploy(picky(release=release))
        three.submit(picky(release=release + 1))
        three.crash(old, status="complete")  # It died of the signal that it was sent.
    assert (three.nodes_of(), len(three.state.failures)) == (["n1"], 0)
