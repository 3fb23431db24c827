from roost.node.folders import AllocationFolders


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
