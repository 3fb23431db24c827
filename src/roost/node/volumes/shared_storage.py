"""The paths at which a node sees the same files as other nodes do."""

import os
from collections.abc import Iterable
from pathlib import PurePath

import psutil

from roost.model.binds import is_shared
from roost.model.container.mounts import REMOTE_FILE_SYSTEMS

_SHARED_FILE_SYSTEMS = {
    *REMOTE_FILE_SYSTEMS,
    *("ceph", "glusterfs", "lustre", "beegfs", "gpfs", "gfs2", "ocfs2", "afs"),
    *("ceph-fuse", "juicefs", "mfs", "seaweedfs", "sshfs", "s3fs", "rclone"),
}


def shared_paths(declared: Iterable[str], allowed: Iterable[str]) -> dict[str, bool]:
    """Whether each path is on shared storage. For what lies below, the longest one decides.

    `declared` are the operator's. `allowed` are the host paths, of which any may be a link.
    """
    mounts = {
        each.mountpoint: each.fstype.removeprefix("fuse.") in _SHARED_FILE_SYSTEMS
        for each in psutil.disk_partitions(all=True)
    }
    links = {each: os.path.realpath(each) for each in allowed}
    found = mounts | {link: is_shared(mounts, real) for link, real in links.items() if link != real}
    found |= {os.path.abspath(each): True for each in declared}  # noqa: PTH100 (It must follow no link.)
    shared = [path for path in found if found[path]]
    return {p: v for p, v in sorted(found.items()) if any(map(PurePath(p).is_relative_to, shared))}
