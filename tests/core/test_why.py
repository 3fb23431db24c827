from roost.model import commands
from roost.model.cluster import NamespaceSpec, SchedulerSettings
from tests.core.world import NO_RESCHEDULE, job, prefers, retry, rule, static_port


def reasons(world, name="web"):
    return [(each.slots or each.node_ids, each.text) for each in world.explain(name).reasons]


def test_a_job_that_runs_has_nothing_to_explain(three):
    three.deploy(job(count=2))
    explanation = three.explain()
    assert (explanation.headline, explanation.settled) == ("web, version 0: 2 of 2 running.", True)
    assert explanation.reasons == ()


def test_it_says_which_nodes_fail_which_rule_and_who_holds_the_port(world):
    world.add_nodes("a", "b", "c", "d", meta={"disk": "hdd"})
    world.add_nodes("small", memory=50, meta={"disk": "ssd"})
    world.add_nodes("busy", meta={"disk": "ssd"})
    wants = {"Constraints": [rule("${meta.disk}", "=", "ssd")], "Networks": static_port(80)}
    world.deploy(job("proxy", **wants))
    world.submit(job(type="batch", count=2, **wants))
    assert reasons(world) == [
        (
            (0, 1),
            "No node can take it. Nodes a, b, c and 1 more: ruled out by ${meta.disk} = ssd. "
            "Node small: at most 50 MB of memory free, and it needs 100 MB. "
            "Node busy: reserved port collision main=80, held by job proxy.",
        )
    ]


def test_it_says_when_the_next_retry_is_due_and_how_the_last_one_ended(three):
    (allocation,) = three.deploy(job(ReschedulePolicy=retry("1m")))
    three.fail(allocation)
    three.wait("20s")
    assert three.why() == (
        f'Allocation {allocation.id[:8]} failed on n1 (task "main": Exit Code: 1). '
        "The next attempt is due in 40s."
    )


def test_it_says_when_there_will_be_no_retry(three):
    three.fail(*three.deploy(job(ReschedulePolicy=NO_RESCHEDULE)))
    assert "not tried again: its reschedule policy allows no attempts" in three.why()


def test_it_says_which_nodes_are_avoided_and_for_how_long(three):
    three.crash(*three.deploy(job(Affinities=prefers("n2"))), times=5)
    three.wait("1m")
    assert three.why().startswith("Node n2 is avoided for 4m0s more")
    assert three.explain().settled


def test_it_follows_a_rolling_update_slot_by_slot(three):
    old = three.deploy(job(count=3))
    three.submit(job(count=3, release=2))
    deployment = three.deployment().id[:8]
    assert reasons(three) == [
        ((), f"Deployment {deployment} has 0 of 3 healthy, and fails in 10m0s if that stays so."),
        (
            (1, 2),
            "On an older version. The update waits its turn: max_parallel is 1, "
            "with 1 out of service.",
        ),
        ((0,), "Stopping on n1, since a new version took its place."),
        ((0,), f"Starts on n1 once web.g[0] ({old[0].id[:8]}) has ended on n1."),
    ]


def test_of_another_namespace_it_gives_only_a_jobs_name(world):
    world.add_nodes("n1")
    world.do(commands.PutNamespace((NamespaceSpec("bank"),)))
    world.do(commands.ConfigureScheduler(SchedulerSettings("binpack", ("service",))))
    world.deploy(job("ledger", priority=10, top={"Namespace": "bank"}, memory=700))
    world.submit(job(priority=90, memory=700))
    assert "Starts on n1 once a job of another namespace has ended on n1." in world.why()


def test_it_names_nodes_for_a_system_job(three):
    three.deploy(job("hog", memory=1000))
    three.deploy(job(type="system"))
    assert reasons(three) == [
        (("n1",), "No node can take it. Node n1: at most 0 MB of memory free, and it needs 100 MB.")
    ]


def test_asking_changes_nothing(three):
    three.fail(*three.deploy(job()))
    before = three.core.work.snapshot()
    three.now_ns += 10**12
    three.why()
    assert three.core.work.snapshot() == before


def test_it_says_who_evicted_a_slot_that_now_waits(world):
    world.add_nodes("n1")
    world.deploy(job(priority=10, memory=900))
    world.deploy(job("agent", type="system", memory=500))
    assert "It left n1, since it was evicted for job agent, of priority 50." in world.why()


def test_a_canary_in_place_of_the_old_allocation_counts_as_running(three):
    for release in 1, 2:
        three.deploy(job(type="system", release=release, Update={"Canary": 30}))
    assert three.explain().headline == "web, version 1: 3 running (2 on an older version)."


def test_it_says_why_a_settled_system_job_is_not_on_some_nodes(three):
    three.set_eligible("n1", False)
    three.deploy(job(type="system", Constraints=[rule("${node.unique.name}", "!=", "n2")]))
    assert reasons(three) == [
        (("n1",), "Not placed while the node is ineligible."),
        (("n2",), "Not meant to run there: its rules exclude the node."),
    ]
    assert three.explain().settled
