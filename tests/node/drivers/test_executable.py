import os
import stat

import pytest

from roost.node.tasks.executable import make_executable
from roost.node.tasks.folders import TaskFolders

SCRIPT = "#!/bin/sh\necho ran\n"


def written(path, mode=0o644):
    path.parent.mkdir(exist_ok=True)
    path.write_text(SCRIPT)
    path.chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def folders(tmp_path):
    folders = TaskFolders(tmp_path / "id" / "alloc", tmp_path / "id" / "task")
    folders.make(None)
    return folders


@pytest.mark.parametrize("driver", ["raw_exec", "exec"])
@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("local/tool", "tool"),
        ("local/tool", "local/tool"),
        ("local/tool", "/local/tool"),
        ("../alloc/tool", "${NOMAD_ALLOC_DIR}/tool"),
        ("app/tool", "app/tool"),
        ("tool", "tool"),
    ],
)
def test_a_command_that_arrived_as_a_plain_file_runs(tasks, driver, file, command):
    tasks.prepare(driver=driver)  # For its folders.
    written(tasks.folders.task / file)
    assert tasks.output(driver=driver, config={"command": command}) == ["ran"]


def test_a_private_file_stays_private_if_it_is_the_tasks(folders):
    own, other = (written(folders.local / name, 0o600) for name in ("own", "other"))
    make_executable(own, folders, None)
    make_executable(other, folders, os.geteuid() + 1)
    assert (mode_of(own), mode_of(other)) == (0o700, 0o755)


def test_no_file_of_the_nodes_is_changed(folders, tmp_path):
    outside = written(tmp_path / "outside" / "tool")
    (folders.local / "link").symlink_to(outside)
    (folders.local / "folder").symlink_to(outside.parent)
    for name in (outside, "link", "folder/tool", "../../../outside/tool"):
        make_executable(folders.local / name, folders, None)
    (folders.local / "hard").hardlink_to(outside)
    make_executable(folders.local / "hard", folders, None)
    assert mode_of(outside) == 0o644
