import pytest

from roost.core.place.candidates import Candidates
from roost.model import commands
from roost.model.cluster import PoolSpec, SchedulerSettings
from roost.model.commands import Refused
from tests.core.world import ids, job, on, static_port

EVERYONE = SchedulerSettings(preempting=("service", "batch", "system", "sysbatch"))


@pytest.fixture
def one(world):
    world.add_nodes("n1")
    world.do(commands.ConfigureScheduler(EVERYONE))
    return world


def evicted(world):
    found = (each for each in world.state.allocations if each.desired == "evict")
    return sorted(each.job.removeprefix("default/") for each in found)


def test_the_lowest_priority_is_evicted_and_returns_when_there_is_room(one):
    (low,) = one.deploy(job("low", priority=10, memory=400))
    one.deploy(job("middle", priority=40, memory=400))
    assert ids(one.plan(job(priority=90, memory=400)).evicted) == {low.id}
    one.submit(job(priority=90, memory=400))
    (high,) = one.live()
    assert (high.after, high.evicted, one.fresh(low).evicted_by) == ((low.id,), (low.id,), high.id)
    one.settle()
    assert (evicted(one), one.live("low")) == (["low"], [])
    one.stop()
    one.settle()
    assert [each.previous_id for each in one.live("low")] == [low.id]


def test_no_more_are_evicted_than_are_needed(one):
    one.deploy(job("small", priority=10, memory=100))
    one.deploy(job("large", priority=20, memory=800))
    one.submit(job(priority=90, memory=800))
    assert evicted(one) == ["large"]


def test_nothing_is_evicted_in_vain_or_across_a_small_gap(one):
    one.deploy(job("low", priority=10, memory=300))
    one.deploy(job("peer", priority=81, memory=600))
    one.submit(job(priority=90, memory=600))
    assert (evicted(one), one.live()) == ([], [])


def test_room_that_is_being_freed_anyway_is_taken_first(one):
    one.deploy(job("low", priority=10, memory=500))
    (leaving,) = one.deploy(job("leaving", priority=40, memory=500))
    one.stop("leaving")
    one.submit(job(priority=90, memory=500))
    assert (evicted(one), one.live()[0].after) == ([], (leaving.id,))


def test_the_holder_of_a_static_port_is_evicted(one):
    one.deploy(job("bystander", priority=5))
    one.deploy(job("holder", priority=10, Networks=static_port(80)))
    one.submit(job(priority=90, Networks=static_port(80)))
    assert evicted(one) == ["holder"]


def test_the_node_where_the_least_suffers_is_chosen_and_a_free_one_before_any(one):
    one.add_nodes("n2", "n3")
    one.deploy(job("middle", priority=40, memory=900, Constraints=on("n1")))
    one.deploy(job("low", priority=10, memory=900, Constraints=on("n2")))
    one.submit(job(priority=90, memory=900, count=2))
    assert ([each.node_id for each in one.live()], evicted(one)) == (["n3", "n2"], ["low"])


def test_by_default_only_system_jobs_evict_and_the_setting_wakes_the_others(world):
    world.add_nodes("n1")
    world.deploy(job("low", priority=10, memory=500, count=2, Migrate={"MaxParallel": 2}))
    world.submit(job(priority=90, memory=500))
    assert evicted(world) == []
    world.submit(job("agent", type="system", memory=500))
    assert evicted(world) == ["low"]
    world.do(commands.ConfigureScheduler(EVERYONE))
    assert evicted(world) == ["low", "low"]


def test_evictions_keep_within_the_victims_limit_and_go_on_as_it_recovers(one):
    one.deploy(job("low", priority=10, memory=500, count=2))
    one.submit(job(priority=90, memory=500, count=2, Constraints=on("n1")))
    one.settle()
    assert (evicted(one), "Evicting more of job low" in one.why()) == (["low"], True)
    one.add_nodes("n2")
    assert evicted(one) == ["low"]
    one.settle()
    assert (one.nodes_of(), one.nodes_of("low")) == (["n1", "n1"], ["n2", "n2"])


def test_a_job_whose_priority_is_lowered_gives_way(one):
    one.deploy(job("hog", priority=90, memory=900))
    one.submit(job(priority=90, memory=900))
    one.submit(job("hog", priority=10, memory=900))
    assert evicted(one) == ["hog"]


def test_the_cluster_or_a_pool_may_spread_instead_of_packing(three):
    three.add_nodes("p1", "p2", node_pool="gpu")
    three.do(commands.ConfigureScheduler(SchedulerSettings("spread")))
    three.do(commands.PutPool(PoolSpec("gpu", algorithm="binpack")))
    for name in "ab":
        three.deploy(job(name))
        three.deploy(job(f"gpu-{name}", top={"NodePool": "gpu"}))
    assert three.nodes_of("a") + three.nodes_of("b") == ["n1", "n2"]
    assert three.nodes_of("gpu-a") + three.nodes_of("gpu-b") == ["p1", "p1"]


def test_a_pool_must_exist_and_goes_only_when_it_is_unused(three):
    with pytest.raises(Refused, match='no node pool "gpu"'):
        three.submit(job(top={"NodePool": "gpu"}))
    three.do(commands.PutPool(PoolSpec("gpu")))
    three.submit(job(top={"NodePool": "gpu"}))
    assert "in node pool gpu" in three.why()
    with pytest.raises(Refused, match="still has a job"):
        three.do(commands.DeletePool("gpu"))
    three.submit(job(top={"NodePool": "all"}))
    three.do(commands.DeletePool("gpu"))
    assert three.nodes_of() == ["n1"]


def test_a_preemptor_that_is_replaced_before_it_starts_passes_its_wait_on(one):
    (victim,) = one.deploy(job("low", priority=10, memory=900))
    one.submit(job(priority=90, memory=900))
    one.submit(job(priority=90, memory=900, release=2))
    assert [each.after for each in one.live()] == [(victim.id,)]


def test_an_old_version_evicts_at_its_jobs_present_priority(one):
    (old,) = one.deploy(job(priority=80, memory=900))
    one.submit(job(priority=20, memory=5000))
    one.do(commands.FailDeployment(one.deployment().id))
    one.deploy(job("rival", memory=900))
    assert (evicted(one), one.live(), len(one.live("rival"))) == (["web"], [], 1)
    assert one.fresh(old).observed.status == "complete"


def test_each_holder_is_looked_at_about_once_however_many_are_evicted(one, monkeypatch):
    one.deploy(job("low", type="batch", priority=10, count=100, cpu=10, memory=10))
    looks, room_of = [], Candidates.room_of
    monkeypatch.setattr(Candidates, "room_of", lambda *args: looks.append(1) or room_of(*args))
    one.submit(job(priority=90, count=50, cpu=10, memory=10))
    assert len(evicted(one)) == 50
    assert len(looks) < 4 * 50
