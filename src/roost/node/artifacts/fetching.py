"""One artifact's way from its source to its destination."""

import asyncio
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from roost.model.job import Artifact
from roost.model.record import SECOND
from roost.node.artifacts import ArtifactError, git, web
from roost.node.artifacts.archives import archive_format, unpack
from roost.node.artifacts.budget import Budget, Limits
from roost.node.artifacts.destination import Destination, Owner, install, parse_destination
from roost.node.artifacts.source import (
    Checksum,
    Source,
    listed_checksum,
    parse_checksum,
    parse_source,
)
from roost.node.artifacts.tree import Entries, File, Folder, Tree, below
from roost.node.tasks.folders import TaskFolders, remove_tree

_USUAL_LIMITS = Limits()
_CHECKSUM_FILE_BYTES = 2**20


async def fetch(
    artifact: Artifact,
    folders: TaskFolders,
    owner: Owner,
    fill: Callable[[str], str],
    limits: Limits = _USUAL_LIMITS,
) -> None:
    """`folders` must exist, and `fill` interpolates `${...}`. Raises ArtifactError."""
    options = {name: fill(value) for name, value in artifact.options.items()}
    headers = {name: fill(value) for name, value in artifact.headers.items()}
    written_source, written_destination = fill(artifact.source), fill(artifact.destination)
    what = "an artifact"
    try:
        source = parse_source(written_source, options)
        what = f"the artifact {source.location}"
        destination = parse_destination(written_destination, folders)
        staging = Path(tempfile.mkdtemp(prefix=".artifact-", dir=folders.shared.parent))
        try:
            async with asyncio.timeout(limits.time_ns / SECOND):
                transfer = _Transfer(artifact, source, headers, staging, Budget(limits))
                await transfer.deliver(destination, owner if artifact.chown else None)
        finally:
            await asyncio.shield(asyncio.to_thread(_discard, staging))
    except ArtifactError as error:
        raise error.of(f"cannot fetch {what}") from None
    except TimeoutError:
        cause = f"it takes longer than the limit of {limits.time_ns / SECOND:g} s"
        raise ArtifactError(f"cannot fetch {what}: {cause}", transient=True) from None
    except OSError as error:
        raise ArtifactError(f"cannot store {what}: {error.strerror}", transient=True) from None


class _Transfer:
    def __init__(
        self,
        artifact: Artifact,
        source: Source,
        headers: Mapping[str, str],
        staging: Path,
        budget: Budget,
    ) -> None:
        self._mode, self._insecure = artifact.mode, artifact.insecure
        self._source, self._headers = source, headers
        self._staging, self._budget = staging, budget

    async def deliver(self, destination: Destination, owner: Owner) -> None:
        if self._source.kind == "http":
            entries = await self._download()
        elif self._headers:
            raise ArtifactError("headers are for HTTP(S) sources, and not for git")
        else:
            entries = await git.clone(self._source, self._insecure, self._staging, self._budget)
        await self._budget.on_thread(lambda: self._install(entries, destination, owner))

    async def _download(self) -> Entries:
        source, budget, path = self._source, self._budget, self._staging / "download"
        format = archive_format(source.file_name, source.options.get("archive", ""))
        if not format and (self._mode == "dir" or source.subdir):
            raise ArtifactError('it is no archive, so it can have neither mode "dir" nor a //path')
        name = source.options.get("filename") or source.file_name
        if not name and not format and self._mode != "file":
            raise ArtifactError('its URL ends in no name; set the option filename, or mode "file"')
        name = name or "download"
        checksum = await self._checksum()
        await web.download(source, self._headers, self._insecure, path, budget)
        if checksum:
            await budget.on_thread(lambda: checksum.verify(path, budget))
        if format:
            return await budget.on_thread(lambda: unpack(path, format, name, budget))
        tree = Tree(budget)
        tree.add(name, File(path))
        return tree.entries

    async def _checksum(self) -> Checksum | None:
        if not (text := self._source.options.get("checksum")):
            return None
        if not text.startswith("file:"):
            return parse_checksum(text)
        path = self._staging / "checksums"
        budget = Budget(replace(self._budget.limits, download_bytes=_CHECKSUM_FILE_BYTES))
        try:
            listing = parse_source(text.removeprefix("file:"), {})
            if listing.kind != "http":
                raise ArtifactError("it must be an HTTP(S) URL")
            # The job's headers are meant for the artifact's own server.
            beside = listing.location.split("/")[:3] == self._source.location.split("/")[:3]
            headers = self._headers if beside else {}
            await web.download(listing, headers, self._insecure, path, budget)
        except ArtifactError as error:
            raise error.of("its checksum file") from None
        return listed_checksum(path.read_text(errors="replace"), self._source.file_name)

    def _install(self, entries: Entries, destination: Destination, owner: Owner) -> None:
        entries = below(entries, self._source.subdir)
        if self._mode == "file":
            files = [each for each in entries.values() if not isinstance(each, Folder)]
            if len(files) != 1:
                raise ArtifactError(f'mode "file" needs one file, and it holds {len(files)}')
            if not destination.steps:
                raise ArtifactError('mode "file" needs a destination that names a file')
            entries = {(): files[0]}
        install(entries, destination, owner, self._staging, self._budget)


def _discard(staging: Path) -> None:
    with suppress(OSError, RecursionError):  # What is left goes with the allocation's folder.
        remove_tree(staging)
