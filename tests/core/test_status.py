"""The verdict on a job, and on a stack's jobs together."""

import pytest

from roost.core.commands.jobs import register
from roost.core.status import MOST_RESTARTS, job_status, stack_statuses, stack_verdict
from roost.model import commands
from roost.model.task_state import TaskEvent, TaskState
from tests.core.world import NO_DEPLOYMENT, NO_RESCHEDULE, World, disconnect, job, ns

REVERTS = {"AutoRevert": True, "ProgressDeadline": ns("10m")}


@pytest.fixture
def world():
    world = World()
    world.add_nodes("n1")
    return world


def status(world, since=None, **options):
    return job_status(world.state, "default/web", since and since.index, **options)


def said(world, since=None, **options):
    """Its state and outcome."""
    return status(world, since, **options).verdict[:2]


def sentence(world, since=None):
    return status(world, since).verdict.sentence


def counts(world):
    return status(world).progress.groups[0].text


def test_running_allocations_do_not_overrule_their_deployment(world):
    change = world.submit(job(count=2))
    world.settle(healthy=None)
    assert (said(world, change), counts(world)) == (("deploying", None), "0/2 healthy, 2 running")
    world.pause()
    assert said(world, change) == ("held", "held")
    assert f"`roost deployment resume {world.deployment().id[:8]}`" in sentence(world)
    world.pause(False)
    world.settle()
    assert said(world, change) == ("healthy", "succeeded")
    assert sentence(world) == 'Job "web" is running, with 2 allocations.'


def test_a_change_has_no_outcome_until_the_scheduler_has_seen_it():
    world = World()
    world.submit(job(type="system"))
    work = world.core.work
    work.begin()
    change = register(work, commands.RegisterJob(job(type="system", release=2)))
    assert job_status(work, "default/web", change.index).verdict[:2] == ("deploying", None)


def test_canaries_are_held_only_once_they_are_healthy(world):
    world.deploy(job(count=2))
    change = world.submit(job(count=2, release=2, Update={"Canary": 1}))
    world.settle(healthy=None)
    assert said(world, change) == ("deploying", None)
    assert counts(world) == "2 old and 1 new running, 0 of 2 updated"
    world.settle()
    assert said(world, change) == ("held", "held")
    assert "has healthy canaries, and waits for `roost deployment promote " in sentence(world)


def roll_back(world):
    world.deploy(job(Update=REVERTS))
    change = world.submit(job(release=2, Update=REVERTS))
    world.settle(healthy=False)
    world.wait("11m")
    return change


def test_a_rolled_back_release_is_never_called_a_success(world):
    change = roll_back(world)
    assert sentence(world).startswith('Job "web" is being rolled back from version 1: Failed due')
    world.settle()
    assert world.deployment().status == "successful"
    assert said(world) == ("rolled back", "failed")
    assert status(world).rolled_back_from == 1
    assert sentence(world).startswith('Job "web" was rolled back from version 1: Failed due to')
    assert said(world, change) == ("failed", "failed")
    assert sentence(world, change).startswith('Job "web" did not deploy: Failed due to progress')


def test_whoever_asks_for_what_a_rollback_brought_back_has_succeeded(world):
    roll_back(world)
    world.settle()
    assert said(world, world.submit(job(Update=REVERTS))) == ("healthy", "succeeded")
    assert (said(world), world.version().number) == (("healthy", "succeeded"), 2)


def test_the_next_release_ends_a_rollback(world):
    roll_back(world)
    world.deploy(job(release=3, Update=REVERTS))
    assert (said(world), status(world).rolled_back_from) == (("healthy", "succeeded"), None)


def test_a_version_that_deployed_before_it_was_superseded_has_succeeded(world):
    first = world.submit(job())
    world.settle()
    second = world.submit(job(release=2))
    world.submit(job(release=3))
    assert said(world, first) == ("superseded", "succeeded")
    assert said(world, second) == ("superseded", "failed")
    assert "was superseded by version 2 before this version was up" in sentence(world, second)


