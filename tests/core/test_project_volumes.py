"""A project's written files move, and come back from a backup, as any volume does."""

import msgspec
import pytest

from roost.formats.nomad import review_job
from roost.model import commands
from roost.model.backup import NoteRestore, Scope, TakeBackup
from roost.model.commands import Conflict, Refused
from roost.model.stack import STACK_META
from tests.core import test_backups as backups
from tests.core import test_recovery as recovery
from tests.core.stacks import add_nodes, claims, remove
from tests.core.test_volume_moves import ABLE, begin, copies, finish, latest
from tests.core.world import NO_DEPLOYMENT, job, on, prefers, volume

NAME = "project:shop"


def service(name, path, read_only=False, **options):
    mount = {"type": "project", "source": f"shop/{path}", "target": "/x", "readonly": read_only}
    mount["project_options"] = {"storage": "sticky"}
    task = {"Config": {"image": "app", "network_mode": "host", "mount": [mount]}}
    options = {"Affinities": prefers("a"), "Update": NO_DEPLOYMENT} | options
    return job(name, driver="docker", task=task, top={"Meta": {STACK_META: "shop"}}, **options)


@pytest.fixture
def shop(world):
    add_nodes(world, "a", "b", "c", **ABLE)
    recovery.run(world, service("db", "data"))
    return world


def back_up(world):
    backups.set_up(world)
    world.do(TakeBackup("b1", Scope("cluster")))
    return backups.finish(world)


def fill(world):
    world.do(*(NoteRestore(each.id, "/restored") for each in world.state.active_restores[True]))
    world.settle()


def leave_files_on_b(world):
    recovery.run(world, service("web", "html", read_only=True, Constraints=on("b")))
    remove(world, "web")


def test_its_writers_and_readers_move_with_it(shop):
    recovery.run(shop, service("reader", "data", read_only=True, Affinities=prefers("c")))
    begin(shop, "b", NAME)
    finish(shop)
    assert (shop.nodes_of("db"), shop.nodes_of("reader")) == (["b"], ["b"])
    assert claims(shop) == [("db", 0, "project:shop/data", "b")]
    assert copies(shop) == [("a", "retired"), ("b", "ready")]


def test_files_that_a_reader_left_on_the_target_are_set_aside(shop):
    [source] = shop.state.volumes
    leave_files_on_b(shop)
    shop.do(commands.MoveVolume("m", source.id, "b"))
    finish(shop)
    [db] = shop.live("db")
    assert db.volumes[0].volume_id == latest(shop).copies[0].target_id
    assert copies(shop) == [("a", "retired"), ("b", "ready"), ("b", "retired")]


def test_it_never_takes_the_place_of_another_services_data(shop):
    [source] = shop.state.volumes
    recovery.run(shop, service("queue", "queue", Constraints=on("b")))
    with pytest.raises(Refused, match='node b has a volume named "project:shop" already'):
        shop.do(commands.MoveVolume("m", source.id, "b"))


def test_it_outlasts_a_purge_and_is_deleted_only_by_force(shop):
    remove(shop, "db", keep_claims=False)
    [volume] = shop.state.volumes
    with pytest.raises(Refused, match="is claimed by db"):
        shop.do(commands.DeleteVolume(volume.id))
    shop.do(commands.DeleteVolume(volume.id, force=True))
    assert claims(shop) == []


def test_why_gives_the_command_that_moves_it(shop):
    shop.drain("a")
    shop.settle()
    assert "`roost volume move --to NODE" in shop.why("db")


def test_a_restore_replaces_the_copy_that_has_its_paths_and_no_namesake(shop):
    recovery.run(shop, service("queue", "queue", Constraints=on("b")))
    id = back_up(shop)
    shop.silence("a")
    with pytest.raises(Conflict, match="already"):
        backups.restore(shop, id)
    backups.restore(shop, id, replace=True)
    fill(shop)
    assert (shop.nodes_of("db"), shop.nodes_of("queue")) == (["c"], ["b"])


def test_a_replica_without_a_claim_waits_for_the_restored_copy_and_starts_on_it(shop):
    id = back_up(shop)
    remove(shop, "db")
    shop.do(*(commands.DeleteVolume(each.id, force=True) for each in shop.state.volumes))
    shop.settle()
    leave_files_on_b(shop)

    backups.restore(shop, id, node_id="b")
    shop.submit(service("db", "data"))
    assert shop.live("db") == []
    fill(shop)

    [db] = shop.live("db")
    assert (db.node_id, db.volumes[0].path) == ("b", "/restored")


@pytest.mark.parametrize("order", ["abc", "bac"])
def test_a_server_restored_from_before_its_move_follows_the_data(shop, order):
    journal = list(shop.journal)
    begin(shop, "b", NAME)
    finish(shop)
    hellos = recovery.restore(shop, journal)
    for name in order:
        shop.do(hellos[name])
    shop.settle()
    assert (shop.nodes_of("db"), claims(shop)) == (["b"], [("db", 0, "project:shop/data", "b")])


@pytest.mark.parametrize("order", ["abc", "bac"])
def test_a_restored_server_does_not_start_it_on_the_files_that_made_way(shop, order):
    [source] = shop.state.volumes
    leave_files_on_b(shop)
    journal = list(shop.journal)
    shop.do(commands.MoveVolume("m", source.id, "b"))
    finish(shop)
    moved_id = latest(shop).copies[0].target_id
    hellos = recovery.restore(shop, journal)
    for name in order:
        shop.do(hellos[name])
    shop.settle()
    assert [each.volumes[0].volume_id for each in shop.live("db")] == [moved_id]


def test_a_replica_that_waits_for_its_move_leaves_once_its_claim_is_deleted(shop):
    shop.set_eligible("b", False)
    shop.set_eligible("c", False)
    shop.drain("a", move_volumes=True)
    assert shop.nodes_of("db") == ["a"]
    shop.do(*(commands.DeleteClaim(each.id) for each in shop.state.claims))
    assert not shop.live("db")


def test_no_job_can_mount_it_whole():
    thief = job("thief", Volumes=volume(NAME, sticky=False))
    [problem] = review_job(msgspec.to_builtins(thief)).errors
    assert "begins only the volume of a project's files" in problem.message
