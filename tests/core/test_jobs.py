import pytest

from roost.model import commands
from roost.model.cluster import PoolSpec
from roost.model.commands import Conflict, NotFound, Refused
from tests.core.world import group, ids, job


def test_a_small_job_is_placed_and_evaluated_in_the_commit_that_registers_it(three):
    (receipt,) = three.step(commands.RegisterJob(job(count=3))).results
    evaluation = three.state.evaluations[receipt.evaluation_id]
    assert (evaluation.status, evaluation.deployment_id) == ("complete", three.deployment().id)
    assert [(a.slot, a.evaluation_id) for a in three.live()] == [
        (n, evaluation.id) for n in range(3)
    ]


def test_the_same_job_again_is_no_new_version(three):
    before = three.deploy(job(count=2))
    three.submit(job(count=2))
    assert (three.version().number, three.live(), len(three.deployments())) == (0, before, 1)


def test_check_and_set_sees_a_write_that_shares_its_commit(three):
    index = three.submit(job()).job_index
    racing = [commands.RegisterJob(job(release=n), check_index=index) for n in (2, 3)]
    won, lost = three.step(*racing).results
    assert isinstance(lost, Conflict)
    assert three.version().create_index == won.job_index


@pytest.mark.parametrize(("exists", "index"), [(True, 0), (False, 7)])
def test_a_check_index_says_whether_the_job_must_exist(world, exists, index):
    if exists:
        world.submit(job())
    with pytest.raises(Conflict, match="exist"):
        world.submit(job(release=2), check_index=index)


def test_a_change_of_status_leaves_the_jobs_index_alone(three):
    index = three.submit(job()).job_index
    three.settle()
    assert three.version().stable
    three.submit(job(release=2), check_index=index)
    assert three.version().number == 1


def test_a_job_cannot_change_its_type(three):
    three.submit(job())
    with pytest.raises(Refused, match="purge it first"):
        three.submit(job(type="batch"))


def test_counts_can_be_preserved_through_an_update(three):
    three.deploy(job(count=3))
    three.submit(job(count=1, release=2), preserve_counts=True)
    assert three.version().spec.groups[0].count == 3


def test_scaling_adds_and_removes_the_highest_slots_and_touches_no_other(three):
    first = three.deploy(job(count=2))
    three.scale(4)
    three.settle()
    assert [a.slot for a in three.live()] == [0, 1, 2, 3]
    three.scale(2)
    assert ids(three.live()) == ids(first)


@pytest.mark.parametrize(("count", "cause"), [(-1, "negative"), (5, "1 to 4"), (0, "1 to 4")])
def test_scaling_keeps_within_the_groups_bounds(three, count, cause):
    three.deploy(job(Scaling={"Min": 1, "Max": 4}))
    with pytest.raises(Refused, match=cause):
        three.scale(count)
    assert three.version().number == 0


def test_scaling_keeps_within_the_limit_on_a_job(three):
    three.deploy(job())
    with pytest.raises(Refused, match="limit"):
        three.scale(10**9)


def test_a_stopped_job_is_dead_once_its_tasks_have_ended_and_runs_again_when_submitted(three):
    three.deploy(job(count=2))
    three.stop()
    assert (three.live(), three.status()) == ([], "running")
    three.settle()
    assert three.status() == "dead"
    assert len(three.deploy(job(count=2))) == 2


def test_a_group_that_leaves_the_job_is_stopped(three):
    three.deploy(job(groups=[group("a"), group("b")]))
    assert [a.group for a in three.deploy(job(groups=[group("b")]))] == ["b"]


def test_a_purged_jobs_allocation_is_kept_until_it_has_ended(three):
    (allocation,) = three.deploy(job())
    three.stop(purge=True)
    assert three.version() is None
    assert three.fresh(allocation).desired == "stop"
    three.settle()
    assert not three.state.allocations and not three.state.versions


def test_a_job_purged_and_registered_in_one_commit_starts_afresh(three):
    old = three.deploy(job())
    three.do(commands.StopJob("default/web", purge=True), commands.RegisterJob(job()))
    (new,) = three.live()
    assert (three.version().number, new.after) == (0, (old[0].id,))


def test_a_revert_is_a_new_version_of_the_old_job(three):
    three.deploy(job(release=1))
    three.deploy(job(release=2))
    three.do(commands.RevertJob("default/web", 0))
    assert (three.version().number, three.version().spec) == (2, job(release=1))
    with pytest.raises(NotFound, match="0, 1, 2"):
        three.do(commands.RevertJob("default/web", 9))


def test_a_batch_slot_that_completed_is_not_run_again_until_the_job_changes(three):
    three.report("complete", *three.deploy(job(type="batch", count=2)))
    three.do(commands.EvaluateJob("default/web"))
    three.restart()
    assert (three.live(), three.status()) == ([], "dead")
    three.submit(job(type="batch", count=2, release=2))
    assert len(three.live()) == 2


def test_an_allocation_that_an_operator_stops_gets_a_successor_that_waits_for_it(three):
    (old,) = three.deploy(job())
    three.do(commands.StopAllocation(old.id))
    (new,) = three.live()
    assert (new.previous_id, new.after, three.fresh(old).next_id) == (old.id, (old.id,), new.id)
    three.report("complete", old)
    assert three.fresh(new).after == ()


def test_a_job_is_not_reverted_into_a_pool_that_was_deleted(three):
    three.do(commands.PutPool(PoolSpec("old")))
    three.submit(job(top={"NodePool": "old"}))
    three.deploy(job())
    three.do(commands.DeletePool("old"))
    with pytest.raises(commands.Refused, match='no node pool "old"'):
        three.do(commands.RevertJob("default/web", 0))
