import pytest

from tests.core.world import group, ids, job, ns, review


def needs(name="db", condition="started", **more):
    return [{"Job": name, "Condition": condition, **more}]


@pytest.fixture(autouse=True)
def nodes(world):
    world.add_nodes("n1", "n2")


def test_a_group_is_placed_in_the_step_in_which_its_dependency_starts(world):
    world.submit(job(DependsOn=needs()))
    assert world.status() == "pending"
    assert 'until job "db" has started, and that job does not exist' in world.why()
    world.submit(job("db"))
    assert not world.live()
    assert "0 of 1 so far" in world.why()
    world.step(world.report_of(world.live("db")[0], "running"))
    assert len(world.live()) == 1


def test_healthy_means_that_every_replica_passes_its_checks(world):
    world.submit(job("db", count=2))
    world.submit(job(DependsOn=needs(condition="healthy")))
    first, second = world.live("db")
    world.report("running", first, second, ready=False)
    world.report("running", first, healthy=True)
    assert not world.live()
    assert "is healthy: 1 of 2 so far" in world.why()
    world.report("running", second, healthy=True)
    assert len(world.live()) == 1


def test_a_job_without_a_deployment_is_healthy_once_its_checks_pass(world):
    world.submit(job("db", Update={"MaxParallel": 0}))
    world.submit(job(DependsOn=needs(condition="healthy")))
    world.report("running", *world.live("db"), ready=False)
    assert not world.live()
    world.report("running", *world.live("db"))
    assert len(world.live()) == 1


@pytest.mark.parametrize("options", [{"type": "batch"}, {"MayFinish": True}])
def test_completed_means_finished_well_and_a_failure_is_named(world, options):
    world.submit(job("migrate", **options))
    world.submit(job(DependsOn=needs("migrate", "completed")))
    world.fail(*world.live("migrate"))
    assert not world.live()
    assert "has completed: 0 of 1 so far." in world.why()
    assert 'Job "migrate" had trouble on n1 (task "main": Exit Code: 1).' in world.why()
    world.wait("1m")
    world.report("complete", *world.live("migrate"))
    assert len(world.live()) == 1


def test_a_finished_job_is_kept_while_another_depends_on_it(world):
    world.submit(job("migrate", type="batch"))
    world.submit(job(DependsOn=needs("migrate", "completed")))
    world.report("complete", *world.live("migrate"))
    world.settle()
    world.collect_garbage()
    world.scale(2)
    assert len(world.live()) == 2
    world.stop(purge=True)
    world.settle()
    world.collect_garbage()
    assert world.version("migrate") is None


def test_an_update_waits_for_the_new_version_of_its_dependency(world):
    world.submit(job("migrate", type="batch"))
    world.report("complete", *world.live("migrate"))
    old = world.deploy(job(DependsOn=needs("migrate", "completed")))
    world.submit(job("migrate", type="batch", release=2))
    world.submit(job(release=2, DependsOn=needs("migrate", "completed")))
    assert ids(world.live()) == ids(old)
    assert 'On an older version. It waits until job "migrate" has completed' in world.why()
    world.report("complete", *world.live("migrate"))
    assert world.versions_of() == [1]


def test_an_update_does_not_go_ahead_on_a_dependency_that_was_rolled_back(world):
    world.deploy(job("db", Update={"AutoRevert": True}))
    old = world.deploy(job(DependsOn=needs(condition="healthy")))
    world.submit(job("db", release=2, Update={"AutoRevert": True}))
    world.submit(job(release=2, DependsOn=needs(condition="healthy")))
    world.wait("11m")
    world.settle()
    assert ids(world.live()) == ids(old)
    assert "that job was rolled back" in world.why()
    assert world.explain().awaits == ("db",)
    world.deploy(job("db", release=3))
    assert (world.versions_of(), world.explain().awaits) == ([1], ())


def test_the_progress_deadline_stands_still_meanwhile(world):
    world.submit(job(DependsOn=needs(), Update={"ProgressDeadline": ns("10m")}))
    world.wait("1h")
    world.deploy(job("db"))
    assert world.deployment().status == "successful"


