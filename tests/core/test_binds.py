"""A stack's writable bind ties a replica to its node."""

import pytest
from msgspec.structs import replace

from roost.core.rebalance.plan import plan_moves
from roost.core.slices import at_once
from roost.core.what_if.answer import answer
from roost.core.what_if.question import Question
from roost.model import commands
from roost.model.task_state import TaskState
from tests.core.stacks import add_nodes, binding, claims, remove, service
from tests.core.world import ONE_PER_NODE, job, on, prefers, retry


@pytest.fixture
def db(world):
    """It runs on n2, and would rather be anywhere else."""
    add_nodes(world, "n2")
    (first,) = world.deploy(service("db", "/srv/pg", Affinities=prefers("n1", "n3")))
    add_nodes(world, "n1", "n3")
    return first


def test_a_drained_replica_waits_for_its_node_and_says_how_to_move_it(world, db):
    world.drain("n2")
    world.settle()
    (claim,) = world.state.claims
    assert world.live("db") == []
    assert 'runs only beside the data in "/srv/pg" on node n2, which is' in world.why("db")
    assert f"`roost volume claim delete {claim.id[:8]}`" in world.why("db")

    world.set_eligible("n2", True)
    assert world.nodes_of("db") == ["n2"]


def test_deleting_the_claim_lets_it_move_for_good(world, db):
    world.drain("n2")
    world.settle()
    world.do(commands.DeleteClaim(next(iter(world.state.claims)).id))
    world.settle()
    world.restart()
    assert claims(world) == [("db", 0, "/srv/pg", world.nodes_of("db")[0])]
    assert world.nodes_of("db") != ["n2"]


def test_it_waits_for_a_lost_node_however_long(world, db):
    world.silence("n2")
    world.wait("100h")
    world.collect_garbage()
    assert world.live("db") == []
    world.revive("n2")
    assert world.nodes_of("db") == ["n2"]


def test_it_waits_for_a_purged_node(world, db):
    world.do(commands.PurgeNode("n2"))
    assert world.live("db") == []
    assert "which was removed" in world.why("db")


def test_an_update_and_a_failure_leave_it_on_its_node(world, db):
    (second,) = world.deploy(service("db", "/srv/pg", release=2, ReschedulePolicy=retry()))
    world.crash(second, times=6, status="failed")
    world.wait("1m")
    assert [each.node_id for each in world.allocations("db")] == ["n2"] * 3


def test_a_constraint_against_its_node_stops_nothing(world, db):
    world.submit(service("db", "/srv/pg", Constraints=on("n1")))
    assert [each.id for each in world.live("db")] == [db.id]


def test_an_evicted_replica_waits_for_its_node(world, db):
    world.submit(job("agent", type="system", priority=90, cpu=950, Constraints=on("n2")))
    world.settle()
    assert world.live("db") == []
    world.stop("agent")
    world.settle()
    assert world.nodes_of("db") == ["n2"]


@pytest.mark.parametrize("keep_claims", [True, False])
def test_it_returns_after_its_stack_was_removed(world, db, keep_claims):
    remove(world, "db", keep_claims)
    world.deploy(service("db", "/srv/pg", Affinities=prefers("n1")))
    assert world.nodes_of("db") == ["n2"]


def test_it_returns_after_a_scale_down(world, db):
    world.scale(0, "db")
    world.settle()
    world.collect_garbage()
    world.scale(1, "db")
    assert world.nodes_of("db") == ["n2"]


def test_a_folder_within_the_claimed_one_is_the_same_data(world, db):
    world.deploy(service("db", "/srv/pg/16", Affinities=prefers("n1")))
    assert world.nodes_of("db") == ["n2"]


@pytest.mark.parametrize("path", ["/srv/pg", "/srv/pg:ro"])
def test_another_service_follows_the_data_or_waits(world, db, path):
    remove(world, "db")
    world.set_eligible("n2", False)
    world.submit(service("renamed", path))
    assert "removes the claim of db.g[0]" in world.why("renamed")
    world.set_eligible("n2", True)
    assert world.nodes_of("renamed") == ["n2"]


def test_a_service_that_is_sent_elsewhere_gets_that_nodes_own_path(world, db):
    world.deploy(service("second", "/srv/pg", Constraints=on("n3")))
    assert world.nodes_of("second") == ["n3"]


def test_replicas_share_one_folder_unless_their_rules_keep_them_apart(world):
    add_nodes(world, "n1", "n2", "n3")
    world.deploy(service("web", "/srv/uploads", count=3))
    world.deploy(service("ring", "/srv/ring", count=3, Constraints=ONE_PER_NODE))
    assert (len(world.load("web")), len(world.load("ring"))) == (1, 3)


def test_a_stacks_binds_gather_so_that_a_later_service_can_mount_them_all(world, db):
    world.deploy(service("web", "/srv/uploads", Affinities=prefers("n1")))
    world.deploy(service("backup", "/srv/pg:ro", "/srv/uploads:ro"))
    assert world.nodes_of("backup") == ["n2"]


def test_a_replica_that_could_not_start_is_tied_to_nothing(world):
    add_nodes(world, "n1", "n2")
    world.submit(service("db", "/srv/pg", ReschedulePolicy=retry()))
    (first,) = world.live("db")
    world.report("failed", first, tasks={"main": TaskState("dead", failed=True, failures=1)})
    world.wait("1m")
    assert world.nodes_of("db") == ["n2"]


