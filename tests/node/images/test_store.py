import asyncio
import os
import random
import signal
import subprocess
import sys

import pytest
import uvloop

from roost.host.errors import StartupError
from roost.node.images import Healthcheck, ImageError, ImageRequest, ImageStore
from tests.images import PLATFORM, BuiltImage, compressed, digest_of, files_layer
from tests.node.images.kit import (
    collect,
    contents,
    failure,
    fetch,
    needs_tools,
    running_tools,
    text_of,
    tiny,
    until,
)

pytestmark = needs_tools


def noise(seed, megabytes):
    return files_layer({f"noise-{seed}": random.Random(seed).randbytes(int(megabytes * 2**20))})


@pytest.mark.parametrize("format", ["docker", "oci"])
def test_an_image_arrives_with_all_its_settings(store, registry, format):
    check = {"Test": ["CMD-SHELL", "true"], "Interval": 5, "Retries": 2}
    built = tiny("hi", Healthcheck=check, Shell=["/bin/ash", "-c"], Env=["A=b=c"], User="app")
    digest = registry.push_for_digest(f"settings:{format}", built, format=format)
    told = []

    image = fetch(store, f"{registry.address}/settings:{format}", progress=told.append)

    assert (image.id, image.digest, image.note, text_of(image)) == (built.id, digest, "", "hi")
    assert image.config.healthcheck == Healthcheck(("CMD-SHELL", "true"), interval_ns=5, retries=2)
    assert image.config.shell == ("/bin/ash", "-c")
    assert (image.config.environment, image.config.user) == ({"A": "b=c"}, "app")
    assert (told[0].stage, told[0].layers_done, told[0].layers) == ("downloading", 0, 1)
    assert (told[-1].stage, told[-1].bytes_done) == ("unpacking", len(compressed(built.layers[0])))


def test_a_cached_image_needs_no_program_even_after_a_restart(store, folder, registry, monkeypatch):
    name = registry.push("cached:1", tiny("one"))
    first = fetch(store, name)
    monkeypatch.setenv("PATH", "")

    again = ImageStore(folder, auth_files=[])

    assert fetch(again, name) == first
    assert fetch(again, f"{name}@{first.digest}") == first
    assert "this node has no skopeo program" in str(failure(again, name, force_pull=True))


def test_a_moved_tag_is_followed_only_if_it_is_latest_or_the_pull_is_forced(store, registry):
    fixed, latest = (registry.push(name, tiny("old")) for name in ("moved:1", "moved"))
    old, _ = fetch(store, fixed), fetch(store, latest)
    for name in ("moved:1", "moved"):
        registry.push(name, tiny("new"))

    assert text_of(fetch(store, fixed)) == "old"
    assert text_of(fetch(store, latest)) == "new"
    assert text_of(fetch(store, fixed, force_pull=True)) == "new"
    assert text_of(fetch(store, f"{fixed}@{old.digest}", force_pull=True)) == "old"


def test_a_cached_copy_stands_in_with_a_note_while_the_registry_is_away(store, own_registry):
    name = own_registry.push("app", tiny("one"))
    fetch(store, name)

    own_registry.process.send_signal(signal.SIGSTOP)
    assert "may be out of date: the pull timed out" in fetch(store, name, timeout_s=0.2).note
    own_registry.close()
    image = fetch(store, name, owner="a")

    assert text_of(image) == "one"
    assert "cannot be reached: connection refused" in image.note
    assert store.held("a") == image


@pytest.mark.parametrize("format", ["docker", "oci"])
def test_an_index_gives_the_build_for_the_node_or_the_one_asked_for(store, registry, format):
    builds = [tiny(each, each) for each in ("linux/s390x", PLATFORM, "unknown/unknown")]
    digest = registry.push_for_digest(f"multi:{format}", *builds, format=format)
    name = f"{registry.address}/multi:{format}"

    own = fetch(store, name)

    assert (text_of(own), own.digest) == (PLATFORM, digest)
    assert text_of(fetch(store, name, platform="linux/s390x")) == "linux/s390x"
    error = failure(store, name, platform="linux/riscv64")
    assert str(error).endswith(f"platform linux/riscv64, only for linux/s390x, {PLATFORM}")
    assert not error.transient


