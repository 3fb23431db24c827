import pytest

from roost.model.built_image import Blob, PutImage
from roost.model.commands import Conflict
from roost.model.content import PutContent, Upload
from tests.core.world import World, job

OLD, NEW = "a" * 64, "b" * 64


def upload(world, manifest, *chunks):
    uploads = (*(Upload(each, b"") for each in chunks), Upload(manifest, b"", chunks))
    world.do(PutContent("default", "key", uploads))


def site(content, release=1):
    mount = {"type": "project", "source": "s/html", "target": "/x", "readonly": True}
    config = {"image": "app", "mount": [mount | {"project_options": {"content": content}}]}
    return job(driver="docker", release=release, task={"Config": config})


def stored(world):
    return {each.path for each in world.state.contents}


def test_content_lasts_as_long_as_a_version_that_uses_it():
    world = World()
    world.add_nodes("n1")
    upload(world, OLD, "shared", "old")
    world.deploy(site(OLD))
    upload(world, NEW, "shared", "new")
    world.deploy(site(NEW))
    world.wait("1h")
    assert stored(world) == {OLD, NEW, "shared", "old", "new"}

    for release in range(2, 12):
        world.deploy(site(NEW, release))
    world.collect_garbage()
    assert stored(world) == {NEW, "shared", "new"}

    world.stop(purge=True)
    world.settle()
    world.collect_garbage()
    assert stored(world) == set()


def test_an_upload_that_no_deploy_follows_is_dropped_also_by_a_new_leader():
    world = World()
    upload(world, OLD, "chunk")
    world.wait("9m")
    world.restart()
    assert stored(world) == {OLD, "chunk"}
    world.wait("2m")
    assert stored(world) == set()


def test_a_manifest_is_not_stored_without_its_chunks():
    with pytest.raises(Conflict, match="upload it again"):
        World().do(PutContent("default", "key", (Upload(OLD, b"", ("chunk",)),)))


def test_a_built_image_is_kept_for_as_long_as_a_version_could_run_it(world):
    ids = [f"sha256:{str(n) * 64}" for n in range(2)]
    world.do(*(PutImage("default", (Blob(each, 1),)) for each in ids))
    task = {"Config": {"image": f"roost.internal/shop/web@{ids[0]}", "network_mode": "host"}}
    world.submit(job("web", driver="docker", task=task))
    world.submit(job("web"))
    world.wait("59m")
    assert len(world.state.images) == 2
    world.wait("2m")
    assert [each.id for each in world.state.images] == ids[:1]
    world.stop("web", purge=True)
    world.settle()
    assert not world.state.images
