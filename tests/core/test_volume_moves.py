"""Moving volumes: at each step exactly one copy counts, and the replica follows it."""

import pytest

from roost.core.volume_moves.steps import MOST_PAUSES
from roost.model import commands
from roost.model.commands import Conflict, Refused
from roost.model.messages import VolumeReport
from roost.model.task_state import TaskState
from roost.model.volume import VolumeSpec
from roost.model.volume_move import MoveOptions
from roost.server.assignments import assignments
from tests.core.stacks import add_nodes, service
from tests.core.test_recovery import restore, run
from tests.core.world import NO_DEPLOYMENT, ONE_PER_NODE, job, ns, on, prefers, volume

ABLE = {"copies_as": "root", "has_rsync": True}
OWN = volume("db", sticky=False, Provision="per-slot")
SHARED = volume("db", sticky=False, Provision="once", AccessMode="single-node-multi-writer")


def database(name="db", **more):
    return job(name, **{"Volumes": OWN, "Affinities": prefers("a"), "Update": NO_DEPLOYMENT} | more)


@pytest.fixture
def cluster(world):
    world.add_nodes("a", "b", "c", **ABLE)
    return world


@pytest.fixture
def db(cluster):
    run(cluster, database())
    return cluster


def copies(world):
    return sorted((each.node_id, each.state) for each in world.state.volumes)


def counting(world, name="db[0]"):
    [found] = [each for each in world.state.volumes if each.has_data and each.spec.name == name]
    return found


def latest(world):
    return max(world.state.volume_moves, key=lambda each: each.create_index)


def begin(world, to="b", name="db[0]", **options):
    id = f"move-{world.state.index}"
    world.do(commands.MoveVolume(id, counting(world, name).id, to, MoveOptions(**options)))


def report_of(move, took="100ms", **more):
    paths = tuple(f"/volumes/{each.target_id}" for each in move.copies)
    return commands.NotePass(move.id, move.pass_id, paths, 1, ns(took), **more)


def copy(world, took="100ms", **more):
    world.do(report_of(latest(world), took, **more))


def finish(world):
    for _ in range(50):
        world.settle()
        if not (moves := [each for each in world.state.volume_moves if each.wants_pass]):
            return
        world.do(*map(report_of, moves))


def move(world, to="b", name="db[0]"):
    begin(world, to, name)
    finish(world)
    assert latest(world).stage == "done"


def test_the_task_runs_until_passes_get_no_shorter_and_then_follows_its_volume(db):
    [old] = db.live("db")
    begin(db)
    for took in ("10m", "20s", "3s"):
        copy(db, took)
        assert db.live("db") == [old]

    copy(db, "2900ms")
    assert (latest(db).stage, db.live("db")) == ("stopping", [])
    db.settle()
    assert (latest(db).stage, db.live("db")) == ("finishing", [])
    assert "It starts on b once the rest of its volume is there." in db.why("db")
    assert copies(db) == [("a", "moving"), ("b", "incoming")]

    copy(db)
    [new], [claim] = db.live("db"), db.state.claims
    assert (new.node_id, new.volumes[0].volume_id) == ("b", claim.volume_id)
    assert copies(db) == [("a", "retired"), ("b", "ready")]


def test_a_pass_from_before_the_stop_cannot_finish_the_move(db):
    begin(db)
    early = report_of(latest(db))
    db.do(early)
    db.settle()

    db.do(early)

    assert latest(db).stage == "finishing"


def test_the_old_copy_is_found_by_no_job_and_is_deleted_after_a_day(db):
    move(db)
    db.stop("db", purge=True)
    db.settle()
    run(db, database())
    assert db.nodes_of("db") == ["b"]

    db.wait("23h")
    assert copies(db) == [("a", "retired"), ("b", "ready")]
    db.wait("1h")
    assert copies(db) == [("a", "deleting"), ("b", "ready")]


