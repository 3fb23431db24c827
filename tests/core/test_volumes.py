"""Volumes that a job provisions."""

import pytest

from roost.model import commands
from roost.model.cluster import NamespaceSpec
from roost.model.messages import VolumeReport
from roost.model.task_state import TaskState
from roost.server.assignments import assignments, volume_order
from tests.core.world import ONE_PER_NODE, group, job, on, prefers, retry

SHARED = {"AccessMode": "single-node-multi-writer"}
OUTCOMES = {"create": "created", "delete": "deleted", "discard": "deleted"}


def request(provision, source="data", **more):
    return {source: {"Type": "host", "Source": source, "Provision": provision, **more}}


def own(name="web", **options):
    return job(name, **{"Volumes": request("per-slot"), "ReschedulePolicy": retry()} | options)


def sharer(name, *sources, **options):
    requests = (request("once", each, **SHARED) for each in sources or ["data"])
    return job(name, Volumes={k: v for each in requests for k, v in each.items()}, **options)


def answer(world, volume, outcome, error=""):
    report = VolumeReport(volume.id, outcome, f"/volumes/{volume.id}", error)
    world.do(commands.ReportAllocations(volume.node_id, (), (report,)))


def settle(world):
    """Ready nodes see to their volumes, and then to their tasks."""
    for _ in range(100):
        for volume in list(world.state.volumes):
            order, node = volume_order(volume), world.state.nodes.get(volume.node_id)
            if order and node and node.status == "ready":
                answer(world, volume, OUTCOMES[order.order])
        if not world.obey():
            return
    raise AssertionError("the cluster never settles")


def deploy(world, *specs):
    world.do(*map(commands.RegisterJob, specs))
    settle(world)


def made(world):
    return sorted((each.spec.name, each.node_id) for each in world.state.volumes)


def homes(world, name="web"):
    return [(each.node_id, each.volumes[0].volume_id) for each in world.live(name)]


def order_for(world, allocation):
    return assignments(world.state, None, [world.fresh(allocation)]).changed[0]


def fail_to_start(world):
    (allocation,) = world.live()
    (volume,) = world.state.volumes
    answer(world, volume, "created")
    world.report("failed", allocation, tasks={"main": TaskState("dead", failed=True, failures=1)})
    return world.state.volumes[volume.id]


def test_the_volume_the_claim_and_the_placement_share_a_commit(three):
    rows = three.step(commands.RegisterJob(own())).batch.rows
    (volume,), (claim,), (placed,) = (
        rows[t].values() for t in ("volumes", "claims", "allocations")
    )
    assert (volume.spec.name, volume.origin, volume.state) == ("data[0]", "created", "pending")
    assert volume.node_id == placed.node_id
    assert claim.volume_id == placed.volumes[0].volume_id == volume.id


def test_an_allocation_waits_until_its_node_has_made_the_folder(three):
    three.submit(own())
    (allocation,), (volume,) = three.live(), three.state.volumes
    assert order_for(three, allocation).order == "wait"
    assert 'Waiting for n1 to make the volume "data[0]".' in three.why()

    answer(three, volume, "created")

    told = order_for(three, allocation)
    (lease,) = told.volumes
    assert (told.order, lease.path, lease.provisioned) == ("run", f"/volumes/{volume.id}", True)


def test_a_plan_or_a_job_that_fits_nowhere_makes_no_volume(three):
    three.plan(own())
    three.submit(own(memory=5000))
    assert made(three) == []
    assert "volume" not in three.why()


def update(world):
    deploy(world, own(count=3, release=2, Affinities=prefers("n3")))


def fail(world):
    world.fail(*world.live())
    world.wait("5s")


def drain(world):
    world.drain("n1")
    settle(world)
    assert len(world.live()) == 2
    assert 'runs only beside its own volume, "data[0]"' in world.why()
    world.set_eligible("n1", True)


def lose_node(world):
    world.silence("n1")
    world.wait("100h")
    world.collect_garbage()
    assert (len(world.live()), "which is down" in world.why()) == (2, True)
    world.revive("n1")


def scale_down_and_up(world):
    world.scale(1)
    settle(world)
    world.collect_garbage()
    update(world)


