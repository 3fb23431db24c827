import os
import stat
import subprocess
import sys

import pytest

from roost.host.errors import StartupError
from roost.model.messages import VolumeOrder, VolumeReport
from roost.model.node import ConfiguredVolume
from roost.model.volume import VolumeLease, VolumeSpec
from roost.node.volumes.folders import VolumeFolders, configured_volumes, give_to_first_user
from tests.node.samples import lines, shell_job, until


def order(verb, id="v", **spec):
    return VolumeOrder(id, verb, VolumeSpec(name="data", **spec))


def test_creating_again_keeps_the_data_and_deleting_follows_no_link(tmp_path):
    folders, path = VolumeFolders(tmp_path), tmp_path / "volumes/v"
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").touch()
    create = order("create", mode=0o2577, uid=os.getuid(), gid=os.getgid())
    assert folders.apply(create) == VolumeReport("v", "created", str(path))
    assert stat.S_IMODE(path.stat().st_mode) == 0o2577
    path.chmod(0o700)
    (path / "link").symlink_to(tmp_path / "outside")
    path.chmod(0o500)
    assert folders.apply(create).outcome == "created"
    assert (path / "link/file").exists()
    assert [folders.apply(order("delete")).outcome for _ in range(2)] == ["deleted"] * 2
    assert (path.exists(), (tmp_path / "outside/file").exists()) == (False, True)


def test_only_an_empty_folder_is_discarded(tmp_path):
    folders, path = VolumeFolders(tmp_path), tmp_path / "volumes/v"
    folders.apply(order("create"))
    (path / "file").touch()
    assert folders.apply(order("discard")) == VolumeReport("v", "kept", str(path))
    (path / "file").unlink()
    assert [folders.apply(order("discard")).outcome for _ in range(2)] == ["deleted"] * 2
    assert not path.exists()


@pytest.mark.needs_root
def test_only_an_empty_provisioned_folder_goes_to_its_first_writer(tmp_path):
    leases = [
        VolumeLease("new", "", str(tmp_path / "new"), "write", provisioned=True),
        VolumeLease("used", "", str(tmp_path / "used"), "write", provisioned=True),
        VolumeLease("read", "", str(tmp_path / "read"), "read", provisioned=True),
        VolumeLease("plain", "", str(tmp_path / "plain"), "write"),
    ]
    for lease in leases:
        (tmp_path / lease.request).mkdir()
    (tmp_path / "used/file").touch()
    give_to_first_user(leases, (70, 70))
    give_to_first_user(leases, (80, 80))
    assert [(tmp_path / each.request).stat().st_uid for each in leases] == [70, 0, 0, 0]


@pytest.mark.parametrize("verb", ["create", "delete", "discard"])
@pytest.mark.parametrize("id", ["", ".", "..", "../up", "a\0"])
def test_an_id_cannot_leave_the_folder(tmp_path, verb, id):
    (tmp_path / "up").mkdir()
    assert VolumeFolders(tmp_path).apply(order(verb, id)).outcome == "failed"
    assert [each.name for each in tmp_path.iterdir()] == ["up"]


def test_an_owner_that_cannot_be_set_leaves_no_folder(tmp_path):
    assert VolumeFolders(tmp_path).apply(order("create", uid=2**40)).outcome == "failed"
    assert not list((tmp_path / "volumes").iterdir())


def test_a_volume_with_a_mount_inside_is_not_deleted(tmp_path):
    for name in ("volumes/v/a b", "outside/kept"):
        (tmp_path / name).mkdir(parents=True)
    code = (
        "from pathlib import Path; from roost.node.volumes import folders as v; "
        "order = v.VolumeOrder('v', 'delete', v.VolumeSpec(name='data')); "
        "print(v.VolumeFolders(Path.cwd()).apply(order).error)"
    )
    script = 'mount --bind outside "volumes/v/a b" && exec "$0" -c "$1"'
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, sys.executable, code]
    assert "something is mounted in it" in subprocess.check_output(argv, cwd=tmp_path, text=True)
    assert (tmp_path / "outside/kept").exists()


@pytest.mark.parametrize("path", ["", "/dev/null", "/no/such/folder"])
def test_a_configured_volume_must_be_a_folder(path):
    with pytest.raises(StartupError, match='host volume "data" needs a folder'):
        configured_volumes({"data": ConfiguredVolume(path)})


def test_a_task_finds_its_volume_and_fails_clearly_once_that_is_gone(agent, server):
    agent.start()
    server.order(order("create"))
    path = agent.data_dir / "volumes/v"
    assert until(lambda: server.volumes.get("v")).path == str(path)
    job = shell_job("echo here > $ROOST_VOLUME_my_data/note", type="batch")
    leases = (VolumeLease("my-data", "v", str(path), "write"),)
    server.assign(job, volumes=leases)
    server.sees("complete")
    assert lines(path / "note") == ["here"]
    server.order(order("delete"))
    until(lambda: server.volumes["v"].outcome == "deleted")
    server.assign(job, "b", volumes=leases)
    event = server.sees("failed", "b").events[-2]
    assert (event.type, str(path) in event.message, path.exists()) == ("Setup Failure", True, False)


def test_a_successor_finds_the_sticky_disk_of_its_predecessor(agent, server):
    job = shell_job("echo $NOMAD_ALLOC_ID | tee -a local/note >> ../alloc/data/note", type="batch")
    agent.start()
    server.assign(job)
    server.sees("complete")
    server.assign(job, "b", inherits=("elsewhere", "a"))
    server.sees("complete", "b")
    for folder in ("main/local", "alloc/data"):
        assert lines(agent.data_dir / "alloc/b" / folder / "note") == ["a", "b"]