def test_an_image_for_another_platform_runs_only_if_that_is_asked_for(store, registry):
    name = registry.push("foreign:1", tiny("far", "linux/s390x"))

    assert "only for linux/s390x" in str(failure(store, name))
    assert text_of(fetch(store, name, platform="linux/s390x")) == "far"
    assert "only for linux/s390x" in str(failure(store, name))


def test_fetches_at_one_time_share_one_download_and_one_unpacking(
    store, registry, install, tmp_path
):
    built = tiny("shared")
    names = [registry.push(name, built) for name in ("shared:1", "shared:2")] * 3
    install("umoci", f'echo ran >> {tmp_path}/runs; exec $REAL "$@"')

    async def together():
        fetches = (store.fetch(ImageRequest(name), owner=str(n)) for n, name in enumerate(names))
        return await asyncio.gather(*fetches)

    assert len({image.root for image in uvloop.run(together())}) == 1
    assert len(store.owners()) == 6
    assert (tmp_path / "runs").read_text() == "ran\n"
    assert registry.downloads().count("/v2/shared/manifests/1") == 1
    layer = digest_of(compressed(built.layers[0]))
    assert registry.downloads().count(f"/v2/shared/blobs/{layer}") == 1


def test_a_new_version_downloads_only_its_new_layers(store, registry):
    base = noise(1, 0.01)
    for tag in "12":
        name = registry.push(f"layered:{tag}", BuiltImage([base, files_layer({"text": tag})]))
        assert text_of(fetch(store, name, owner="a")) == tag
        collect(store)

    assert registry.downloads().count(f"/v2/layered/blobs/{digest_of(compressed(base))}") == 1


def test_a_pull_goes_on_while_anyone_waits_for_it(store, own_registry):
    request = ImageRequest(own_registry.push("app:1", tiny("one")))
    own_registry.process.send_signal(signal.SIGSTOP)

    async def scenario():
        leaver, stayer = (asyncio.create_task(store.fetch(request, owner=each)) for each in "ab")
        await until(running_tools)
        leaver.cancel()
        await asyncio.wait([leaver])
        own_registry.process.send_signal(signal.SIGCONT)
        return await stayer

    assert text_of(uvloop.run(scenario())) == "one"
    assert store.owners() == ["b"]


@pytest.mark.parametrize("ending", ["cancel", "close", "timeout"])
def test_a_pull_that_nobody_awaits_leaves_no_process_and_no_file(
    store, folder, own_registry, ending
):
    name = own_registry.push("app:1", tiny("one"))
    own_registry.process.send_signal(signal.SIGSTOP)

    async def scenario():
        request = ImageRequest(name, timeout_s=0.3 if ending == "timeout" else 60)
        task = asyncio.create_task(store.fetch(request, owner="a"))
        if ending != "timeout":
            await until(running_tools)
            task.cancel() if ending == "cancel" else store.close()
        with pytest.raises(asyncio.CancelledError if ending == "cancel" else ImageError) as raised:
            await task
        assert ending == "cancel" or raised.value.transient
        assert (running_tools(), contents(folder / "work"), store.owners()) == ([], [], [])

    uvloop.run(scenario())


def test_an_image_is_kept_until_its_last_holder_lets_go(store, folder, registry):
    name = registry.push("held:1", tiny("one"))
    image, _ = (fetch(store, name, owner=owner) for owner in ("a/../web", "b"))

    restarted = ImageStore(folder, auth_files=[], keep_unused_s=0)
    assert restarted.owners() == ["a/../web", "b"]
    restarted.release("b")
    restarted.release("b")
    assert collect(restarted) == []
    assert (restarted.held("a/../web"), restarted.held("b")) == (image, None)
    restarted.release("a/../web")

    assert collect(restarted) == [image.id]
    assert [path.name for path in folder.rglob("*") if path.is_file()] == ["format"]
    assert text_of(fetch(restarted, name)) == "one"


