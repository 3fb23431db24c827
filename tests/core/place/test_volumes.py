import pytest

from roost.model import commands
from roost.model.commands import Refused
from roost.model.messages import VolumeReport
from roost.model.node import ConfiguredVolume
from roost.model.volume import VolumeSpec
from tests.core.world import NO_DEPLOYMENT, disconnect, job, prefers, retry, rule, volume

SHARED = {"AccessMode": "single-node-multi-writer"}
SOLE = {"AccessMode": "single-node-single-writer"}


@pytest.fixture
def data(three):
    """A volume named "data" on each node, by node."""
    return {name: three.add_volume(name) for name in ("n1", "n2", "n3")}


def database(name="web", **options):
    return job(name, **{"Volumes": volume(), "ReschedulePolicy": retry()} | options)


def volumes_of(world, name="web"):
    return [each.volumes[0].volume_id for each in world.live(name)]


def claimed(world):
    return [each.volume_id for each in sorted(world.state.claims, key=lambda each: each.slot)]


def test_v1_a_claim_commits_with_the_first_placement(three, data):
    rows = three.step(commands.RegisterJob(database())).batch.rows
    ((claim,), (allocation,)) = rows["claims"].values(), rows["allocations"].values()
    assert (claim.job, claim.group, claim.slot, claim.request) == ("default/web", "g", 0, "data")
    assert claim.volume_id == allocation.volumes[0].volume_id == data["n1"]


def fail(world):
    world.fail(*world.live())
    world.wait("5s")


def update(world):
    world.submit(database(release=2, Affinities=prefers("n2")))


def drain(world):
    world.drain("n1")
    world.settle()
    assert world.live() == []
    assert 'its own volume, "data"' in world.why()
    world.collect_garbage()
    world.set_eligible("n1", True)


def lose_node(world):
    world.silence("n1")
    world.wait("100h")
    world.collect_garbage()
    assert (world.live(), "on node n1, which is down" in world.why()) == ([], True)
    world.revive("n1")


def purge_node(world):
    fingerprint = world.state.nodes["n1"].fingerprint
    world.do(commands.PurgeNode("n1"))
    assert world.live() == []
    world.do(commands.RegisterNode(fingerprint))


def stop_and_run_again(world):
    world.stop()
    world.settle()
    world.collect_garbage()
    assert world.version() is None
    update(world)


def scale_down_and_up(world):
    world.scale(0)
    world.settle()
    world.deploy(job("filler", Affinities=prefers("n2"), memory=800))
    world.scale(1)


@pytest.mark.parametrize("amnesia", ["restart", "restore_snapshot", "collect_garbage"])
@pytest.mark.parametrize(
    "event", [fail, update, drain, lose_node, purge_node, stop_and_run_again, scale_down_and_up]
)
def test_v2_v3_v5_a_slot_returns_to_its_own_volume(three, data, event, amnesia):
    (first,) = three.deploy(database())
    getattr(three, amnesia)()
    event(three)
    three.settle()
    assert three.live()[0].id != first.id
    assert volumes_of(three) == claimed(three) == [data["n1"]]


def test_v2_a_slot_waits_for_room_beside_its_volume(three, data):
    three.deploy(database())
    three.scale(0)
    three.settle()
    three.deploy(job("hog", memory=1000))
    three.scale(1)
    assert (three.live(), three.shortfall().exhausted) == ([], {"memory": 1})
    three.stop("hog")
    three.settle()
    assert three.nodes_of() == ["n1"]


def test_v2_a_canary_takes_its_slots_volume_over_and_gives_it_back_if_it_fails(three, data):
    old = three.deploy(database(count=2))
    three.submit(database(count=2, release=2, Update={"Canary": 1}))
    canary, other = three.live()
    assert (canary.canary, canary.after, other) == (True, (old[0].id,), old[1])
    three.settle()
    three.do(commands.FailDeployment(three.deployment().id))
    assert (three.versions_of(), three.live()[0].after) == ([0, 0], (canary.id,))
    assert volumes_of(three) == [data["n1"], data["n2"]]


