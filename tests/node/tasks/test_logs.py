import os

import pytest

from roost.model.messages import ReadLog
from roost.node.tasks.logs import LogReader


def reader(folder, origin="start", offset=0, follow=False):
    where = {"origin": origin, "offset": offset, "follow": follow}
    return LogReader(folder, ReadLog(allocation_id="a", task="t", stream="stdout", **where))


def drain(log):
    return b"".join(chunk.data for chunk in iter(log.read, None))


@pytest.mark.parametrize(
    ("origin", "offset", "expected"),
    [
        ("start", 0, b"abcdef"),
        ("start", 3, b"def"),
        ("start", 4, b"ef"),
        ("start", 99, b""),
        ("end", 0, b""),
        ("end", 4, b"cdef"),
        ("end", 99, b"abcdef"),
    ],
)
def test_an_offset_counts_across_files(tmp_path, origin, offset, expected):
    for name, data in {"t.stdout.9": "abc", "t.stdout.10": "def", "t.stderr.9": "no"}.items():
        (tmp_path / name).write_text(data)
    assert drain(reader(tmp_path, origin, offset)) == expected


def test_a_follower_skips_files_that_were_rotated_away(tmp_path):
    log = reader(tmp_path, follow=True)
    (tmp_path / "t.stdout.0").write_text("a")
    assert drain(log) == b"a"
    (tmp_path / "t.stdout.0").unlink()
    (tmp_path / "t.stdout.2").write_text("c")
    assert drain(log) == b"c"


@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda _, path: os.mkfifo(path)])
def test_only_plain_files_are_read(tmp_path, plant):
    (tmp_path / "private").write_text("secret")
    plant(tmp_path / "private", tmp_path / "t.stdout.0")
    assert drain(reader(tmp_path)) == b""


def test_a_link_in_place_of_the_folder_is_not_followed(tmp_path):
    (tmp_path / "t.stdout.0").write_text("another task's")
    (tmp_path / "logs").symlink_to(tmp_path)
    assert drain(reader(tmp_path / "logs")) == b""