def test_the_old_copy_stays_while_the_new_ones_node_is_away(db):
    move(db)
    db.silence("b")
    db.wait("48h")
    assert copies(db) == [("a", "retired"), ("b", "ready")]
    assert db.live("db") == []

    db.revive("b")
    assert copies(db) == [("a", "deleting"), ("b", "ready")]


def test_a_volume_moves_back_beside_its_old_copy(db):
    move(db, "b")
    move(db, "a")
    assert copies(db) == [("a", "ready"), ("a", "retired"), ("b", "retired")]
    assert db.live("db")[0].volumes[0].volume_id == counting(db).id


@pytest.mark.parametrize("steps", range(3))
def test_cancelling_at_any_stage_leaves_the_task_on_its_old_volume(db, steps):
    before = counting(db).id
    begin(db)
    for step in (copy, lambda world: world.settle())[:steps]:
        step(db)

    db.do(commands.CancelVolumeMove(latest(db).id))
    db.settle()

    assert copies(db) == [("a", "ready"), ("b", "deleting")]
    assert db.live("db")[0].volumes[0].volume_id == before


def test_trouble_in_the_last_pass_starts_the_task_again_but_not_for_ever(db):
    begin(db)
    for _ in range(MOST_PAUSES):
        db.wait("30s")
        copy(db)
        db.settle()
        copy(db, error="it broke off")
        db.settle()
        assert db.nodes_of("db") == ["a"]

    assert (latest(db).stage, latest(db).reason) == ("failed", "it broke off")


def test_a_silent_target_ends_the_pause_and_the_move_resumes_when_it_returns(db):
    begin(db)
    copy(db)
    db.settle()

    db.silence("b")
    db.settle()
    assert db.nodes_of("db") == ["a"]
    assert "node b is silent" in db.why("db")

    db.revive("b")
    db.wait("30s")
    finish(db)
    assert db.nodes_of("db") == ["b"]


def test_what_was_copied_from_a_node_that_died_is_kept(db):
    begin(db)
    copy(db, "1m")
    db.silence("a")
    db.wait("11m")
    assert latest(db).stage == "failed"

    db.wait("72h")
    assert copies(db) == [("a", "ready"), ("b", "retired")]
    assert db.live("db") == []


def test_a_new_leader_goes_on(db):
    begin(db)
    copy(db)
    db.restart()
    finish(db)
    assert db.nodes_of("db") == ["b"]


def test_the_users_of_a_shared_volume_and_their_other_volumes_move_together(cluster):
    logs = {"logs": volume("logs", sticky=False, Provision="per-slot")["data"]}
    run(cluster, database("one", Volumes=SHARED, count=2))
    run(cluster, database("two", Volumes=SHARED | logs))

    move(cluster, name="db")

    assert cluster.nodes_of("one") + cluster.nodes_of("two") == ["b", "b", "b"]
    assert counting(cluster, "logs[0]").node_id == "b"


def test_a_user_without_a_claim_follows_too_and_takes_no_namesake(cluster):
    moving = cluster.add_volume("a")
    run(cluster, database(Volumes=volume(sticky=False)))
    cluster.add_volume("c")

    cluster.do(commands.MoveVolume("m", moving, "b"))
    finish(cluster)

    assert [each.node_id for each in cluster.allocations("db")] == ["a", "b"]


