import subprocess

import pytest

from roost.node.tasks.folders import AllocationFolders


def test_deleting_an_allocation_takes_read_only_folders_and_follows_no_link(tmp_path):
    folders = AllocationFolders(tmp_path)
    task = folders.of_task("a", "main")
    task.make(None)
    (tmp_path / "outside").mkdir(0o500)
    (task.local / "cache").mkdir()
    (task.local / "cache" / "link").symlink_to(tmp_path / "outside")
    (task.local / "cache").chmod(0o500)
    folders.discard("a")
    folders.empty_trash()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["alloc", "outside", "trash"]
    assert (tmp_path / "outside").stat().st_mode & 0o777 == 0o500


@pytest.mark.needs_root()
def test_a_folder_stays_while_something_is_mounted_in_it(tmp_path):
    folders, outside = AllocationFolders(tmp_path), tmp_path / "outside"
    (outside / "kept").mkdir(parents=True)
    for id in "ab":
        folders.of_task(id, "main").make(None)
    subprocess.run(["mount", "--bind", outside, folders.of_task("a", "main").local], check=True)
    for id in "ab":
        folders.discard(id)
    try:
        with pytest.raises(OSError, match="something is mounted in it"):
            folders.empty_trash()
    finally:
        subprocess.run(["umount", *tmp_path.glob("trash/*/main/local")], check=True)
    assert ((outside / "kept").exists(), len(list(tmp_path.glob("trash/*")))) == (True, 1)


def test_a_sticky_disk_comes_from_the_first_predecessor_that_has_each_part(tmp_path):
    folders = AllocationFolders(tmp_path)
    heir, gone, halfway, old = (folders.of_task(id, "main") for id in "abcd")
    old.make(None)
    (old.local / "note").write_text("local")
    (old.shared / "data/note").write_text("data")
    halfway.shared.mkdir(parents=True)
    (old.shared / "data").rename(halfway.shared / "data")  # As a crash would leave it.
    for _ in range(2):
        heir.make(None, [gone, halfway, old])
        notes = (heir.local / "note", heir.shared / "data/note")
        assert [note.read_text() for note in notes] == ["local", "data"]


def test_a_link_that_a_predecessor_planted_is_not_inherited(tmp_path):
    folders, outside = AllocationFolders(tmp_path), tmp_path / "outside"
    (outside / "local").mkdir(parents=True)
    heir, old = (folders.of_task(id, "main") for id in "ab")
    old.shared.mkdir(parents=True)
    (old.shared / "data").symlink_to(outside)
    old.task.symlink_to(outside)
    heir.make(None, [old])
    assert ((outside / "local").is_dir(), (heir.shared / "data").is_symlink()) == (True, False)
