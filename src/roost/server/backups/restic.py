"""A repository, through the restic program. Each method raises RepositoryError.

A backup is a restic snapshot for each volume, and then one more whose tags describe the whole. So
one that was cut off never counts, and the repository alone tells a new cluster what it holds.
"""

import asyncio
import base64
import re
import textwrap
import time
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from roost.host.child_environment import PROXIES, child_environment
from roost.host.children import child_process
from roost.host.programs import program
from roost.model.backup import Listed, Secrets
from roost.model.commands import Refused

SNAPSHOT_FILE = "cluster.snap"
_OURS, _ABOUT = "roost", "about="
_TAG_CHARACTERS = 50_000  # One argument may have 128 KiB.
_CHUNK_BYTES = 2**18
_OPEN_S, _LIST_S = 30, 600
_ABANDONED_S = 2 * 24 * 3600  # Until then, another cluster may yet finish the backup.
_ABSENT = re.compile("Is there a repository|repository does not exist")
_DAMAGED = re.compile(
    "verification failed|invalid data|wrong data|is damaged|not found in (repository|index)"
    "|no matching ID|does not exist|no such file|file is too short|unexpected EOF"
)


class RepositoryError(Refused):
    pass


class _Absent(RepositoryError):
    pass


class _Snapshot(msgspec.Struct):
    id: str
    time: str
    tags: list[str] | None = None


class _Summary(msgspec.Struct):
    snapshot_id: str


def archive_file(volume_name: str) -> str:
    return f"{volume_name}.tar"


