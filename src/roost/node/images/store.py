"""The node's images: fetched once, shared by tasks, and collected when nothing holds them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from roost.node.images.image import Image
from roost.node.images.request import ImageRequest, OnProgress


class ImageStore:
    def __init__(
        self,
        folder: Path,
        *,
        insecure_registries: Iterable[str] = (),
        auth_files: Sequence[Path] | None = None,
        keep_unused_s: float = 3600,
    ) -> None:
        self._folder = folder

    async def fetch(
        self, request: ImageRequest, progress: OnProgress | None = None, *, owner: str | None = None
    ) -> Image:
        raise NotImplementedError

    def held(self, owner: str) -> Image | None:
        raise NotImplementedError

    def owners(self) -> list[str]:
        raise NotImplementedError

    def release(self, owner: str) -> None:
        raise NotImplementedError

    async def collect(self) -> list[str]:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
