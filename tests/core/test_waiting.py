"""Work that cannot be placed says why, and starts in the step in which that reason ends."""

from roost.model import commands
from tests.core.world import NO_DEPLOYMENT, ONE_PER_NODE, ids, job, rule, static_port


def test_w2_work_waits_on_what_it_lacks_and_a_new_node_wakes_it(world):
    world.add_nodes("small", memory=50)
    world.submit(job(count=2))
    shortfall = world.shortfall()
    assert (shortfall.queued, shortfall.lacks) == (2, ("capacity",))
    assert (shortfall.exhausted, world.status()) == ({"memory": 1}, "pending")
    world.add_nodes("large")
    assert (world.nodes_of(), world.shortfall()) == (["large", "large"], None)


def test_w2_a_node_that_changes_wakes_the_work_that_it_now_suits(world):
    world.add_nodes("n1")
    world.submit(job(Constraints=[rule("${meta.disk}", "=", "ssd")]))
    assert world.shortfall().filtered == {"${meta.disk} = ssd": 1}
    world.add_nodes("n1", meta={"disk": "ssd"})
    assert world.nodes_of() == ["n1"]


def test_w2_many_releases_in_one_commit_cause_one_retry(world):
    world.add_nodes("n1")
    hogs = world.deploy(job("hog", count=10))
    world.submit(job(count=10))
    evaluations = len(world.state.evaluations_of_job["default/web"])
    world.stop("hog")
    world.report("complete", *hogs)
    assert len(world.live()) == 10
    assert len(world.state.evaluations_of_job["default/web"]) == evaluations + 1


def test_w3_a_release_serves_a_waiter_in_the_same_step(world):
    world.add_nodes("n1")
    (hog,) = world.deploy(job("hog", memory=700))
    world.submit(job(memory=700))
    world.stop("hog")
    world.step(world.report_of(hog, "complete"))
    assert world.nodes_of() == ["n1"]


def test_w3_waiters_and_newcomers_queue_by_priority_and_then_age(world):
    world.add_nodes("n1")
    (holder,) = world.deploy(job("holder", memory=700))
    for name, priority in ("z-old", 50), ("a-young", 50), ("urgent", 55):
        world.submit(job(name, memory=700, priority=priority))
    served = []
    for number in range(3):
        world.stop(holder.job.removeprefix("default/"))
        newcomer = commands.RegisterJob(job(f"0-new-{number}", memory=700))
        world.do(newcomer, world.report_of(holder, "complete"))
        (holder,) = [each for each in world.state.allocations if each.live]
        served.append(holder.job)
    assert served == ["default/urgent", "default/z-old", "default/a-young"]


def test_w4_work_that_cannot_be_placed_holds_no_port(world):
    world.add_nodes("n1")
    world.submit(job("huge", memory=5000, Networks=static_port(80)))
    world.submit(job(Networks=static_port(80)))
    assert world.nodes_of() == ["n1"]


def test_w6_being_told_to_stop_frees_nothing(world):
    world.add_nodes("n1")
    world.deploy(job("hog", memory=700))
    world.stop("hog", purge=True)
    world.submit(job(memory=700))
    assert world.live() == []


def test_w6_a_successor_reserves_its_predecessors_room_and_starts_after_it(world):
    world.add_nodes("n1")
    options = {"count": 2, "memory": 500, "Update": NO_DEPLOYMENT}
    old = world.deploy(job(**options))
    world.submit(job(release=2, **options))
    world.submit(job("intruder", memory=100))
    assert [each.after for each in world.live()] == [(each.id,) for each in old]
    world.settle()
    assert (world.versions_of(), world.live("intruder")) == ([1, 1], [])


def test_w6_a_job_that_is_stopped_and_run_again_takes_over_its_own_port(world):
    world.add_nodes("n1")
    (old,) = world.deploy(job(Networks=static_port(80)))
    world.stop()
    world.submit(job(Networks=static_port(80)))
    assert [each.after for each in world.live()] == [(old.id,)]


def test_w6_a_successor_that_never_started_ends_at_once(world):
    world.add_nodes("n1")
    (first,) = world.deploy(job(Update=NO_DEPLOYMENT))
    world.submit(job(release=2, Update=NO_DEPLOYMENT))
    (second,) = world.live()
    world.submit(job(release=3, Update=NO_DEPLOYMENT))
    assert world.fresh(second).observed.status == "complete"
    assert [each.after for each in world.live()] == [(first.id,)]


def test_nomad_19827_a_job_names_the_port_and_its_holder_and_starts_when_it_is_free(world):
    world.add_nodes("n1")
    world.deploy(job("holder", Networks=static_port(8080)))
    world.submit(job(Networks=static_port(8080)))
    collision = "network: reserved port collision main=8080, held by job holder"
    assert world.shortfall().exhausted == {collision: 1}
    world.stop("holder")
    world.obey()
    assert world.nodes_of() == ["n1"]


def test_moby_31249_two_jobs_take_the_same_port_on_different_nodes(three):
    first = three.deploy(job("first", Networks=static_port(443)))
    second = three.deploy(job("second", Networks=static_port(443)))
    assert len({each.node_id for each in first + second}) == 2


def test_a_lost_nodes_allocations_are_replaced_at_once_and_no_others(three):
    victim, survivor = three.deploy(job(count=2, Constraints=ONE_PER_NODE))
    three.silence(victim.node_id)
    new, kept = three.live()
    assert (three.fresh(victim).observed.status, kept) == ("lost", survivor)
    assert (new.previous_id, new.after, new.node_id) == (victim.id, (), "n3")


def test_a_lost_allocation_stays_lost_when_its_node_returns(world):
    world.add_nodes("n1")
    (old,) = world.deploy(job())
    world.silence("n1")
    assert world.shortfall().summary == "none is ready in its datacenters and pool"
    world.revive("n1")
    world.report("running", old)
    assert world.fresh(old).observed.status == "lost"
    assert [each.previous_id for each in world.live()] == [old.id]


def test_a_node_cannot_report_on_anothers_allocation(three):
    before = three.deploy(job())
    report = three.report_of(before[0], "failed")
    three.do(commands.ReportAllocations("n3", report.reports))
    assert ids(three.live()) == ids(before)


def test_w2_an_update_that_distinct_hosts_pins_to_a_full_node_is_woken_by_room_there(world):
    world.add_nodes("n1")
    world.deploy(job(Constraints=ONE_PER_NODE))
    world.deploy(job("hog", memory=800))
    world.submit(job(memory=500, Constraints=ONE_PER_NODE))
    world.stop("hog")
    world.settle()
    assert world.versions_of() == [1]