def test_a_version_that_is_no_longer_kept_was_superseded(world):
    first = world.submit(job(cpu=5000))
    for release in range(2, 10):
        world.submit(job(release=release, cpu=5000))
    assert status(world, first).progress is None
    assert "was superseded by version 8 before" in sentence(world, first)


def test_a_job_of_the_same_name_and_version_may_be_another_job(world):
    change = world.submit(job())
    world.stop(purge=True)
    world.deploy(job())
    assert said(world, change) == ("superseded", "failed")
    assert sentence(world, change) == 'Job "web" was purged before this version was up.'


def test_a_job_that_the_scheduler_gave_up_on_has_failed(world, monkeypatch):
    world.deploy(job())
    monkeypatch.setattr("roost.core.deployments.cancel_others", lambda *_: 1 / 0)
    step = world.core.step([commands.EvaluateJob("default/web")], world.now_ns)
    world.state.apply(step.batch)
    assert said(world) == ("failed", "failed")
    assert "could not be scheduled" in sentence(world)
    assert "ZeroDivisionError" in sentence(world)


def test_a_failed_replica_counts_until_it_is_replaced_or_scaled_away(world):
    _, second = world.deploy(job(count=2, ReschedulePolicy=NO_RESCHEDULE))
    world.fail(second)
    assert said(world) == ("degraded", "failed")
    assert sentence(world) == 'Job "web" failed in 1 of 2 allocations.'
    change = world.scale(1)
    world.settle()
    assert (said(world, change), counts(world)) == (("healthy", "succeeded"), "1/1 running")


def test_an_earlier_failure_can_be_left_out(world):
    world.submit(job())
    world.settle(healthy=False)
    world.wait("11m")
    change = world.do(commands.EvaluateJob("default/web", force_reschedule=True))
    assert said(world, change) == ("failed", "failed")
    assert said(world, change, past_failure=True) == ("healthy", "succeeded")


def test_work_has_no_place_only_once_nothing_is_making_room(world):
    change = world.submit(job(type="batch", count=2, cpu=600))
    assert said(world, change) == ("waiting", None)
    world.report("complete", *world.live())
    world.report("running", *world.live())
    assert said(world, change) == ("running", None)
    world.report("complete", *world.live())
    assert said(world, change) == ("complete", "succeeded")
    assert said(world, world.submit(job(type="batch", cpu=5000))) == ("waiting", "unplaced")


def test_batch_work_that_was_lost_has_not_succeeded(world):
    change = world.submit(job(type="batch"))
    world.settle()
    world.silence("n1")
    assert said(world, change) == ("waiting", "unplaced")


def test_a_system_job_needs_each_of_its_nodes(world):
    world.add_nodes("n2")
    change = world.submit(job(type="system", Update=NO_DEPLOYMENT))
    world.report("running", *world.live(node_id="n1"))
    assert (said(world, change), counts(world)) == (("deploying", None), "1/2 running")
    world.settle()
    assert said(world, change) == ("healthy", "succeeded")
    world.add_nodes("small", cpu=10)
    assert said(world, change) == ("waiting", "unplaced")


@pytest.mark.parametrize(("replace", "outcome"), [(False, "unplaced"), (True, "succeeded")])
def test_a_silent_node_ends_the_wait_unless_another_stands_in(world, replace, outcome):
    world.deploy(job(Disconnect=disconnect(Replace=replace, Reconcile="keep_original")))
    world.add_nodes("n2")
    (original,) = world.live()
    world.silence("n1")
    world.settle()
    assert said(world)[1] == outcome
    world.revive("n1")
    world.report("running", original)
    world.settle()
    assert (said(world), counts(world)) == (("healthy", "succeeded"), "1/1 running")