def test_v2_sticky_canaries_keep_within_max_parallel_and_can_be_promoted(three, data):
    three.deploy(database(count=3))
    three.submit(database(count=3, release=2, Update={"Canary": 2}))
    assert three.versions_of() == [1, 0, 0]
    three.settle()
    three.promote()
    three.settle()
    assert (three.versions_of(), volumes_of(three)) == ([1, 1, 1], list(data.values()))


def test_v2_checks_and_plans_claim_nothing(three, data):
    three.plan(database())
    three.submit(database(memory=5000))
    assert not three.state.claims and not three.core.work.claims


def test_v2_a_disconnected_slot_gets_no_stand_in(three, data):
    three.deploy(database(Disconnect=disconnect(Replace=True)))
    three.silence("n1")
    assert [each.observed.status for each in three.allocations()] == ["unknown"]


@pytest.mark.parametrize("collected", [False, True])
def test_v3_a_purge_removes_the_claims(three, data, collected):
    three.deploy(database())
    three.stop()
    three.settle()
    if collected:
        three.collect_garbage()
    assert claimed(three) == [data["n1"]]
    three.stop(purge=True)
    assert claimed(three) == []


def test_v3_a_volume_is_deleted_only_when_unused_and_when_claimed_only_by_force(three, data):
    three.deploy(database())
    with pytest.raises(Refused, match=r"in use by web.g\[0\]"):
        three.do(commands.DeleteVolume(data["n1"], force=True))
    three.stop()
    three.settle()
    with pytest.raises(Refused, match=r"claimed by web.g\[0\]"):
        three.do(commands.DeleteVolume(data["n1"]))
    three.do(commands.DeleteVolume(data["n1"], force=True))
    three.do(commands.ReportAllocations("n1", (), (VolumeReport(data["n1"], "deleted"),)))
    assert (claimed(three), three.state.volumes.get(data["n1"])) == ([], None)


def test_v4_a_new_slot_never_takes_anothers_volume_even_an_idle_one(three, data):
    three.deploy(database("idle", count=3))
    three.stop("idle")
    three.settle()
    three.submit(database())
    three.submit(job("loose", Volumes=volume(sticky=False)))
    assert three.live() == three.live("loose") == []
    assert "is claimed by idle.g[0]" in three.why()
    three.stop("idle", purge=True)
    assert (len(three.live()), len(three.live("loose"))) == (1, 1)
    assert volumes_of(three) != volumes_of(three, "loose")


def test_v4_slots_that_declare_it_share_a_volume_and_anyone_may_read(world):
    world.add_nodes("n1")
    world.add_volume("n1")
    world.add_volume("n1", "private")
    world.deploy(database(count=2, Volumes=volume(**SHARED)))
    world.deploy(database("owner", Volumes=volume("private")))
    world.deploy(job("backup", Volumes=volume("private", sticky=False, ReadOnly=True)))
    assert (len(world.live()), volumes_of(world, "backup")) == (2, volumes_of(world, "owner"))


def test_v4_a_single_writers_successor_and_rivals_wait_until_it_has_ended(world):
    def writer(name, **options):
        return job(name, Volumes=volume(sticky=False, **SOLE), Update=NO_DEPLOYMENT, **options)

    world.add_nodes("n1")
    world.add_volume("n1")
    (old,) = world.deploy(writer("web"))
    world.submit(writer("rival"))
    world.submit(writer("web", release=2))
    assert [each.after for each in world.live()] == [(old.id,)]
    world.settle()
    assert "being written by web.g[0]" in world.why("rival")
    world.stop()
    assert world.live("rival") == []
    world.settle()
    assert len(world.live("rival")) == 1


def test_a_slot_that_turns_sticky_claims_the_volume_that_it_was_using(three, data):
    three.deploy(job(Volumes=volume(sticky=False), Affinities=prefers("n3")))
    three.deploy(database())
    assert claimed(three) == [data["n3"]]


