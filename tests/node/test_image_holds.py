import asyncio
import functools
import subprocess
import sys

import pytest

from roost.node.config import NodeConfig
from roost.node.images import ImageRequest
from roost.node.tasks.image_holds import ImageHolds
from tests.images import PROGRAMS, busybox_image, save


def on_a_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@on_a_loop
async def test_a_node_that_never_had_an_image_opens_no_store(tmp_path):
    holds = ImageHolds(NodeConfig("", "", tmp_path))
    tidying = asyncio.create_task(holds.keep_tidy())
    holds.keep_only([])
    await asyncio.sleep(0)
    tidying.cancel()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.needs_root(*PROGRAMS)
@on_a_loop
async def test_an_image_is_deleted_a_while_after_its_last_holder_has_ended(tmp_path):
    holds = ImageHolds(NodeConfig("", "", tmp_path), keep_unused_s=0.05)
    tidying = asyncio.create_task(holds.keep_tidy())
    request = ImageRequest("web:1", archive=save(tmp_path / "web.tar", {"web:1": busybox_image()}))
    for allocation in ("a", "b"):
        image = await holds.fetch(allocation, "main", request, lambda _: None)
    holds.keep_only(["b"])
    await asyncio.sleep(0.2)
    assert (holds.has("a", "main"), holds.has("b", "main")) == (False, True)
    holds.keep_only([])
    async with asyncio.timeout(20):
        while image.root.exists():
            await asyncio.sleep(0.02)
    tidying.cancel()


@pytest.mark.needs_root(*PROGRAMS)
@on_a_loop
async def test_for_want_of_room_an_unused_image_goes_at_once_and_a_held_one_stays(tmp_path):
    holds = ImageHolds(NodeConfig("", "", tmp_path))
    request = ImageRequest("web:1", archive=save(tmp_path / "web.tar", {"web:1": busybox_image()}))
    image = await holds.fetch("a", "main", request, lambda _: None)
    await holds.collect(at_once=True)
    assert image.root.exists()
    holds.keep_only([])
    await holds.collect(at_once=True)
    assert not image.root.exists()


def test_an_agent_loads_nothing_for_images_until_it_needs_one():
    script = "import sys, roost.node.agent; sys.exit('roost.node.images' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
