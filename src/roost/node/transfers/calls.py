"""Answers the server's calls for data. Only a folder that the server is filling is ever written."""

import asyncio
import fcntl
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from roost.model.messages import (
    Accepted,
    DataQuestion,
    MeasureVolumes,
    Pack,
    ReceiveVolume,
    SendVolume,
    Unpack,
    VolumeSizes,
    Written,
)
from roost.node.link.contact import Socket
from roost.node.tasks.folders import AllocationFolders, make_folder, opened_folder, remove_tree
from roost.node.transfers import archives, rsync
from roost.node.transfers.streams import (
    CannotTransfer,
    Hopeless,
    in_thread,
    say,
    sync,
    until_hung_up,
)
from roost.node.volumes.disk_usage import size_of
from roost.node.volumes.folders import VolumeFolders, lock_file
from roost.runner.records import AllocationRecord
from roost.runner.volumes import held_volumes

_LOOK_S, _PATIENCE_S = 0.01, 60
_SIZE_KEPT_TIMES = 20  # A size is reused for so many times as long as it took to measure.


class DataCalls:
    def __init__(
        self,
        data_dir: Path,
        folders: AllocationFolders,
        allocations: Mapping[str, AllocationRecord],
        is_filling: Callable[[str], bool],
    ) -> None:
        self._data_dir, self._folders, self._allocations = data_dir, folders, allocations
        self._volumes, self._is_filling = VolumeFolders(data_dir), is_filling
        self._sizes: dict[str, asyncio.Task[tuple[int, float]]] = {}

    async def serve(self, question: DataQuestion, call: Socket) -> None:
        try:
            await self._answer(question, call)
        except CannotTransfer as error:
            await say(call, error.failure)
        except ConnectionError:
            return
        except OSError as error:
            await say(call, Hopeless(f"{error.strerror}: {error.filename}").failure)
        await until_hung_up(call)

    async def _answer(self, question: DataQuestion, call: Socket) -> None:
        match question:
            case MeasureVolumes():
                await say(call, Accepted())
                await say(call, VolumeSizes({id: await self._size(id) for id in question.ids}))
            case SendVolume():
                folder = self._folder(question.id)
                if question.is_last:  # The server may have given up on a task that still runs.
                    await _until(lambda: not self._is_used(question.id), "a task still uses it")
                await say(call, Accepted())
                await rsync.send(call, folder, question)
            case ReceiveVolume():
                async with self._filling(question.id, call) as (folder, lock):
                    await rsync.receive(call, folder, lock, question)
            case Pack(kind="volume"):
                with opened_folder(self._folder(question.id)) as top:
                    await say(call, Accepted())
                    await archives.pack(call, top, ["."])
            case Unpack(kind="volume"):
                async with self._filling(question.id, call) as (folder, lock):
                    await asyncio.to_thread(remove_tree, folder)  # What an earlier try has left.
                    make_folder(folder, 0o755)  # Unless the archive has a mode for it.
                    await archives.unpack(call, folder, lock)
            case Pack():
                await self._pack_disk(question.id, call)
            case Unpack():
                await self._unpack_disk(question.id, call)

    def _folder(self, volume_id: str) -> Path:
        if not (folder := self._volumes.path_of(volume_id)).is_dir():
            raise Hopeless(f"the volume's folder is gone: {folder}")
        return folder

    def _is_used(self, volume_id: str) -> bool:
        return volume_id in held_volumes(self._allocations.values())

    @asynccontextmanager
    async def _filling(self, volume_id: str, call: Socket) -> AsyncIterator[tuple[Path, int]]:
        await _until(partial(self._is_filling, volume_id), "no such volume is being filled")
        folder = self._volumes.path_of(volume_id)
        make_folder(folder.parent, 0o711)
        make_folder(folder, 0o700)
        async with _locked(folder) as lock:
            await say(call, Accepted())
            yield folder, lock
        await say(call, Written(str(folder)))

    async def _pack_disk(self, allocation_id: str, call: Socket) -> None:
        owner = self._allocations.get(allocation_id)
        if owner is None or not owner.has_sticky_disk:
            raise Hopeless("the sticky disk is gone")
        await _until(lambda: self._allocations.get(owner.id, owner).has_ended, "it is still in use")
        await say(call, Accepted())
        with opened_folder(self._data_dir) as top:
            await archives.pack(call, top, [*map(str, self._folders.sticky_paths(owner))])

    async def _unpack_disk(self, heir_id: str, call: Socket) -> None:
        """It appears whole or not at all, and goes with its heir's other files."""
        await _until(lambda: heir_id in self._allocations, "the allocation is unknown")
        arrival = self._folders.arrival(heir_id)
        draft = self._folders.of_task(heir_id, ".arriving").make_private()
        async with _locked(draft) as lock:
            for leftover in (draft, arrival):
                with suppress(FileNotFoundError):
                    await asyncio.to_thread(remove_tree, leftover)
            draft.mkdir(0o700)
            await say(call, Accepted())
            await archives.unpack(call, draft, lock)
            heir = self._allocations.get(heir_id)
            if heir is None or heir.assignment.order != "wait":
                raise Hopeless("the allocation no longer waits for it")
            await sync(draft.rename(arrival))
        await say(call, Written(str(arrival)))

    async def _size(self, volume_id: str) -> int:
        """A measurement goes on though its caller gives up, so a later one finds the answer."""

        async def measure() -> tuple[int, float]:
            began_s, folder = time.monotonic(), self._volumes.path_of(volume_id)
            size = await in_thread(partial(size_of, folder, enters_mounts=True))
            return size.bytes, time.monotonic() + (time.monotonic() - began_s) * _SIZE_KEPT_TIMES

        now_s = time.monotonic()
        self._sizes = {id: e for id, e in self._sizes.items() if not _is_stale(e, now_s)}
        if volume_id not in self._sizes:
            self._sizes[volume_id] = asyncio.create_task(measure())
        return (await asyncio.shield(self._sizes[volume_id]))[0]


def _is_stale(measurement: asyncio.Task[tuple[int, float]], now_s: float) -> bool:
    return measurement.done() and bool(measurement.exception() or measurement.result()[1] < now_s)


@asynccontextmanager
async def _locked(folder: Path) -> AsyncIterator[int]:
    with lock_file(folder).open("w") as lock:

        def is_ours() -> bool:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            return False

        await _until(is_ours, "an earlier copy has not ended")
        yield lock.fileno()


async def _until(is_so: Callable[[], bool], otherwise: str) -> None:
    give_up_at_s = time.monotonic() + _PATIENCE_S
    while not is_so():
        if time.monotonic() > give_up_at_s:
            raise CannotTransfer(otherwise)
        await asyncio.sleep(_LOOK_S)
