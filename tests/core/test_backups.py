"""Backups are asked for on time, pruned with care, and restored without overwriting anything."""

import msgspec
import pytest
from msgspec.structs import replace

from roost.core.backups.contents import contents_of
from roost.core.backups.schedules import schedules
from roost.core.slices import at_once
from roost.formats.nomad import review_job
from roost.model import commands
from roost.model.backup import (
    Listed,
    NoteBackup,
    NoteRepository,
    NoteRestore,
    Outcome,
    PutRepository,
    RestoreBackup,
    Scope,
    TakeBackup,
)
from roost.model.commands import Conflict, Refused
from roost.model.job import BackupPolicy
from roost.model.variable import WrappedKey
from tests.core.stacks import add_nodes, service
from tests.core.test_recovery import run
from tests.core.test_volume_moves import ABLE, OWN, copies, counting, database
from tests.core.world import on, volume

HOURLY = {"Schedule": "@hourly", "Keep": 2}


def set_up(world, policy=None):
    world.do(commands.AddKey(WrappedKey("k", b"")), PutRepository("/b", "k", b"", policy, ()))


@pytest.fixture
def db(world):
    world.add_nodes("a", "b", "c", **ABLE)
    set_up(world)
    run(world, database(Backup=HOURLY))
    return world


def finish(world, failing=(), error=""):
    """The worker takes the pending backup. The volumes named `failing` cannot be read."""
    [backup] = world.state.backups_in_stage["pending"]
    archives = tuple(
        replace(each, **{"error": "silent"} if each.spec.name in failing else {"snapshot_id": "s"})
        for each, _ in at_once(contents_of(world.core.work, backup.scope)).sources
    )
    taken = Outcome(taken_ns=world.now_ns, archives=archives, snapshot_id="s")
    world.do(NoteBackup(backup.id, Outcome(error=error) if error else taken))
    return backup.id


def hourly(world, **how):
    world.wait("1h")
    return finish(world, **how)


def kept(world):
    return {each.id for each in world.state.backups_in_stage["done"]}


def trouble(world):
    [schedule] = schedules(world.state)
    return schedule.trouble(world.state, world.now_ns)


def restore(world, backup_id, **options):
    world.do(RestoreBackup(id=f"r{world.state.index}", backup_id=backup_id, **options))


def fill(world, **error):
    for each in [each for each in world.state.restores if each.stage == "filling"]:
        world.do(NoteRestore(each.id, f"/volumes/{each.volume_id}", **error))


def test_a_schedule_keeps_its_newest_backups_and_none_that_a_user_asked_for_is_pruned(db):
    db.do(TakeBackup("mine", Scope("job", "default", "db", "g")))
    finish(db)
    ids = [hourly(db) for _ in range(4)]
    assert kept(db) == {"mine", *ids[2:]}


def test_a_time_without_a_leader_is_made_up_for_once(db):
    db.now_ns += 5 * 3600 * 10**9
    db.restart()
    finish(db)
    assert len(db.state.backups) == 1


def test_partial_backups_push_out_no_whole_one_and_no_volumes_last_copy(db):
    run(db, database(count=3, Backup=HOURLY))
    whole = hourly(db)
    last_of_two = hourly(db, failing=["db[1]"])
    later = [hourly(db, failing=["db[1]", "db[2]"]) for _ in range(4)]
    assert kept(db) == {whole, last_of_two, *later[2:]}


def test_a_copy_of_the_cluster_prunes_nothing_of_the_originals(db):
    ids = [hourly(db) for _ in range(2)]
    db.do(commands.BeginTerm("", restored=True))
    later = [hourly(db) for _ in range(3)]
    assert kept(db) == {*ids, *later[1:]}


def test_a_failure_needs_attention_and_is_tried_again_soon(db):
    hourly(db, error="the disk is full")
    assert "Its backups need attention: the last backup failed: the disk is full." in db.why("db")

    db.wait("15m")
    finish(db)
    assert trouble(db) == ""


def test_a_backup_that_never_ends_becomes_overdue(db):
    db.wait("12h")
    assert trouble(db) == ""
    db.wait("2h")
    assert trouble(db).startswith("a backup is overdue by 13h")


