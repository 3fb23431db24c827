"""A server that is restored from an older snapshot learns of the data on its nodes."""

import pytest
from msgspec.structs import replace

from roost.model import commands
from roost.model.messages import StickyDisk, VolumeReport
from roost.model.volume import NodeData
from roost.server.assignments import assignments, data_on
from tests.core.stacks import add_nodes, service
from tests.core.world import NO_DEPLOYMENT, job, on, prefers, volume

PROVISIONED = volume("db", sticky=False, Provision="per-slot")


def run(world, spec):
    world.submit(spec)
    for each in [each for each in world.state.volumes if each.state == "pending"]:
        made = VolumeReport(each.id, "created", f"/volumes/{each.id}")
        world.do(commands.ReportAllocations(each.node_id, (), (made,)))
    world.settle()
    return world.live(spec.id)


def hello(world, name, disks=()):
    """What the node would say if it connected now."""
    data = data_on(world.state, name)
    folders = {each.id: each.path for each in data.volumes if each.origin == "created"}
    node = world.state.nodes[name].fingerprint
    return commands.RegisterNode(node, disks, replace(data, folders=folders))


def restore(world, journal):
    """Returns each node's first word to the restored server."""
    hellos = {node.id: hello(world, node.id) for node in world.state.nodes}
    world.wait("1m")
    world.journal = journal
    world.restart()
    world.do(commands.BeginTerm("", restored=True))
    return hellos


@pytest.fixture
def backup(world):
    add_nodes(world, "n1", "n2")
    return list(world.journal)


@pytest.mark.parametrize(
    "options", [{"Volumes": PROVISIONED}, {"Volumes": volume("db", False, Provision="per-node")}]
)
def test_a_job_finds_the_volume_that_was_made_after_the_snapshot(world, backup, options):
    (first,) = run(world, job("db", Constraints=on("n2"), **options))
    hellos = restore(world, backup)
    world.do(*hellos.values())
    (second,) = run(world, job("db", Affinities=prefers("n1"), **options))
    assert second.volumes == first.volumes
    assert len(world.state.volumes) == 1


def test_a_stack_finds_the_bind_that_it_wrote_after_the_snapshot(world, backup):
    run(world, service("db", "/srv/pg", Constraints=on("n2")))
    world.do(*restore(world, backup).values())
    run(world, service("db", "/srv/pg", Affinities=prefers("n1")))
    assert world.nodes_of("db") == ["n2"]


def test_work_that_keeps_data_waits_until_each_node_has_spoken(world, backup):
    (first,) = run(world, job("db", Volumes=PROVISIONED, Constraints=on("n2")))
    hellos = restore(world, backup)
    world.do(hellos["n1"])
    world.submit(job("db", Volumes=PROVISIONED))
    world.submit(job("web"))
    assert (world.live("db"), len(world.live("web"))) == ([], 1)
    assert "waits for nodes to say what data they have: n2." in world.why("db")

    world.do(hellos["n2"])
    assert world.live("db")[0].volumes == first.volumes


def test_an_operators_change_to_a_node_does_not_speak_for_it(world, backup):
    run(world, job("db", Volumes=PROVISIONED, Constraints=on("n2")))
    world.do(restore(world, backup)["n1"])
    world.set_eligible("n2", False)
    world.submit(job("db", Volumes=PROVISIONED))
    assert world.live("db") == []


def test_a_node_that_stays_silent_holds_up_nothing(world, backup):
    world.do(restore(world, backup)["n1"])
    world.submit(job("db", Volumes=PROVISIONED))
    world.silence("n2")
    assert world.nodes_of("db") == ["n1"]


def test_a_replica_that_was_moved_after_the_snapshot_goes_on_from_its_newer_data(world):
    add_nodes(world, "n1", "n2")
    run(world, service("db", "/srv/pg"))
    backup = list(world.journal)
    world.wait("1m")
    world.do(commands.DeleteClaim(next(iter(world.state.claims)).id))
    world.drain("n1")
    world.settle()

    world.do(*restore(world, backup).values())
    world.settle()

    assert world.nodes_of("db") == ["n2"]


def test_a_volume_that_was_deleted_after_the_snapshot_is_not_offered(world):
    world.add_nodes("n1")
    id = world.add_volume("n1")
    backup = list(world.journal)
    world.do(commands.DeleteVolume(id))
    world.do(commands.ReportAllocations("n1", (), (VolumeReport(id, "deleted"),)))
    world.do(*restore(world, backup).values())
    assert world.state.volumes[id].is_gone


def test_a_sticky_disk_of_an_unknown_allocation_is_found_again(world, backup):
    hellos = restore(world, backup)
    disk = StickyDisk(
        allocation_id="later", namespace="default", job_id="web", group="g", slot=0, started_ns=1
    )
    world.do(hellos["n1"], replace(hellos["n2"], disks=(disk,)))
    world.submit(job(EphemeralDisk={"Sticky": True}, Update=NO_DEPLOYMENT))
    (told,) = assignments(world.state, None, world.live()).changed
    assert (world.nodes_of(), told.inherits) == (["n2"], ("later",))


def test_without_a_restore_a_nodes_copy_brings_back_no_deleted_claim(world, backup):
    run(world, service("db", "/srv/pg"))
    stale = hello(world, "n1")
    world.do(commands.DeleteClaim(next(iter(world.state.claims)).id))
    world.do(stale)
    assert not world.state.claims


def test_a_node_cannot_speak_for_the_data_of_another(world, backup):
    run(world, job("db", Volumes=PROVISIONED, Constraints=on("n2")))
    run(world, service("files", "/srv/files", Constraints=on("n2")))
    hellos = restore(world, backup)
    world.do(replace(hellos["n1"], data=replace(hellos["n2"].data, folders={})))
    assert not (world.state.volumes or world.state.claims)


def test_a_folder_with_no_record_is_listed_and_kept_until_it_is_deleted(world):
    world.add_nodes("n1")
    world.do(replace(hello(world, "n1"), data=NodeData(folders={"0123456789": "/volumes/x"})))
    world.collect_garbage()
    (found,) = world.state.volumes
    assert (found.spec.name, found.path) == ("unknown-01234567", "/volumes/x")
    world.submit(job(Volumes=volume("unknown-01234567")))
    assert world.live() == []

    world.do(commands.DeleteVolume(found.id))
    assert assignments(world.state, None, (), (), world.state.volumes).volumes[0].order == "delete"