def purge(world, keep_claims=False):
    world.do(commands.StopJob("default/web", purge=True, keep_claims=keep_claims))
    settle(world)
    assert len(world.state.claims) == 3 * keep_claims
    update(world)


def purge_but_keep_claims(world):
    purge(world, keep_claims=True)


@pytest.mark.parametrize("amnesia", ["restart", "restore_snapshot"])
@pytest.mark.parametrize(
    "event", [update, fail, drain, lose_node, scale_down_and_up, purge, purge_but_keep_claims]
)
def test_moby_33080_each_replica_finds_its_own_data(three, event, amnesia):
    deploy(three, own(count=3, Constraints=ONE_PER_NODE))
    before = homes(three)
    getattr(three, amnesia)()

    event(three)
    settle(three)

    assert homes(three) == before
    assert made(three) == [("data[0]", "n1"), ("data[1]", "n2"), ("data[2]", "n3")]


def test_replicas_on_one_node_have_a_volume_each(world):
    world.add_nodes("n1")
    deploy(world, own(count=2))
    assert len(set(homes(world))) == 2


def test_a_system_job_gets_one_on_each_node_and_keeps_it_through_an_update(three):
    existing = three.add_volume("n2")
    deploy(three, job(type="system", Volumes=request("per-node")))
    before = sorted(homes(three))
    assert ("n2", existing) in before

    deploy(three, job(type="system", Volumes=request("per-node"), release=2))
    assert (sorted(homes(three)), three.versions_of()) == (before, [1, 1, 1])

    three.add_nodes("n4")
    assert made(three) == [("data", name) for name in ("n1", "n2", "n3", "n4")]
    assert not three.state.claims


@pytest.mark.parametrize(("mode", "running"), [(SHARED, 4), ({}, 3)])
def test_replicas_on_one_node_share_its_volume_only_if_they_say_so(three, mode, running):
    deploy(three, job(count=4, Volumes=request("per-node", **mode)))
    assert len(three.live()) == running
    assert made(three) == [("data", name) for name in sorted(set(three.nodes_of()))]


def test_users_that_are_first_placed_in_one_step_get_one_volume(three):
    deploy(three, sharer("a", count=2), sharer("b", Affinities=prefers("n3")))
    (volume,) = three.state.volumes
    assert homes(three, "a") + homes(three, "b") == [(volume.node_id, volume.id)] * 3


def test_a_group_that_asks_twice_for_one_name_gets_one_volume(three):
    reading = request("once", ReadOnly=True)["data"]
    deploy(three, job(Volumes={"first": reading} | request("once")))
    assert (len(three.live()), made(three)) == (1, [("data", "n1")])


def test_each_namespace_has_its_own(three):
    three.do(commands.PutNamespace((NamespaceSpec(name="other"),)))
    deploy(three, sharer("a"), sharer("a", top={"Namespace": "other"}))
    assert sorted(each.spec.namespace for each in three.state.volumes) == ["default", "other"]


def test_a_later_user_that_cannot_join_the_volume_waits_and_says_for_what(three):
    deploy(three, sharer("a"))
    deploy(three, sharer("b", Constraints=on("n2")))
    assert (three.live("b"), made(three)) == ([], [("data", "n1")])
    assert 'b.g[0] runs only beside the volume "data"' in three.why("b")
    assert "on node n1" in three.why("b")


def test_only_deleting_the_volume_lets_its_users_start_afresh(three):
    deploy(three, sharer("web"))
    (volume,), (claim,) = three.state.volumes, three.state.claims
    three.silence("n1")
    three.do(commands.DeleteClaim(claim.id))
    assert three.live() == []
    assert f"`roost volume delete --force {volume.id[:8]}`" in three.why()

    three.do(commands.DeleteVolume(volume.id, force=True))

    assert three.nodes_of() == ["n2"]


def test_users_follow_the_first_to_choose_among_existing_namesakes(three):
    volumes = {name: three.add_volume(name) for name in ("n2", "n3")}
    deploy(three, sharer("a", Affinities=prefers("n3")))
    deploy(three, sharer("b", Affinities=prefers("n2")))
    assert homes(three, "a") == homes(three, "b") == [("n3", volumes["n3"])]
    assert len(three.state.volumes) == 2


