import asyncio
import json

import pytest

from roost.node.images import ImageRequest, ImageStore
from roost.node.images.bases import base_length
from roost.node.images.manifests import Descriptor
from roost.node.images.request import Servers
from tests.images import BuiltImage, digest_of, files_layer, layer

LARGE = {"usr/large": bytes(17 * 2**20), "usr/old": "old", "usr/gone": "", "etc/crontab": ""}


@pytest.mark.parametrize(
    ("megabytes", "shared", "length"),
    [
        ([5, 1], 1, 0),
        ([100, 50, 1, 1], 0, 2),
        ([100, 50, 1, 1], 3, 2),
        ([100, 50, 1], 1, 1),
        ([100, 50], 0, 1),
        ([5, 100, 1], 1, 2),
        ([100], 0, 0),
    ],
)
def test_a_base_ends_below_what_is_likely_to_change(megabytes, shared, length):
    layers = [Descriptor(str(at), each * 2**20) for at, each in enumerate(megabytes)]
    assert base_length(layers, [[*map(str, range(shared)), "other"]]) == length


def fetch(store, top, owner):
    image = BuiltImage([files_layer(LARGE), layer(top)])
    blobs = {digest_of(each): each for each in (image.configuration, *image.layers)}
    listed = {"Blobs": [{"Digest": id, "Size": len(each)} for id, each in blobs.items()]}

    async def read(path, offset):
        return blobs[path[-71:]][offset:] if "/blob/" in path else json.dumps(listed).encode()

    request = ImageRequest(f"roost.internal/app/web@{image.id}", servers=Servers("default", read))
    return asyncio.run(store.fetch(request, owner=owner)).root


@pytest.mark.needs_root("umoci")
def test_versions_share_their_lower_files_and_change_none_of_each_other(folder):
    store = ImageStore(folder, auth_files=[], keep_unused_s=0)
    first = fetch(store, {"page": "one"}, "first")
    asyncio.run(store.collect(at_once=True))
    second = fetch(store, {"usr/old": "new", "usr/.wh.gone": ""}, "second")

    assert (first / "usr/large").samefile(second / "usr/large")
    assert [(each / "usr/old").read_text() for each in (first, second)] == ["old", "new"]
    assert [(each / "usr/gone").exists() for each in (first, second)] == [True, False]
    assert not (second / "page").exists()
    assert (second / "etc/crontab").stat().st_nlink == 1

    store.release("first")
    store.release("second")
    asyncio.run(store.collect(at_once=True))
    assert not [*(folder / "images").iterdir(), *(folder / "blobs/sha256").iterdir()]