def test_what_runs_is_neither_stopped_nor_left_unreplaced_when_a_dependency_goes(world):
    world.deploy(job("db"))
    first, second = world.deploy(job(count=2, DependsOn=needs()))
    world.stop("db")
    world.fail(first)
    world.wait("1m")
    assert len(world.live()) == 2
    assert second.id in ids(world.live())


def test_one_replica_is_enough_of_a_version_that_has_rolled_out(world):
    world.fail(world.deploy(job("db", count=2))[0])
    world.submit(job(DependsOn=needs(condition="healthy")))
    assert len(world.live()) == 1


def test_an_optional_dependency_holds_nothing_up_unless_it_exists(world):
    world.submit(job("db"))
    world.submit(job(DependsOn=needs(Required=False)))
    assert not world.live()
    world.stop("db")
    assert len(world.live()) == 1


def test_a_job_on_every_node_waits_and_is_waited_for_on_all_of_them(world):
    world.submit(job("agent", type="system", DependsOn=needs()))
    world.submit(job(DependsOn=needs("agent")))
    assert 'until job "db"' in world.why("agent")
    world.submit(job("db"))
    world.report("running", *world.live("db"))
    first, second = world.live("agent")
    world.report("running", first)
    assert not world.live()
    world.report("running", second)
    assert len(world.live()) == 1


def test_a_group_may_wait_for_another_of_its_own_job(world):
    world.submit(job(groups=[group("app", DependsOn=needs("web", Group="db")), group("db")]))
    assert [each.group for each in world.live()] == ["db"]
    world.settle()
    assert world.deployment().status == "successful"


def test_a_job_does_not_evict_what_it_depends_on(world):
    db = world.deploy(job("db", count=2, memory=900))
    world.submit(job("agent", type="system", priority=90, memory=500, DependsOn=needs()))
    assert (ids(world.live("db")), world.live("agent")) == (ids(db), [])


def test_a_new_leader_goes_on_waiting_and_then_starts_it(world):
    world.submit(job(DependsOn=needs()))
    world.restart()
    assert not world.live()
    world.deploy(job("db"))
    assert len(world.live()) == 1
    world.check_nothing_was_missed()


def test_jobs_that_wait_for_each_other_are_told_so(world):
    world.submit(job(DependsOn=needs()))
    world.submit(job("db", DependsOn=needs("cache")))
    world.submit(job("cache", DependsOn=needs("web")))
    assert '"web", "db" and "cache" wait for each other' in world.why()


@pytest.mark.parametrize(
    ("groups", "complaint"),
    [
        ([group(DependsOn=needs("web"))], "wait for itself"),
        (
            [
                group("a", DependsOn=needs("web", Group="b")),
                group("b", DependsOn=needs("web", Group="a")),
            ],
            "wait for itself",
        ),
        ([group(DependsOn=needs("web", Group="h"))], "no such group"),
        ([group(DependsOn=needs(condition="helthy"))], 'did you mean "healthy"'),
    ],
)
def test_a_dependency_that_can_never_be_met_is_refused(groups, complaint):
    assert complaint in review(job(groups=groups)).errors[0].message


def test_a_service_that_may_finish_is_done_and_its_deployment_succeeds(world):
    world.submit(job(count=2, MayFinish=True))
    world.report("complete", *world.live())
    world.wait("1h")
    assert not world.live()
    assert world.deployment().status == "successful"
    world.submit(job(count=2, MayFinish=True, release=2))
    assert world.versions_of() == [1, 1]


def test_a_system_jobs_failure_on_a_node_that_is_down_holds_up_no_dependent(world):
    world.submit(job("db", "system"))
    world.submit(job(DependsOn=needs()))
    first, second = world.live("db")
    world.report("running", first)
    world.fail(second)
    assert not world.live()
    world.silence(second.node_id)
    assert len(world.live()) == 1
