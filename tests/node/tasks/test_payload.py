import os

import pytest

from roost.node.drivers.driver import CannotStart
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.payload import write_payload


@pytest.fixture
def folders(tmp_path):
    folders = AllocationFolders(tmp_path).of_task("a", "main")
    folders.make(None)
    return folders


@pytest.mark.parametrize("file", ["..", "../../other/x", "a/../../../x"])
def test_a_path_out_of_the_tasks_folder_is_refused(folders, file):
    with pytest.raises(CannotStart, match="not inside"):
        write_payload("aGk=", file, folders, None)


def test_no_link_is_followed(folders, tmp_path):
    (folders.local / "file").symlink_to(tmp_path / "outside")
    (folders.local / "folder").symlink_to(tmp_path)
    write_payload("aGk=", "file", folders, None)
    with pytest.raises(NotADirectoryError):
        write_payload("aGk=", "folder/outside", folders, None)
    assert (folders.local / "file").read_text() == "hi"
    assert not (tmp_path / "outside").exists()


def test_any_user_of_the_task_can_read_it_whatever_the_umask(folders):
    umask = os.umask(0o077)
    try:
        write_payload("aGk=", "in/put", folders, None)
    finally:
        os.umask(umask)
    modes = [(folders.local / path).stat().st_mode & 0o777 for path in ("in", "in/put")]
    assert modes == [0o755, 0o644]
