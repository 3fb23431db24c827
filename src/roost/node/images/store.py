"""The node's images: fetched once, shared by tasks, and collected when nothing holds them.

An *owner* holds one image, from its `fetch` until its `release`, across restarts of the agent.

A name is remembered together with the job's login that pulled it. So a job with another login, or
none, must convince the registry itself, though it then downloads nothing.
"""

import asyncio
import errno
import math
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec

from roost.host.data_folder import unusable_folder
from roost.node.images.folder import Pointer, StoreFolder, remove, sync
from roost.node.images.image import Image
from roost.node.images.logins import usual_auth_files
from roost.node.images.manifests import Platform, acceptable_platforms
from roost.node.images.names import Name, parse_name
from roost.node.images.pull import Pull, PullContext, ask_registry
from roost.node.images.request import DiskFull, ImageError, ImageRequest, Login, OnProgress
from roost.node.images.sources import Registry

_PATIENCE_S = 15
"""How long a registry has to answer before a cached copy is used in its place."""
_LONGEST_MESSAGE = 600


@dataclass
class _SharedPull:
    pull: Pull
    task: asyncio.Task[Pointer]
    waiters: int = 0


class ImageStore:
    def __init__(
        self,
        folder: Path,
        *,
        insecure_registries: Iterable[str] = (),
        auth_files: Sequence[Path] | None = None,
        keep_unused_s: float = 3600,
    ) -> None:
        """Without `auth_files`, Docker's and Podman's usual ones are searched."""
        try:
            self._folder = StoreFolder(folder)
        except OSError as error:
            raise unusable_folder(folder, error) from None
        files = usual_auth_files() if auth_files is None else auth_files
        insecure = tuple(insecure_registries)
        self._pull_context = PullContext(self._folder, insecure, files, WeakValueDictionary())
        self._keep_unused_s = keep_unused_s
        self._pulls: dict[ImageRequest, _SharedPull] = {}

    async def fetch(
        self, request: ImageRequest, progress: OnProgress | None = None, *, owner: str | None = None
    ) -> Image:
        """Raises `ImageError`. Cancelling it ends the pull, unless another fetch waits for that."""
        with _explained(f'cannot get the image "{request.pinned_name[:300]}": '):
            return await self._fetch(request, progress, owner)

    async def resolve(self, text: str) -> str:
        """The digest that the registry has under a name now. Raises `ImageError`."""
        with _explained():
            name, work = parse_name(text), self._folder.new_work()
            try:
                asked = (ImageRequest(text), name, work, self._pull_context)
                return (await ask_registry(*asked, Registry.resolve))[1]
            finally:
                await asyncio.to_thread(remove, work)

    def held(self, owner: str) -> Image | None:
        pointer = self._folder.holders.get(owner)
        return self._folder.image(pointer) if pointer else None

    def owners(self) -> list[str]:
        return sorted(self._folder.holders)

    def release(self, owner: str) -> None:
        self._folder.release(owner)

    async def collect(self, at_once: bool = False) -> list[str]:
        """Removes what has been unused for long enough, and returns the ids of those images."""
        return await self._collect(
            before=math.inf if at_once else time.time() - self._keep_unused_s
        )

    def close(self) -> None:
        """Ends every pull."""
        for shared in self._pulls.values():
            shared.task.cancel()

    async def _fetch(
        self, request: ImageRequest, progress: OnProgress | None, owner: str | None
    ) -> Image:
        name, platforms = parse_name(request.pinned_name), acceptable_platforms(request.platform)
        key = _key(name, platforms, request.login)
        last_pin = "pinned " + _key(parse_name(request.name), platforms, request.login)

        def cached() -> Pointer | None:
            if request.archive:
                return None
            return self._folder.named(key) or self._folder.named(_key(name, platforms, None))

        def fallback() -> Pointer | None:
            """A pin is a job's word for what a tag means, so it counts only in an outage."""
            if request.archive or request.digest:
                return cached()
            return cached() or self._folder.named(last_pin)

        if not request.force_pull and name.tag != "latest" and (pointer := cached()):
            return self._hand_over(pointer, owner)
        try:
            async with self._joined(request, name, platforms, progress) as shared:
                pointer = await _outcome(shared, request.timeout_s, is_cached=bool(fallback()))
                if not request.archive:  # Or one job could decide what a name means to others.
                    for each in (name, name.at(pointer.digest)):
                        self._folder.name(_key(each, platforms, request.login), pointer)
                if request.digest:
                    self._folder.name(last_pin, pointer)
                return self._hand_over(pointer, owner)
        except ImageError as error:
            if not (error.transient and (pointer := fallback())):
                raise
            note = f"Using this node's copy of {request.name}, which may be out of date: {error}"
            return self._hand_over(msgspec.structs.replace(pointer, note=_one_line(note)), owner)

    def _hand_over(self, pointer: Pointer, owner: str | None) -> Image:
        image = self._folder.image(pointer)
        if image is None:
            raise ImageError("it was removed from this node's disk", transient=True)
        self._folder.touch(pointer.id)
        if owner is not None:
            record = self._folder.hold(owner, pointer)
            # Not awaited, so that no start waits for the disk.
            asyncio.get_running_loop().run_in_executor(None, sync, record, record.parent)
        return image

    @asynccontextmanager
    async def _joined(
        self,
        request: ImageRequest,
        name: Name,
        platforms: Sequence[Platform],
        progress: OnProgress | None,
    ) -> AsyncIterator[_SharedPull]:
        """The pull that serves this request. Its image is not collected inside the block."""
        key = replace(request, name=str(name), force_pull=False, timeout_s=0)
        if key not in self._pulls:
            pull = Pull(request, name, platforms, self._pull_context)
            self._pulls[key] = _SharedPull(pull, asyncio.create_task(self._run(pull)))
        shared = self._pulls[key]
        shared.waiters += 1
        try:
            with shared.pull.telling(progress):
                yield shared
        finally:
            shared.waiters -= 1
            if not shared.waiters:
                del self._pulls[key]
                if shared.task.cancel():
                    await asyncio.wait([shared.task])

    async def _run(self, pull: Pull) -> Pointer:
        """On a full disk it gives up every unused image, and tries once more."""
        try:
            return await _attempt(pull)
        except DiskFull:
            await self._collect(before=math.inf)
        try:
            return await _attempt(pull)
        except DiskFull:
            pull.needs.clear()  # What did arrive must not keep the disk full.
            await self._collect(before=math.inf)
            raise

    async def _collect(self, before: float) -> list[str]:
        needed = {digest for shared in self._pulls.values() for digest in shared.pull.needs}
        discarded = self._folder.discard_unused(before, needed)
        await asyncio.to_thread(self._folder.empty_trash)
        return discarded


