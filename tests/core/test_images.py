"""One version of a stack's job runs one image."""

import pytest
from msgspec.structs import replace

from roost.core.images import tagged_tasks
from roost.model.commands import ApplyStack, RevertJob
from roost.model.stack import STACK_META
from roost.model.stack_records import StackSpec
from roost.model.task_state import TaskState
from tests.core.world import World, job, ns

OLD, NEW = "sha256:" + "a" * 64, "sha256:" + "b" * 64


def service(digest="", name="web", image="app:1", config=(), **options):
    task = {
        "Config": {"image": image, "network_mode": "host", **dict(config)},
        "ImageDigest": digest,
    }
    return job(name, driver="docker", task=task, top={"Meta": {STACK_META: "s"}}, **options)


@pytest.fixture
def world():
    world = World()
    world.add_nodes("a", "b")
    return world


def apply(world, *jobs):
    receipt = world.do(ApplyStack("default", "s", StackSpec(jobs)))
    return [each.kind for each in receipt.services]


def deploy(world, *jobs):
    changes = apply(world, *jobs)
    world.settle()
    return changes


def pulls(world, allocation, digest):
    task = TaskState("running", started_ns=world.now_ns, image_digest=digest)
    world.report("running", allocation, tasks={"main": task})


def pin_of(version):
    return version.spec.groups[0].tasks[0].image_digest


def pins(world, name="web"):
    """What each live replica's node is told to run."""
    return [pin_of(world.state.versions[each.job_index]) for each in world.live(name)]


def ids(world, name="web"):
    return {each.id for each in world.live(name)}


def test_a_moved_tag_replaces_every_replica_and_a_revert_returns_the_old_bytes(world):
    deploy(world, service(OLD, count=2))
    before = ids(world)

    assert deploy(world, service(NEW, count=2)) == ["updated"]
    assert (pins(world), ids(world) & before) == ([NEW, NEW], set())

    moved = ids(world)
    world.do(RevertJob("default/web", 0))
    world.settle()
    assert (pins(world), ids(world) & moved) == ([OLD, OLD], set())


def test_a_failed_move_is_rolled_back_to_the_replica_that_still_runs(world):
    update = {"AutoRevert": True, "HealthyDeadline": ns("1m"), "ProgressDeadline": ns("2m")}
    deploy(world, service(OLD, Update=update))
    before = ids(world)

    apply(world, service(NEW, Update=update))
    world.wait("3m")
    world.settle()

    assert (pins(world), ids(world)) == ([OLD], before)


@pytest.mark.parametrize("digest", [OLD, ""], ids=["the same digest", "no node could tell"])
def test_a_deploy_that_finds_no_other_image_is_unchanged(world, digest):
    deploy(world, service(OLD))

    assert deploy(world, service(digest)) == ["unchanged"]
    assert pins(world) == [OLD]


def test_another_name_does_not_inherit_the_pin(world):
    deploy(world, service(OLD))

    deploy(world, service(image="app:2"))

    assert pins(world) == [""]


def test_the_first_pull_decides_for_later_replicas_and_replaces_nothing(world):
    deploy(world, service())
    world.scale(2)
    world.settle()
    first, second = world.live("web")

    pulls(world, first, OLD)
    pulls(world, second, NEW)
    world.restart()
    world.scale(3)
    world.settle()

    assert pins(world) == [OLD] * 3
    assert {first.id, second.id} < ids(world)
    assert {pin_of(each) for each in world.state.history("default/web")} == {OLD}


def test_a_deploy_replaces_replicas_that_pulled_the_tag_at_different_times(world):
    deploy(world, service(count=2))
    first, second = world.live("web")
    pulls(world, first, NEW)
    pulls(world, second, OLD)

    assert deploy(world, service(NEW, count=2)) == ["updated"]
    assert second.id not in ids(world)
    assert deploy(world, service(NEW, count=2)) == ["unchanged"]


def test_pinning_what_may_already_run_restarts_nothing_until_its_node_says_otherwise(world):
    deploy(world, service())
    (replica,) = world.live("web")

    assert deploy(world, service(NEW)) == ["unchanged"]
    assert (pins(world), ids(world)) == ([NEW], {replica.id})

    pulls(world, replica, OLD)
    assert deploy(world, service(NEW)) == ["updated"]
    assert replica.id not in ids(world)


def test_a_service_whose_image_is_unknown_moves_with_a_neighbour_of_the_same_tag(world):
    deploy(world, service(), service(name="migrate"), service(name="db", image="db:1"))
    pulls(world, *world.live("web"), OLD)

    moved = service(NEW), service(NEW, "migrate"), service(NEW, "db", "db:1")

    assert deploy(world, *moved) == ["updated", "updated", "unchanged"]


def test_a_purged_jobs_replica_does_not_decide_for_its_namesake(world):
    deploy(world, service())
    (former,) = world.live("web")
    world.stop(purge=True)
    apply(world, service())

    pulls(world, former, OLD)

    assert pin_of(world.state.current_version("default/web")) == ""


def test_a_job_file_goes_on_following_its_tag(world):
    (replica,) = world.deploy(replace(service(), meta={}))

    pulls(world, replica, OLD)

    assert pins(world) == [""]


@pytest.mark.parametrize(
    "options",
    [{"image": f"app@{OLD}"}, {"image": "app:${meta.release}"}, {"config": {"load": "app.tar"}}],
)
def test_a_digest_a_reference_or_an_archive_gets_no_pin(options):
    assert list(tagged_tasks(service(**options))) == []