def test_a_replica_is_not_stopped_while_another_is_out_unless_forced(cluster):
    run(cluster, database(count=2, Constraints=on("a", "c"), Affinities=[]))
    own = counting(cluster)
    cluster.silence(counting(cluster, "db[1]").node_id)
    cluster.submit(database(count=2, Affinities=[]))
    cluster.settle()

    begin(cluster)
    finish(cluster)
    assert "max_parallel is 1, with 1 out of service" in latest(cluster).reason
    assert cluster.nodes_of("db") == [own.node_id]

    cluster.do(commands.CancelVolumeMove(latest(cluster).id))
    begin(cluster, force=True)
    finish(cluster)
    assert cluster.nodes_of("db") == ["b"]


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda w: w.deploy(job("hog", cpu=950, Constraints=on("b"))), "cannot run on b.*cpu"),
        (lambda w: w.deploy(database(Constraints=on("a", "c"))), "cannot run on b.*ruled out"),
        (lambda w: w.set_eligible("b", False), "node b is ineligible"),
        (lambda w: w.add_volume("b", "db[0]"), 'node b has a volume named "db.0." already'),
        (lambda w: w.add_nodes("b"), "node b has a Roost that is too old"),
        (lambda w: w.add_nodes("b", copies_as="root"), "node b lacks rsync"),
        (lambda w: w.add_nodes("b", copies_as="user", has_rsync=True), "lose their owners"),
        (lambda w: w.silence("a"), "its node a is down"),
    ],
)
def test_a_move_that_could_not_end_well_is_refused_at_the_start(db, prepare, reason):
    source = counting(db).id
    prepare(db)
    before = copies(db)
    with pytest.raises(Refused, match=reason):
        db.do(commands.MoveVolume("m", source, "b"))
    assert copies(db) == before


def test_a_replica_does_not_move_beside_a_sibling_that_it_must_keep_away_from(cluster):
    run(cluster, database(count=2, Constraints=ONE_PER_NODE))
    with pytest.raises(Refused, match="distinct_hosts"):
        begin(cluster, counting(cluster, "db[1]").node_id)


def test_a_replica_with_data_in_a_bind_does_not_move_without_it(world):
    add_nodes(world, "a", "b", **ABLE)
    run(world, service("db", "/srv/pg", Volumes=OWN))
    other = "b" if counting(world).node_id == "a" else "a"
    with pytest.raises(Refused, match='also has data in the bind "/srv/pg"'):
        begin(world, other)


def test_room_that_is_taken_meanwhile_ends_the_move_before_the_task_stops(db):
    [old] = db.live("db")
    begin(db)
    db.deploy(job("hog", cpu=950, Constraints=on("b")))
    copy(db)
    assert (latest(db).stage, db.live("db")) == ("failed", [old])


def test_one_volume_has_one_move(db):
    begin(db)
    with pytest.raises(Conflict, match="moving to b already"):
        begin(db, "c")


def test_a_drain_moves_volumes_one_replica_at_a_time_and_then_completes(cluster):
    run(cluster, database(count=3))
    cluster.add_volume("a", "idle")
    assert cluster.nodes_of("db") == ["a", "a", "a"]

    cluster.drain("a", move_volumes=True)
    for _ in range(40):
        assert sum(each.serves for each in cluster.live("db")) >= 2
        cluster.do(*(report_of(each) for each in cluster.state.volume_moves if each.wants_pass))
        cluster.obey()
    cluster.wait("1s")

    assert cluster.state.nodes["a"].last_drain.stage == "complete"
    assert len(cluster.live("db")) == 3
    assert {state for node, state in copies(cluster) if node == "a"} == {"retired"}


def test_a_drain_tries_another_node_and_leaves_running_what_it_cannot_move(db):
    db.drain("a", move_volumes=True)
    copy(db, error="no room", is_hopeless=True)
    copy(db, error="no room", is_hopeless=True)

    assert sorted(each.to_node_id for each in db.state.volume_moves) == ["", "b", "c"]
    assert db.nodes_of("db") == ["a"]
    assert 'The volume "db[0]" did not move: no room.' in db.why("db")


def test_ending_a_drain_cancels_its_moves(db):
    db.drain("a", move_volumes=True)
    db.do(commands.DrainNode("a", None, mark_eligible=True))
    assert (latest(db).stage, db.nodes_of("db")) == ("cancelled", ["a"])


def order_of(world, allocation):
    return assignments(world.state, None, [world.fresh(allocation)]).changed[0].order