def test_the_time_that_an_image_is_kept_counts_from_its_release(folder, registry):
    store = ImageStore(folder, auth_files=[], keep_unused_s=3600)
    image = fetch(store, registry.push("kept:1", tiny("one")), owner="a")
    os.utime(image.root.parent, (0, 0))
    store.release("a")
    assert collect(store) == []

    os.utime(image.root.parent, (0, 0))
    assert collect(store) == [image.id]


def test_collection_spares_a_pull_that_is_under_way(store, registry):
    request = ImageRequest(registry.push("busy:1", tiny("one")))

    async def scenario():
        task = asyncio.create_task(store.fetch(request, owner="a"))
        while not task.done():
            assert await store.collect() == []
        return task.result()

    assert text_of(uvloop.run(scenario())) == "one"


def test_a_crash_while_unpacking_leaves_no_half_image(store, folder, registry, install):
    name = registry.push("crash:1", tiny("whole"))
    install("umoci", '$REAL "$@"; echo half > image/root/text; kill -9 $PPID')
    script = (
        "import asyncio, pathlib, sys; from roost.node.images import *;"
        "store = ImageStore(pathlib.Path(sys.argv[1]), auth_files=[]);"
        "asyncio.run(store.fetch(ImageRequest(sys.argv[2]), owner='a'))"
    )
    assert subprocess.run([sys.executable, "-c", script, folder, name]).returncode == -9
    install("umoci", 'exec $REAL "$@"')

    restarted = ImageStore(folder, auth_files=[])
    collect(restarted)

    assert restarted.owners() == contents(folder / "work") == contents(folder / "trash") == []
    assert text_of(fetch(restarted, name)) == "whole"


def test_records_that_a_power_cut_emptied_are_as_if_never_written(store, folder, registry):
    name = registry.push("cut:1", tiny("one"))
    fetch(store, name, owner="a")
    for record in (*folder.glob("names/*"), *folder.glob("holders/*")):
        record.write_bytes(b"")

    restarted = ImageStore(folder, auth_files=[])

    assert restarted.held("a") is None
    assert text_of(fetch(restarted, name)) == "one"


def test_a_layer_that_was_damaged_on_the_disk_is_downloaded_again(store, folder, registry):
    base = noise(2, 0.01)
    fetch(store, registry.push("damaged:1", BuiltImage([base])))
    (folder / "blobs/sha256" / digest_of(compressed(base))[7:]).write_bytes(b"rot")
    name = registry.push("damaged:2", BuiltImage([base, files_layer({"text": "two"})]))

    assert failure(store, name).transient
    assert text_of(fetch(store, name)) == "two"


def test_a_full_disk_costs_the_unused_images_but_never_a_held_one(small_disk, registry):
    store = ImageStore(small_disk / "images", auth_files=[])
    first, second = (registry.push(f"big:{n}", BuiltImage([noise(n, 1.5)])) for n in (3, 4))
    held = fetch(store, first, owner="a")

    error = failure(store, second)
    assert str(error).endswith("the disk that holds this node's images is full")
    assert (held.root / "noise-3").exists()
    assert len(contents(small_disk / "images/blobs/sha256")) == 2

    store.release("a")
    assert (fetch(store, second).root / "noise-4").exists()
    assert not held.root.exists()


def test_a_newer_format_is_refused_and_left_alone(store, folder):
    (folder / "format").write_text("2\n")
    (folder / "work/theirs").touch()

    with pytest.raises(StartupError, match="in format 2, and this Roost reads format 1"):
        ImageStore(folder)
    assert contents(folder / "work") == ["theirs"]
