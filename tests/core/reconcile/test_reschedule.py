import pytest

from roost.model import commands
from roost.model.messages import AllocationReport
from roost.model.record import SECOND
from tests.core.world import NO_RESCHEDULE, job, ns, prefers, retry


def delay_s(world):
    """Fail the job's allocation, and see how long its slot waits."""
    world.fail(*world.live())
    failed_ns = world.now_ns
    while not world.live():
        world.wait("1s")
    return (world.now_ns - failed_ns) // SECOND


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("constant", [5, 5, 5, 5, 5, 5, 5]),
        ("exponential", [5, 10, 20, 30, 30, 30, 30]),
        ("fibonacci", [5, 5, 10, 15, 25, 30, 30]),
    ],
)
def test_delays_grow_to_their_ceiling_and_start_afresh_after_a_long_run(three, function, expected):
    three.deploy(job(ReschedulePolicy=retry("5s", function, MaxDelay=ns("30s"))))
    for _ in range(2):
        assert [delay_s(three) for _ in expected] == expected
        three.wait("31s")


def test_attempts_count_within_the_interval_and_survive_a_restart(three):
    three.deploy(job(ReschedulePolicy=retry(Unlimited=False, Attempts=2, Interval=ns("1h"))))
    delay_s(three)
    three.wait("2h")
    delay_s(three)
    three.restart()
    delay_s(three)
    three.fail(*three.live())
    three.wait("24h")
    assert (three.live(), three.status()) == ([], "dead")


def test_a_job_that_waits_to_retry_is_pending_with_an_evaluation_for_that_time(three):
    three.fail(*three.deploy(job(ReschedulePolicy=retry("1m"))))
    (waiting,) = three.state.open_evaluations["default/web"]
    assert (waiting.wait_until_ns, three.status()) == (three.now_ns + ns("1m"), "pending")
    three.wait("1m")
    assert [each.evaluation_id for each in three.live()] == [waiting.id]


def test_an_operator_can_force_a_reschedule(three):
    three.fail(*three.deploy(job(ReschedulePolicy=NO_RESCHEDULE)))
    three.do(commands.EvaluateJob("default/web", force_reschedule=True))
    assert len(three.live()) == 1


def test_t5_a_slot_leaves_the_node_that_it_just_failed_on_whatever_its_affinity(three):
    three.deploy(job(ReschedulePolicy=retry(), Affinities=prefers("n2")))
    delay_s(three)
    assert three.nodes_of() == ["n1"]


def test_t5_the_node_is_used_if_there_is_no_other(world):
    world.add_nodes("n1")
    world.deploy(job(ReschedulePolicy=retry()))
    delay_s(world)
    assert world.nodes_of() == ["n1"]


def test_t5_new_tasks_may_go_straight_back(three):
    three.fail(*three.deploy(job(Affinities=prefers("n2"))))
    three.submit(job(release=2, Affinities=prefers("n2")))
    assert three.nodes_of() == ["n2"]


def test_a_forced_reschedule_waits_for_room(world):
    world.add_nodes("n1")
    world.fail(*world.deploy(job(ReschedulePolicy=NO_RESCHEDULE)))
    world.set_eligible("n1", False)
    world.do(commands.EvaluateJob("default/web", force_reschedule=True))
    world.set_eligible("n1", True)
    assert world.nodes_of() == ["n1"]


@pytest.mark.parametrize("kind", ["service", "batch"])
def test_a_stop_that_a_restored_server_has_forgotten_is_neither_failure_nor_success(three, kind):
    (old,) = three.deploy(job(type=kind, ReschedulePolicy=NO_RESCHEDULE))
    report = AllocationReport(id=old.id, status="complete", tasks={}, obeyed=True)
    three.do(commands.ReportAllocations(old.node_id, (report,)))
    assert [each.previous_id for each in three.live()] == [old.id]
