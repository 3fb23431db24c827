"""What a node finds of volumes, shared storage and binds on its own disks."""

import uuid
from types import SimpleNamespace

import psutil

from roost.model.allowances import Allowances
from roost.model.binds import is_shared
from roost.model.volume import NodeData
from roost.node.volumes.folders import VolumeFolders
from roost.node.volumes.found_data import paths_with_data
from roost.node.volumes.shared_storage import shared_paths


def test_a_node_recalls_the_servers_records_and_names_its_folders_even_without_them(tmp_path):
    folder = tmp_path / "volumes" / str(uuid.uuid4())
    folder.mkdir(parents=True)
    (tmp_path / "volumes/lost+found").mkdir()
    VolumeFolders(tmp_path).remember(NodeData(epoch=7))
    folders = {folder.name: str(folder)}
    assert VolumeFolders(tmp_path).recall() == NodeData(epoch=7, folders=folders)

    (tmp_path / "volumes.json").write_bytes(b"\xff{")
    assert VolumeFolders(tmp_path).recall() == NodeData(folders=folders)


def test_the_deepest_mount_or_the_operator_says_whether_a_path_is_shared(tmp_path, monkeypatch):
    kinds = {"/": "ext4", "/nas": "nfs4", "/nas/scratch": "tmpfs", "/fs": "fuse.glusterfs"}
    mounts = [SimpleNamespace(mountpoint=path, fstype=kind) for path, kind in kinds.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda **_: mounts)
    (link := tmp_path / "link").symlink_to("/nas/pg")
    found = shared_paths(["/san"], [str(link), "/srv"])
    shared, local = ("/nas/pg", "/fs", "/san/a", f"{link}/a"), ("/nas/scratch/a", "/nasty", "/srv")
    assert [path for path in (*shared, *local) if is_shared(found, path)] == list(shared)


def test_only_an_allowed_path_with_something_in_it_holds_data(tmp_path):
    for folder in ("srv/full/base", "srv/empty", "srv/new-disk/lost+found", "private/keys"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "srv/app.db").write_text("rows")
    (tmp_path / "srv/link").symlink_to(tmp_path / "private")
    names = ("full", "app.db", "empty", "new-disk", "missing", "link", "../private")
    paths = [f"{tmp_path}/srv/{name}" for name in names]
    allowances = Allowances(host_paths=(f"{tmp_path}/srv",))
    assert paths_with_data(paths, allowances, tmp_path) == tuple(paths[:2])