def test_a_folder_with_an_owner_of_its_operators_choice_is_not_for_seeding(three):
    three.add_volume("n1", uid=70)
    deploy(three, sharer("web"))
    assert not three.live()[0].volumes[0].provisioned


def test_it_is_made_where_the_other_users_rules_allow(three):
    deploy(three, sharer("a"), sharer("b", Constraints=on("n3")))
    assert three.nodes_of("a") == three.nodes_of("b") == ["n3"]


def test_it_is_made_where_all_its_users_have_room(three):
    three.deploy(job("filler", memory=500, Constraints=on("n1")))
    deploy(three, sharer("a", memory=400), sharer("b", memory=400))
    assert three.nodes_of("a") == three.nodes_of("b") == ["n2"]


def test_volumes_that_one_group_needs_together_are_made_on_one_node(three):
    left = sharer("a", "left", Affinities=prefers("n2"))
    right = sharer("b", "right", Affinities=prefers("n3"))
    deploy(three, left, right, sharer("both", "left", "right"))
    assert (made(three), three.nodes_of("both")) == ([("left", "n2"), ("right", "n2")], ["n2"])


def test_a_user_that_can_run_nowhere_holds_up_no_other(three):
    deploy(three, sharer("a"), sharer("b", Constraints=on("n3")), sharer("c", Constraints=on("n9")))
    assert three.nodes_of("a") == three.nodes_of("b") == ["n3"]


def test_launches_take_turns_on_one_volume_and_leave_no_claims(three):
    groups = [group(Volumes=request("once"))]
    three.submit(job(type="batch", groups=groups, top={"ParameterizedJob": {}}))
    for _ in range(2):
        three.do(commands.DispatchJob("default/web"))
    settle(three)
    (first,) = three.state.allocations

    three.report("complete", first)

    assert [each.volumes[0].volume_id for each in three.state.allocations] == [
        first.volumes[0].volume_id
    ] * 2
    assert not three.state.claims


def test_a_node_that_cannot_make_it_fails_the_allocation_and_another_is_tried(three):
    three.submit(own(EphemeralDisk={"Sticky": True}))
    (first,), (volume,) = three.live(), three.state.volumes

    answer(three, volume, "failed", "cannot create it: No space left on device")

    assert (three.fresh(first).observed.status, three.fresh(first).health.verdict) == (
        "failed",
        False,
    )
    assert 'The volume "data[0]" failed: cannot create it: No space' in three.why()
    three.wait("5s")
    settle(three)
    assert (three.nodes_of(), made(three)) == (["n2"], [("data[0]", "n2")])


def test_a_node_that_falls_silent_before_making_it_is_not_waited_for(three):
    three.submit(own())
    three.silence("n1")
    assert three.nodes_of() == ["n2"]

    three.revive("n1")
    settle(three)

    assert made(three) == [("data[0]", "n2")]


def test_a_volume_on_which_nothing_started_pins_nothing_once_it_is_found_empty(three):
    three.submit(own())
    volume = fail_to_start(three)
    three.wait("5s")
    assert (three.live(), volume_order(volume).order) == ([], "discard")
    assert "was never used" in three.why()

    answer(three, volume, "deleted")

    assert (three.nodes_of(), made(three)) == (["n2"], [("data[0]", "n2")])


def test_a_volume_that_turns_out_to_hold_files_keeps_its_slot(three):
    three.submit(own())
    volume = fail_to_start(three)
    answer(three, volume, "kept")
    three.wait("5s")
    assert homes(three) == [("n1", volume.id)]


def test_a_task_that_may_have_started_unseen_waits_for_its_node(three):
    three.submit(own())
    (volume,) = three.state.volumes
    answer(three, volume, "created")

    three.silence("n1")
    three.wait("100h")

    assert (three.live(), made(three)) == ([], [("data[0]", "n1")])


def test_a_volume_that_was_used_once_is_never_given_up(three):
    deploy(three, own())
    before = homes(three)
    deploy(three, own(count=0))
    three.submit(own(release=2))
    assert fail_to_start(three).state == "ready"
    three.wait("5s")
    assert homes(three) == before