@pytest.mark.parametrize(
    "spec",
    [
        service("web", "/srv/site:ro"),
        service("web", "/etc/localtime", "/var/run/dbus", "/dev/dri"),
        job("web", driver="docker", task=binding("/srv/site")),
    ],
    ids=["read-only", "the machine's own", "a job file's"],
)
def test_other_binds_leave_a_replica_free_to_move(world, spec):
    add_nodes(world, "n1", "n2")
    world.deploy(spec)
    world.drain("n1")
    world.settle()
    assert (world.nodes_of(), claims(world)) == (["n2"], [])


def test_a_global_service_claims_nothing(world):
    add_nodes(world, "n1", "n2")
    world.deploy(service("agent", "/srv/agent", type="system"))
    assert (world.nodes_of("agent"), claims(world)) == (["n1", "n2"], [])


def test_on_shared_storage_it_moves_but_only_to_a_node_that_shares_the_path(world):
    add_nodes(world, "plain")
    add_nodes(world, "n1", "n2", shared_paths={"/srv": True})
    world.deploy(service("db", "/srv/pg", Affinities=prefers("plain")))
    assert world.nodes_of("db") == ["n1"]
    world.drain("n1")
    world.settle()
    assert world.nodes_of("db") == ["n2"]

    add_nodes(world, "n1")  # It has come back without its mount.
    world.set_eligible("n1", True)
    world.drain("n2")
    world.settle()
    assert 'on a node that has "/srv/pg" on shared storage' in world.why("db")


def test_a_rebalance_leaves_it_alone(world):
    add_nodes(world, "n1")
    world.deploy(service("web", "/srv/uploads", count=4))
    add_nodes(world, "n2")
    plan = at_once(plan_moves(world.core.work, ["default/web"], world.now_ns))
    assert not plan.moves
    assert "/srv/uploads" in plan.left_alone[0].text


def test_what_an_older_release_placed_is_tied_without_a_restart(world):
    add_nodes(world, "n1", "n2")
    before = world.deploy(service("db", "/srv/pg", count=2, Constraints=ONE_PER_NODE))
    world.deploy(service("idle", "/srv/idle", Constraints=on("n2")))
    world.stop("idle")
    world.settle()
    for claim in list(world.state.claims):
        world.state.claims.write(claim.id, None)
    cluster = replace(world.state.cluster, records_data=False)
    world.state.clusters.write(cluster.id, cluster)

    world.restore_snapshot()

    assert world.live("db") == before
    assert claims(world) == [
        ("db", 0, "/srv/pg", "n1"),
        ("db", 1, "/srv/pg", "n2"),
        ("idle", 0, "/srv/idle", "n2"),
    ]


def test_a_plan_says_what_a_job_files_replica_would_leave_behind(world):
    add_nodes(world, "n1", "n2")
    world.deploy(job(driver="docker", task=binding("/srv/site")))
    (old,) = world.live()
    world.fail(old)
    moved = job(driver="docker", task=binding("/srv/site"), Constraints=on("n2"))
    (text,) = world.plan(moved).left_behind
    assert text.startswith(
        'The path "/srv/site", which web.g[0] writes to, would stay behind on n1'
    )


def test_a_first_deploy_goes_where_its_folder_has_data_already(world):
    add_nodes(world, "n1", "n2", "n3")
    world.set_eligible("n2", False)
    world.submit(service("db", "/srv/pg"), found={"n1": (), "n2": ("/srv/pg",), "n3": ()})
    assert world.live("db") == []
    world.set_eligible("n2", True)
    assert world.nodes_of("db") == ["n2"]


def test_replicas_that_keep_apart_each_take_a_node_that_has_data(world):
    add_nodes(world, "n1", "n2", "n3")
    found = {"n1": (), "n2": ("/srv/ring",), "n3": ("/srv/ring",)}
    world.submit(service("ring", "/srv/ring", count=2, Constraints=ONE_PER_NODE), found=found)
    assert world.nodes_of("ring") == ["n2", "n3"]


def test_what_every_node_has_decides_nothing(world):
    add_nodes(world, "n1", "n2")
    found = dict.fromkeys(("n1", "n2"), ("/var/log",))
    world.submit(service("web", "/var/log", Affinities=prefers("n2")), found=found)
    assert world.nodes_of() == ["n2"]


def test_what_if_names_the_binds_that_would_stay_behind(world, db):
    world.deploy(job(driver="docker", task=binding("/srv/site"), Constraints=on("n1", "n3")))
    question = Question(drain=("n1", "n2"))
    found = at_once(answer(world.state.snapshot(), question, world.now_ns))
    paths = {(each.job, each.volume) for each in found.effects.stranded}
    assert paths == {("default/db", "/srv/pg"), ("default/web", "/srv/site")}


def test_a_claim_stays_for_a_replica_that_took_it_over_before_any_start(world):
    add_nodes(world, "n1", "n2")
    world.submit(service("db", "/srv/pg"))
    (first,) = world.live("db")
    world.stop("db", purge=True)
    world.submit(service("db", "/srv/pg"))
    world.report("complete", first, tasks={"main": TaskState("dead")})
    assert claims(world) == [("db", 0, "/srv/pg", "n1")]