def test_a_job_that_asks_for_backups_is_told_when_there_is_nowhere_to_put_them(world):
    world.add_nodes("a")
    run(world, database(Backup=HOURLY))
    assert "run `roost backup setup`" in world.why("db")


def test_a_change_of_schedule_restarts_nothing(db):
    [before] = db.live("db")
    assert run(db, database(Backup=HOURLY | {"Keep": 9}))[0].id == before.id


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"Backup": {"Schedule": "nightly"}}, "needs 5 to 7 fields"),
        ({"Backup": {"Keep": 0}}, "it must be from 1 to 1,000"),
        ({"Backup": {"TimeZone": "Mars"}}, "is not a time zone"),
        ({"Backup": {"Task": "other"}}, "main"),
        ({"Backup": {}, "Volumes": {}}, "has no volume to back up"),
    ],
)
def test_a_wrong_backup_block_is_named(options, problem):
    group = msgspec.to_builtins(database().groups[0]) | options
    [error] = review_job({"ID": "db", "TaskGroups": [group]}).errors
    assert problem in str(error)


def test_the_clusters_backup_names_the_data_that_it_cannot_hold(world):
    add_nodes(world, "a", **ABLE)
    set_up(world, BackupPolicy())
    run(world, service("db", "/srv/pg", Volumes=OWN))
    sources, omissions = at_once(contents_of(world.core.work, Scope("cluster")))
    assert [each.spec.name for each, _ in sources] == ["db[0]"]
    assert [each.text for each in omissions] == ['the bind "/srv/pg" of db.g[0]']


def test_the_records_follow_the_repository(db):
    hourly(db)
    db.do(NoteRepository((Listed("found", Scope("cluster"), "", Outcome(snapshot_id="s")),)))
    assert kept(db) == {"found"}
    db.do(NoteRepository(error="it does not answer"))
    assert kept(db) == {"found"}


def test_a_restore_overwrites_nothing_unasked(db):
    id, before = hourly(db), db.live("db")
    with pytest.raises(Conflict, match="--replace"):
        restore(db, id)

    restore(db, id, new_name="old", node_id="c")
    fill(db)

    assert counting(db, "old").node_id == "c"
    assert db.live("db") == before


def test_a_replacing_restore_stops_the_task_only_once_the_new_volume_is_whole(db):
    id, [old] = hourly(db), db.live("db")
    restore(db, id, replace=True)
    fill(db, error="the repository is damaged")
    assert db.live("db") == [old]

    restore(db, id, replace=True)
    fill(db)
    assert counting(db).id == old.volumes[0].volume_id
    db.settle()

    assert db.live("db")[0].volumes[0].volume_id == counting(db).id != old.volumes[0].volume_id
    assert ("a", "retired") in copies(db)


def test_why_gives_the_command_that_brings_a_dead_nodes_volume_back(db):
    id = hourly(db)
    db.silence("a")
    db.wait("10m")
    hint = f"`roost backup restore {id[:8]} --volume 'db[0]' --replace` restores its newest backup"
    assert f"{hint}, from 10m0s ago" in db.why("db")

    restore(db, id, replace=True)
    fill(db)
    db.settle()
    db.revive("a")
    db.wait("72h")

    assert db.nodes_of("db") == ["b"]
    assert copies(db) == [("a", "retired"), ("b", "ready")]


def test_a_restore_goes_only_where_the_replica_can_run_with_all_its_volumes(db):
    logs = {"logs": volume("logs", sticky=False, Provision="per-slot")["data"]}
    run(db, database(Backup=HOURLY, Volumes=OWN | logs, Constraints=on("a", "c")))
    id = hourly(db)
    db.silence("a")
    with pytest.raises(Refused, match="cannot run on b"):
        restore(db, id, replace=True, node_id="b")
    with pytest.raises(Refused, match="restore both together"):
        restore(db, id, replace=True, volume="db[0]")

    restore(db, id, replace=True)
    fill(db)
    db.settle()

    assert db.nodes_of("db") == ["c"]