def test_per_alloc_gives_each_slot_the_volume_with_its_index(three):
    wanted = [three.add_volume("n2", "data[0]"), three.add_volume("n1", "data[1]")]
    three.submit(job(count=3, Volumes=volume(sticky=False, PerAlloc=True)))
    assert volumes_of(three) == wanted
    assert 'No node has a volume named "data[2]"' in three.why()


def test_a_job_waits_until_its_volume_is_ready_and_offers_its_access_mode(three):
    three.submit(database(Volumes=volume(**SHARED)))
    three.add_volume("n1", access_modes=("single-node-writer",))
    pending = three.do(commands.PutVolume(VolumeSpec(name="data"), node_id="n2")).volume_id
    assert three.live() == []
    three.do(commands.ReportAllocations("n2", (), (VolumeReport(pending, "created", "/v"),)))
    assert three.nodes_of() == ["n2"]


def test_a_volume_without_a_node_goes_to_one_that_lacks_its_name(three):
    for _ in range(3):
        three.do(commands.PutVolume(VolumeSpec(name="data")))
    assert [each.node_id for each in three.state.volumes] == ["n1", "n2", "n3"]
    with pytest.raises(Refused, match="lacks one named"):
        three.do(commands.PutVolume(VolumeSpec(name="data")))


def test_nomad_27002_a_replica_moves_unprompted_once_its_claim_and_volume_are_deleted(three, data):
    three.deploy(database(count=3))
    three.drain("n3")
    three.settle()
    (claim,) = three.state.claims_on_volume[data["n3"]]
    three.do(commands.DeleteClaim(claim.id), commands.DeleteVolume(data["n3"]))
    three.add_nodes("n4")
    three.add_volume("n4")
    assert three.nodes_of() == ["n1", "n2", "n4"]


def test_nomad_27153_a_volume_from_a_nodes_configuration_is_sticky_too(world):
    configured = {"data": ConfiguredVolume("/srv/data")}
    world.add_nodes("n1", "n2", volumes=configured)
    world.deploy(database())
    world.add_nodes("n1")
    fail(world)
    assert (world.live(), "which is missing" in world.why()) == ([], True)
    world.add_nodes("n1", volumes=configured)
    assert world.nodes_of() == ["n1"]


def test_moby_33080_each_replica_finds_its_own_sticky_disk_after_a_new_image(three):
    old = three.deploy(job(count=3, EphemeralDisk={"Sticky": True}))
    new = three.deploy(
        job(count=3, release=2, EphemeralDisk={"Sticky": True}, Affinities=prefers("n2"))
    )
    assert [(a.node_id, a.inherits) for a in new] == [(a.node_id, (a.id,)) for a in old]


def test_a_sticky_disk_is_kept_for_an_heir_that_has_yet_to_start(three):
    def sticky(release):
        return job(release=release, EphemeralDisk={"Sticky": True}, Update=NO_DEPLOYMENT)

    (first,) = three.deploy(sticky(1))
    three.submit(sticky(2))
    three.submit(sticky(3))
    three.report("complete", first)
    three.collect_garbage()
    assert three.live()[0].inherits[-1] == three.fresh(first).id


def test_a_sticky_disk_is_given_up_when_its_node_will_not_do(three):
    three.deploy(job(EphemeralDisk={"Sticky": True}))
    elsewhere = [rule("${node.unique.name}", "!=", "n1")]
    three.deploy(job(EphemeralDisk={"Sticky": True}, Constraints=elsewhere))
    assert three.nodes_of() == ["n2"]


@pytest.mark.parametrize("sticky", [True, False])
def test_v4_a_claim_made_for_reading_gives_no_right_to_write_beside_the_owner(world, sticky):
    world.add_nodes("n1")
    world.add_volume("n1")
    world.deploy(database("owner"))
    reader = world.deploy(database(Volumes=volume(ReadOnly=True)))
    world.submit(database(Volumes=volume(sticky=sticky)))
    assert (world.live(), "is claimed by owner.g[0]" in world.why()) == (reader, True)
