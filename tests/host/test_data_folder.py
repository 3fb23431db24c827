import os
import re
import stat
import subprocess

import pytest

from roost.host.data_folder import locked_data_folder, write_secret
from roost.host.errors import StartupError


def test_a_new_folder_is_private(tmp_path):
    with locked_data_folder(tmp_path / "a" / "b"):
        assert stat.S_IMODE((tmp_path / "a" / "b").stat().st_mode) == 0o700


def test_a_second_holder_is_told_who_the_first_is(tmp_path):
    refused = pytest.raises(StartupError, match=f"locked, in use by process {os.getpid()}")
    with locked_data_folder(tmp_path), refused, locked_data_folder(tmp_path):
        pass


def test_a_child_does_not_keep_the_lock(tmp_path):
    with locked_data_folder(tmp_path):
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, close_fds=False)
    with child, locked_data_folder(tmp_path):
        assert child.poll() is None


@pytest.mark.parametrize("name", ["file", "file/inside"])
def test_a_file_is_not_a_folder(tmp_path, name):
    (tmp_path / "file").touch()
    refused = pytest.raises(StartupError, match=re.escape(f"{tmp_path / name} is not a folder"))
    with refused, locked_data_folder(tmp_path / name):
        pass


def test_a_secret_is_private_whatever_files_were_there_before(tmp_path):
    for name in ("token", "token.new"):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(0o644)
    write_secret(tmp_path / "token", "hush")
    (kept,) = tmp_path.iterdir()
    assert (kept.read_text(), stat.S_IMODE(kept.stat().st_mode)) == ("hush\n", 0o600)


def test_a_secret_and_then_its_name_reach_the_disk(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(os.fstat(fd).st_ino))
    write_secret(tmp_path / "token", "hush")
    assert synced == [(tmp_path / "token").stat().st_ino, tmp_path.stat().st_ino]
