"""A task's mounts of its project's files: fetched before its first start, and laid out at it.

    containers/ALLOCATION/TASK/project/DIGEST   one mount's download, and then its read-only copy

A download is used up by the first start. So a restart needs no server, and never takes a shared
folder back to an older version. The files belong to the container's user, who is known only then.
"""

import asyncio
import io
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from pathlib import Path

from msgspec import msgpack

from roost.model.container.mounts import Mount
from roost.model.content import Entry, Manifest, digest_of, read_manifest
from roost.model.problem import quoted
from roost.model.volume import VolumeLease
from roost.node.drivers.driver import CannotStart
from roost.node.link.contact import Contact
from roost.node.link.errors import LinkError
from roost.node.project_data import Owner, ProjectData, Tree
from roost.node.tasks.folders import TaskFolders, make_folder, opened_folder, remove_tree
from roost.runner.events import StartRun

_RETRY_S = 2
_EMPTY = Manifest(b"", (Entry(b"", "folder", 0o755),), ())


class ProjectMount:
    def __init__(self, mount: Mount, folders: TaskFolders, leases: Sequence[VolumeLease]) -> None:
        self._mount, self._folders = mount, folders
        self._data = ProjectData.leased(leases, mount.source) if mount.is_kept else None
        name = digest_of(msgpack.encode([mount.source, mount.content, mount.is_kept]))
        self._home = folders.private / "project" / name[:24]
        self._manifest, self._bytes = self._home / "manifest", self._home / "bytes"

    async def fetch(self, read: Callable[[str], Awaitable[bytes]]) -> None:
        mount = self._mount
        if not mount.content or self._manifest.exists():
            return
        if self._data and not await asyncio.to_thread(self._data.lacks, mount.content):
            return
        listing = await read(mount.content)
        for folder in (self._folders.make_private(), self._home.parent, self._home):
            make_folder(folder, 0o700)
        with self._bytes.open("wb") as file:
            for chunk in (await asyncio.to_thread(read_manifest, listing)).chunks:
                await asyncio.to_thread(file.write, await read(chunk))
        (draft := self._manifest.with_suffix(".new")).write_bytes(listing)
        draft.replace(self._manifest)

    def source(self, owner: Owner, targets: Sequence[str]) -> Path:
        """What to mount. `targets` are those of all the container's mounts. Raises CannotStart."""
        mount = self._mount
        path = self._data.path if self._data else self._home / "copy"
        if self._manifest.exists():
            self._lay_out(path, owner)
        elif not os.path.lexists(path):
            if mount.content or not self._data:
                raise CannotStart("Setup Failure", f"The files for {quoted(mount.target)} are gone")
            self._data.follow("", _EMPTY, io.BytesIO(), owner)
        if not self._data:
            return path
        below = (Path(each) for each in targets if each.startswith(f"{mount.target}/"))
        points = (each.relative_to(mount.target) for each in below)
        return self._data.lend(mount.subpath, points, owner)

    def _lay_out(self, path: Path, owner: Owner) -> None:
        manifest = read_manifest(self._manifest.read_bytes())
        with self._bytes.open("rb") as data, opened_folder(self._home) as home:
            if self._data:
                self._data.follow(self._mount.content, manifest, data, owner)
            else:
                if path.is_dir():  # An earlier try was cut short.
                    remove_tree(path)
                Tree(home, path.name, self._home).lay_out(manifest, data, owner, time.time_ns())
        self._manifest.unlink()
        self._bytes.unlink()


async def download(
    contact: Contact, start: StartRun, note: Callable[[str], None], digest: str
) -> bytes:
    """Waits for as long as no server can answer. Raises CannotStart."""
    query = {"namespace": start.job.namespace, "allocation": start.assignment.id}
    told = ""
    while True:
        try:
            reply = await contact.read(f"/v1/content/{digest}", query)
        except LinkError:
            cause = "the server cannot be reached"
        else:
            if reply.status == HTTPStatus.OK and digest_of(reply.body) == digest:
                return reply.body
            if reply.status == HTTPStatus.NOT_FOUND and reply.body.startswith(b"content "):
                reason = "The cluster does not have the project's files; deploy the stack again"
                raise CannotStart("Setup Failure", reason)
            cause = f"the server answered HTTP {reply.status}"
        if cause != told:
            note(f"Waiting for the project's files: {(told := cause)}")
        await asyncio.sleep(_RETRY_S)
