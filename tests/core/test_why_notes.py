"""What `why` says of a job whose allocations all run, and that is yet not well."""

from roost.model.stack import SERVICE_META
from roost.model.task_state import TaskEvent, TaskState
from tests.core.world import NO_RESCHEDULE, job, ns


def test_an_allocation_that_was_healthy_and_no_longer_passes_is_not_settled(three):
    (allocation,) = three.deploy(job())
    three.report("running", allocation, ready=False)
    assert not three.explain().settled
    assert "but no longer healthy" in three.why()


def test_a_task_that_crashed_lately_is_named_though_it_runs(three):
    (allocation,) = three.deploy(job())
    crash = TaskEvent("Terminated", three.now_ns, "Exit Code: 1", 1)
    task = TaskState(
        "running", restarts=2, failures=2, last_restart_ns=three.now_ns, events=(crash,)
    )
    three.report("running", allocation, tasks={"main": task})
    assert three.why() == 'It has restarted 2 times on n1 (task "main": Exit Code: 1).'
    assert three.explain().settled
    three.wait("11m")
    assert three.why() == ""


def test_a_rollback_is_named_until_the_next_release(three):
    update = {"AutoRevert": True, "HealthyDeadline": ns("1m"), "ProgressDeadline": ns("2m")}
    three.deploy(job(Update=update))
    three.submit(job(release=2, Update=update))
    three.wait("3m")
    three.settle()
    assert three.explain().settled
    assert three.why().startswith("Version 1 was rolled back: Failed due to progress deadline")
    three.deploy(job(release=3, Update=update))
    assert three.why() == ""


def test_a_stacks_job_is_told_of_as_a_service_with_containers(three):
    spec = job(top={"Meta": {SERVICE_META: "g"}}, ReschedulePolicy=NO_RESCHEDULE)
    (allocation,) = three.deploy(spec)
    three.fail(allocation)
    assert three.explain().service == "g"
    assert three.why().startswith(f"Container {allocation.id[:8]} failed")