@contextmanager
def _explained(prefix: str = "") -> Iterator[None]:
    """Whatever fails inside becomes an `ImageError` of one line."""
    try:
        yield
    except (OSError, ImageError) as error:
        failure = _disk_failure(error) if isinstance(error, OSError) else error
        raise ImageError(_one_line(f"{prefix}{failure}"), transient=failure.transient) from None


async def _attempt(pull: Pull) -> Pointer:
    try:
        return await pull.run()
    except OSError as error:
        raise _disk_failure(error) from None


async def _outcome(shared: _SharedPull, timeout_s: float, *, is_cached: bool) -> Pointer:
    patience_s = min(_PATIENCE_S, timeout_s) if is_cached else timeout_s
    await asyncio.wait([shared.task], timeout=patience_s)
    if not shared.task.done() and not shared.pull.needs:
        raise ImageError(f"the pull timed out: no answer came in {patience_s:g} s", transient=True)
    await asyncio.wait([shared.task], timeout=timeout_s - patience_s)
    if not shared.task.done():
        raise ImageError(f"the pull timed out after {timeout_s:g} s", transient=True)
    if shared.task.cancelled():
        raise ImageError("the node's agent is stopping", transient=True)
    return shared.task.result()


def _key(name: Name, platforms: Sequence[Platform], login: Login | None) -> str:
    return msgspec.json.encode([str(name), platforms, login and astuple(login)]).decode()


def _disk_failure(error: OSError) -> ImageError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFull()
    return ImageError(f"this node's store of images failed: {error}", transient=True)


def _one_line(text: str) -> str:
    """Parts of a message come from the registry or the image."""
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_MESSAGE])