def test_a_check_that_fails_after_the_deployment_shows(world):
    world.report("running", *world.deploy(job()), ready=False)
    assert (said(world), counts(world)) == (("degraded", "succeeded"), "1/1 running, 1 unhealthy")


# Stacks


def service(name, type="service", count=1, **needs):
    depends_on = [{"Job": other, "Condition": condition} for other, condition in needs.items()]
    meta = {"Meta": {"roost_stack": "shop", "roost_service": name}}
    options = {"Update": NO_DEPLOYMENT, "ReschedulePolicy": NO_RESCHEDULE}
    options = options if type == "service" else {}
    return job(name, type, top=meta, count=count, MayFinish=True, DependsOn=depends_on, **options)


def stack(world, *specs):
    """Submits them, and returns a function that gives their verdicts, in that order."""
    index = [world.submit(each) for each in specs][-1].index
    jobs = [f"default/{each.id}" for each in specs]
    return lambda: [each.verdict for each in stack_statuses(world.state, jobs, index)]


def outcomes(verdicts):
    return [each.outcome for each in verdicts()]


@pytest.mark.parametrize("type", ["service", "sysbatch"])
def test_a_dependent_waits_for_as_long_as_its_dependency_gets_on(world, type):
    verdicts = stack(world, service("web", type, db="healthy"), service("db"))
    assert said(world) == ("waiting", "unplaced"), "alone, nobody follows its dependency"
    assert outcomes(verdicts) == [None, None]
    world.report("running", *world.live("db"), ready=False)
    assert outcomes(verdicts) == [None, "succeeded"]
    world.report("complete", *world.live("db"))
    assert outcomes(verdicts) == ["failed", "succeeded"]
    assert verdicts()[0].sentence.endswith('"db", which has ended without meeting the condition.')


def test_what_runs_is_not_waiting_when_its_dependency_fails_later(world):
    verdicts = stack(world, service("web", db="healthy"), service("db"))
    world.settle()
    world.fail(*world.live("db"))
    assert outcomes(verdicts) == ["succeeded", "failed"]


@pytest.mark.parametrize(("end", "outcome"), [("complete", "succeeded"), ("failed", "failed")])
def test_what_is_meant_to_complete_is_followed_to_its_end(world, end, outcome):
    verdicts = stack(world, service("db"), service("web", db="completed"))
    world.settle()
    assert outcomes(verdicts) == [None, None]
    world.report(end, *world.live("db"))
    world.settle()
    assert outcomes(verdicts) == [outcome, outcome]


def test_a_failure_passes_down_a_chain(world):
    specs = service("proxy", web="started"), service("web", db="started"), service("db")
    verdicts = stack(world, *specs)
    world.fail(*world.live("db"))
    assert [each.sentence for each in verdicts()] == [
        'Service "proxy" depends on "web", which cannot start either.',
        'Service "web" depends on "db", which has failed.',
        'Service "db" failed in 1 of 1 container.',
    ]
    whole = stack_verdict("shop", stack_statuses(world.state, [f"default/{e.id}" for e in specs]))
    assert whole[:3] == ("failed", "failed", 'Stack "shop" has failed in 1 of 3 services: db.')


def test_services_that_wait_for_each_other_are_waiting(world):
    verdicts = stack(world, service("web", db="started"), service("db", web="started"))
    assert [each.state for each in verdicts()] == ["waiting", "waiting"]


def test_a_dependency_that_keeps_crashing_during_this_deploy_is_given_up(world):
    def restarts(at_ns):
        task = TaskState(events=(TaskEvent("Restarting", at_ns, ""),) * MOST_RESTARTS)
        world.report("pending", *world.live("db"), tasks={"main": task})

    verdicts = stack(world, service("db"), service("web", db="healthy"))
    restarts(world.now_ns - 1)
    assert outcomes(verdicts) == [None, None]
    restarts(world.now_ns + 1)
    assert outcomes(verdicts) == ["failed", "failed"]
