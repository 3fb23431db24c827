import os

import pytest

from roost.formats.templates import TemplateError
from roost.node.tasks.folders import TaskFolders
from roost.node.templates.files import TaskFiles


@pytest.fixture
def files(tmp_path):
    folders = TaskFolders(tmp_path / "alloc", tmp_path / "main")
    folders.make(None)
    return TaskFiles(folders, None, confined=True)


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "other/secrets/key"
    path.parent.mkdir(parents=True)
    path.write_text("secret")
    return path


def write(files, path, mode=0o644):
    files.write(path, b"new", mode, None, None)


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("local/a/b", "main/local/a/b"),
        ("/secrets/a", "main/secrets/a"),
        ("/alloc/data/a", "alloc/data/a"),
        ("../alloc/a", "alloc/a"),
        ("HOST/alloc/a", "alloc/a"),
    ],
)
def test_a_path_leads_to_the_tasks_folder_or_the_shared_one(files, tmp_path, path, place):
    write(files, path.replace("HOST", str(tmp_path)))
    assert (tmp_path / place).read_text() == "new"


@pytest.mark.parametrize(
    "path", ["../other/secrets/key", "HOST/other/secrets/key", "local/link/key"]
)
def test_another_tasks_secret_is_out_of_reach(files, secret, tmp_path, path):
    (files.folders.local / "link").symlink_to(secret.parent)
    path = path.replace("HOST", str(tmp_path))
    with pytest.raises(TemplateError, match="cannot read"):
        files.read(path)
    with pytest.raises(TemplateError, match="cannot write"):
        write(files, path)
    assert secret.read_text() == "secret"


@pytest.mark.parametrize("plant", [os.symlink, os.link])
def test_a_planted_link_is_not_read_and_is_replaced(files, secret, plant):
    plant(secret, files.folders.local / "a")
    with pytest.raises(TemplateError, match="link"):
        TaskFiles(files.folders, (os.getuid() + 1, 0), confined=True).read("local/a")
    write(files, "local/a")
    assert (secret.read_text(), files.read("local/a")) == ("secret", b"new")


def test_a_pipe_is_refused_without_waiting(files):
    os.mkfifo(files.folders.local / "pipe")
    with pytest.raises(TemplateError, match="not a regular file"):
        files.read("local/pipe")


def test_a_file_gets_its_permissions_but_never_set_user_id(files):
    write(files, "local/a", 0o4751)
    assert (files.folders.local / "a").stat().st_mode & 0o7777 == 0o751


def test_a_failed_write_leaves_no_draft(files):
    (files.folders.local / "a").mkdir()
    with pytest.raises(TemplateError, match="directory"):
        write(files, "local/a")
    assert [each.name for each in files.folders.local.iterdir()] == ["a"]


def test_a_file_goes_to_the_owner_asked_for_or_is_not_written(files):
    owned, path = TaskFiles(files.folders, (4001, 4002), confined=True), files.folders.local / "a"
    if os.geteuid() == 0:
        owned.write("local/a", b"", 0o600, 4003, None)
        assert (path.stat().st_uid, path.stat().st_gid) == (4003, 4002)
    else:
        with pytest.raises(TemplateError, match="uid and gid"):
            owned.write("local/a", b"", 0o600, 4003, None)
        assert not path.exists()