def test_a_migrating_disk_is_copied_once_its_task_has_ended_and_holds_up_the_drain(cluster):
    [old] = run(cluster, database(Volumes={}, EphemeralDisk={"Migrate": True}))
    cluster.drain("a")
    [heir] = cluster.live("db")
    assert not cluster.state.leaving_disks[True]

    cluster.settle()
    assert cluster.state.disks[old.id].heir_id == heir.id
    assert order_of(cluster, heir) == "wait"
    assert cluster.state.nodes["a"].drain

    cluster.do(commands.NoteDiskCopy(heir.id))
    assert order_of(cluster, heir) == "run"
    assert not cluster.state.nodes["a"].drain


def test_an_heir_goes_on_without_a_disk_whose_node_falls_silent(cluster):
    run(cluster, database(Volumes={}, EphemeralDisk={"Migrate": True}))
    cluster.drain("a")
    cluster.settle()
    cluster.silence("a")
    assert order_of(cluster, cluster.live("db")[0]) == "run"


def test_a_slow_clock_does_not_bring_an_old_disk_back_over_a_newer_one(cluster):
    options = {"Volumes": {}, "EphemeralDisk": {"Migrate": True}}
    run(cluster, database(**options))
    cluster.drain("a")
    cluster.settle()
    [heir] = cluster.live("db")
    cluster.do(commands.NoteDiskCopy(heir.id))
    early = TaskState("running", started_ns=cluster.now_ns - ns("1h"))
    cluster.report("running", heir, tasks={"main": early})

    [update] = run(cluster, database(release=2, **options))

    assert (update.node_id, update.awaited_disk) == (heir.node_id, "")


def test_a_sticky_disk_goes_along_with_a_volume(cluster):
    [old] = run(cluster, database(EphemeralDisk={"Sticky": True}))
    move(cluster)
    assert cluster.live("db")[0].awaited_disk == old.id


def test_an_import_holds_up_its_job_and_is_deleted_by_the_next_leader(cluster):
    spec = VolumeSpec(name="db[0]")
    cluster.do(commands.PutVolume(spec, node_id="b", imports=True))
    cluster.submit(database())
    assert "is importing" in cluster.why("db")

    cluster.restart()
    assert ("b", "deleting") in copies(cluster)


@pytest.mark.parametrize("order", ["abc", "cba", "bac", "bca"])
@pytest.mark.parametrize("steps", range(4))
def test_a_server_restored_from_before_a_move_ends_up_on_the_newest_copy(db, steps, order):
    todo = [begin, copy, lambda world: world.settle()]
    for step in todo[:steps]:
        step(db)
    journal = list(db.journal)
    for step in [*todo[steps:], finish]:
        step(db)
    move(db, "c")
    newest = counting(db).id

    hellos = restore(db, journal)
    for name in order:
        db.do(hellos[name])
    finish(db)
    db.wait("48h")

    assert copies(db) == [("a", "retired"), ("b", "retired"), ("c", "ready")]
    assert [each.volumes[0].volume_id for each in db.live("db")] == [newest]


def test_a_restored_server_takes_the_old_nodes_word_while_the_new_one_is_silent(db):
    journal = list(db.journal)
    move(db)

    hellos = restore(db, journal)
    db.do(hellos["a"], hellos["c"])
    db.silence("b")
    db.settle()

    assert db.live("db") == []
    assert counting(db).node_id == "b"


def test_a_snapshot_from_before_the_volume_was_made_leads_to_no_empty_one(cluster):
    cluster.submit(database())
    journal = list(cluster.journal)
    run(cluster, database())
    move(cluster)
    cluster.wait("25h")
    [old] = cluster.state.volumes_on_node["a"]
    cluster.do(commands.ReportAllocations("a", (), (VolumeReport(old.id, "deleted"),)))

    cluster.do(*restore(cluster, journal).values())
    cluster.settle()

    assert copies(cluster) == [("a", "retired"), ("b", "ready")]
    assert cluster.nodes_of("db") == ["b"]