class Restic:
    def __init__(self, location: str, secrets: Secrets, data_dir: Path) -> None:
        self._location = location
        own = {
            "RESTIC_REPOSITORY": location,
            "RESTIC_PASSWORD": secrets.passphrase,
            "RESTIC_CACHE_DIR": str(data_dir / "restic-cache"),
            "AWS_ACCESS_KEY_ID": secrets.access_key,
            "AWS_SECRET_ACCESS_KEY": secrets.secret_key,
            "AWS_DEFAULT_REGION": secrets.region,
        }
        self._env = child_environment(*PROXIES) | {k: v for k, v in own.items() if v}

    async def open(self) -> bool:
        """Makes it, if there is none. Returns whether it did."""
        try:
            await self._run("cat", "config", "--no-lock", limit_s=_OPEN_S)
        except _Absent:
            await self._run("init", limit_s=_OPEN_S)
            return True
        return False

    async def backups(self) -> tuple[Listed, ...]:
        return tuple(_backups_among(await self._snapshots()))

    async def store(self, file: str, chunks: AsyncIterator[bytes], tags: Sequence[str]) -> str:
        """Returns the snapshot's id. If `chunks` raises, there is none."""
        words = ["backup", "--json", "--quiet", "--force", "--host", _OURS, "--stdin"]
        words += [f"--stdin-filename={file}", *(f"--tag={each}" for each in (_OURS, *tags))]
        async with self._started(words, asyncio.subprocess.PIPE) as process:
            said = asyncio.gather(_read(process.stdout), _read(process.stderr))
            if process.stdin:
                await _feed(process.stdin, chunks)
            output, errors = await said
            self._check(await process.wait(), errors)
        return msgspec.json.decode(output.splitlines()[-1], type=_Summary).snapshot_id

    async def finish(self, backup: Listed, content: AsyncIterator[bytes]) -> str:
        about = base64.b64encode(zlib.compress(msgspec.json.encode(backup))).decode()
        pieces = textwrap.wrap(about, _TAG_CHARACTERS)
        tags = [f"{_ABOUT}{number:04}{piece}" for number, piece in enumerate(pieces)]
        file = SNAPSHOT_FILE if backup.scope.kind == "cluster" else "backup.json"
        return await self.store(file, content, [f"backup={backup.id}", *tags])

    async def read(self, snapshot_id: str, file: str) -> AsyncGenerator[bytes, None]:
        """Every piece is checked against its hash. Only an end without error says that all came."""
        async with self._started(["dump", "--no-lock", snapshot_id, f"/{file}"]) as process:
            errors = asyncio.ensure_future(_read(process.stderr))
            while process.stdout and (chunk := await process.stdout.read(_CHUNK_BYTES)):
                yield chunk
            self._check(await process.wait(), await errors)

    async def prune(self, backup_ids: Collection[str]) -> None:
        """Also what backups that were cut off have left."""
        snapshots = await self._snapshots()
        kept = [each for each in _backups_among(snapshots) if each.id not in backup_ids]
        used = {archive.snapshot_id[:8] for each in kept for archive in each.outcome.archives}
        used.update(each.outcome.snapshot_id[:8] for each in kept)
        doomed = [
            each.id
            for each in snapshots
            if each.id[:8] not in used
            and (_tag(each, "backup=") in backup_ids or _is_abandoned(each, snapshots))
        ]
        await self._run("unlock")  # Only those whose holder is gone.
        await self._run(*(["forget", "--prune", *doomed] if doomed else ["prune"]))

    async def _snapshots(self) -> list[_Snapshot]:
        output = await self._run(
            "snapshots", "--json", "--no-lock", "--tag", _OURS, limit_s=_LIST_S
        )
        return msgspec.json.decode(output, type=list[_Snapshot] | None) or []

    async def _run(self, *words: str, limit_s: float | None = None) -> bytes:
        try:
            async with self._started(words) as process, asyncio.timeout(limit_s):
                output, errors = await process.communicate()
        except TimeoutError:
            raise RepositoryError(f"{self._location} did not answer in {limit_s} s") from None
        self._check(await process.wait(), errors)
        return output

    @asynccontextmanager
    async def _started(
        self, words: Sequence[str], stdin: int = asyncio.subprocess.DEVNULL
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        if (path := program("restic")) is None:
            raise RepositoryError("the server lacks restic; install it on each server")
        pipe = asyncio.subprocess.PIPE
        how = {"stdin": stdin, "stdout": pipe, "stderr": pipe, "limit": _CHUNK_BYTES}
        async with child_process("nice", path, *words, env=self._env, **how) as process:
            yield process

    def _check(self, status: int, errors: bytes) -> None:
        if not status:
            return
        said = errors.decode(errors="replace")
        lines = [each for each in said.splitlines() if each.strip()] or [f"status {status}"]
        last = next((each for each in reversed(lines) if "Fatal" in each), lines[-1])
        if found := re.search(r'"message":"(.*?)(\\n|")', last):
            last = found[1]
        cause, where = last.removeprefix("Fatal: ")[:300], f"the repository {self._location}"
        if "wrong password" in said:
            raise RepositoryError(f"the passphrase is wrong for {where}")
        if _ABSENT.search(said):
            raise _Absent(f"{where} cannot be opened: {cause}")
        if _DAMAGED.search(said) and "create repository" not in said:
            raise RepositoryError(f"{where} is damaged ({cause}); `restic check` says how badly")
        raise RepositoryError(f"restic failed on {where}: {cause}")


async def _feed(pipe: asyncio.StreamWriter, chunks: AsyncIterator[bytes]) -> None:
    async for chunk in chunks:
        try:
            pipe.write(chunk)
            await pipe.drain()
        except (ConnectionError, RuntimeError):
            return  # It has ended, and will say why.
    pipe.close()


async def _read(stream: asyncio.StreamReader | None) -> bytes:
    return await stream.read() if stream else b""


def _tag(snapshot: _Snapshot, prefix: str) -> str:
    """Its pieces are numbered, since tags have no order."""
    own = sorted(
        each.removeprefix(prefix) for each in snapshot.tags or () if each.startswith(prefix)
    )
    return "".join(each[4:] for each in own) if prefix == _ABOUT else "".join(own)


def _backups_among(snapshots: list[_Snapshot]) -> list[Listed]:
    """One that a newer release wrote, and that cannot be read, is left alone."""
    found, ids = [], {each.id[:8] for each in snapshots}
    for each in (each for each in snapshots if _tag(each, _ABOUT)):
        with suppress(ValueError, zlib.error):
            about = zlib.decompress(base64.b64decode(_tag(each, _ABOUT)))
            backup = msgspec.json.decode(about, type=Listed)
            lost = {"snapshot_id": "", "error": "its data is missing from the repository"}
            archives = tuple(
                replace(part, **lost)
                if part.snapshot_id and part.snapshot_id[:8] not in ids
                else part
                for part in backup.outcome.archives
            )
            outcome = replace(backup.outcome, snapshot_id=each.id, archives=archives)
            found.append(replace(backup, outcome=outcome))
    return found


def _is_abandoned(snapshot: _Snapshot, snapshots: list[_Snapshot]) -> bool:
    if time.time() - datetime.fromisoformat(snapshot.time).timestamp() < _ABANDONED_S:
        return False
    own = (each for each in snapshots if _tag(each, "backup=") == _tag(snapshot, "backup="))
    return not any(_tag(each, _ABOUT) for each in own)
