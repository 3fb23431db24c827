import asyncio
import os
import threading
from contextlib import suppress

import pytest

from roost.model.messages import Failure, ListFolder, LogChunk, ReadFile, StatFile
from roost.node.tasks.files import OffLimits, answer_about_files, open_file


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "a"
    for folder in ("alloc/secrets", "web/local", "web/secrets", "web/private"):
        (root / folder).mkdir(parents=True)
    for file in ("web/secrets/key", "web/private/key", "../key"):
        (root / file).write_text("hush")
    (root / "web/local/digits").write_text("0123456789")
    return root


def answers(root, question):
    async def collect():
        return [each async for each in answer_about_files(root, question)]

    return asyncio.run(collect())


def read(root, path, **options):
    found = answers(root, ReadFile("a", path, **options))
    return b"".join(each.data for each in found if isinstance(each, LogChunk))


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, b"0123456789"),
        ({"offset": 2, "limit": 3}, b"234"),
        ({"offset": 2, "origin": "end"}, b"89"),
        ({"offset": 99}, b""),
    ],
)
def test_a_part_of_a_file_can_be_read(root, options, wanted):
    assert read(root, "/web//local/./digits", **options) == wanted


@pytest.mark.parametrize("target", ["../../web/local/digits", "{root}/web/local/digits"])
def test_a_link_that_stays_inside_is_followed(root, target):
    (root / "alloc/secrets/link").symlink_to(target.format(root=root))
    assert read(root, "alloc/secrets/link") == b"0123456789"


@pytest.mark.parametrize("kind", [ReadFile, StatFile, ListFolder])
@pytest.mark.parametrize(
    "path",
    [
        *("web/secrets", "web/secrets/key", "web/private/key", "web/local/../secrets/key"),
        *("alloc/../web/./secrets//key", "../key", "../a/web/secrets/key", "web/\0"),
        *("alloc/task/secrets/key", "alloc/secret", "alloc/absolute", "alloc/out", "alloc/hard"),
        *("alloc/up/key", "alloc/loop"),
    ],
)
def test_secrets_and_the_outside_are_refused_by_any_spelling(root, kind, path):
    links = {"task": "../web", "secret": "../web/secrets/key", "up": "../..", "loop": "loop"}
    links |= {"absolute": root / "web/secrets/key", "out": root.parent / "key"}
    for name, target in links.items():
        (root / "alloc" / name).symlink_to(target)
    (root / "alloc/hard").hardlink_to(root / "web/secrets/key")
    (failure,) = answers(root, kind("a", path))
    assert failure.status == 400


def test_a_fifo_is_listed_but_never_opened(root):
    os.mkfifo(root / "web/local/pipe")
    assert [each.name for each in answers(root, ListFolder("a", "web/local"))[1:-1]] == [
        "digits",
        "pipe",
    ]
    assert answers(root, StatFile("a", "web/local/pipe"))[1].name == "pipe"
    assert answers(root, ReadFile("a", "web/local/pipe")) == [
        Failure(400, 'cannot read "web/local/pipe": it is no plain file')
    ]


def test_a_task_that_swaps_a_folder_for_a_link_gains_nothing(root):
    swapped, real, link = (root / "alloc" / name for name in ("swapped", "real", "link"))
    real.mkdir()
    (real / "key").write_text("open")
    link.symlink_to("../web/secrets")
    done, seen = threading.Event(), set()

    def swap():
        while not done.is_set():
            for each in (real, link):
                each.rename(swapped)
                swapped.rename(each)

    swapper = threading.Thread(target=swap)
    swapper.start()
    for _ in range(1000):
        with suppress(OSError, OffLimits), open_file(root, "alloc/swapped/key") as file:
            seen.add(file.read())
    done.set()
    swapper.join()
    assert seen <= {b"open"}


def test_following_tells_of_truncation_and_ends_at_deletion(root):
    file = root / "web/local/digits"
    steps = iter([lambda: file.write_text("new"), lambda: None, file.unlink, lambda: None])

    async def follow():
        seen = []
        async for each in answer_about_files(root, ReadFile("a", "web/local/digits", follow=True)):
            if isinstance(each, LogChunk):
                seen.append(each.event or each.data)
                next(steps)()
        return seen

    assert asyncio.run(follow()) == [b"0123456789", "file truncated", b"new", "file deleted"]
