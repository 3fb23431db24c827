"""The documents that describe an image, in Docker's form or OCI's. They come from strangers."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import msgspec

from roost.node.images.errors import ImageError
from roost.node.images.names import DIGEST
from roost.node.images.platforms import Platform, choose_platform, platform_of

Digest = Annotated[str, msgspec.Meta(pattern=rf"\A{DIGEST}\Z")]
"""Safe as a file's name."""

_CONFIGURATION_TYPES = (
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/octet-stream",
)
_LARGEST_CONFIGURATION_BYTES = 8 << 20
_T = TypeVar("_T")


class Target(msgspec.Struct):
    os: str = ""
    architecture: str = ""
    variant: str = ""

    @property
    def platform(self) -> Platform:
        return platform_of(self.os or "linux", self.architecture, self.variant)


class Descriptor(msgspec.Struct, rename="camel"):
    digest: Digest
    size: int = 0
    media_type: str = ""
    urls: list[str] | None = None
    platform: Target | None = None


class Manifest(msgspec.Struct):
    config: Descriptor
    layers: list[Descriptor]

    @property
    def blobs(self) -> list[str]:
        return [each.digest for each in (self.config, *self.layers)]


class Index(msgspec.Struct):
    manifests: list[Descriptor]

    def choose(self, acceptable: Sequence[Platform]) -> str:
        """The digest of the best build's manifest."""
        offered = [
            each.platform.platform if each.platform else acceptable[-1] for each in self.manifests
        ]
        return self.manifests[offered.index(choose_platform(offered, acceptable))].digest


class RootFs(msgspec.Struct):
    diff_ids: list[Digest] | None = None
    """The digest of each layer before compression."""


class Configuration(Target, kw_only=True):
    rootfs: RootFs
    config: dict[str, Any] | None = None


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def hex_of(digest: str) -> str:
    return digest.removeprefix("sha256:")


def read_listing(content: bytes) -> Index | Manifest:
    """Reads what a name leads to."""
    if "manifests" in _decode(content, dict[str, msgspec.Raw], "manifest"):
        return _decode(content, Index, "index")
    return read_manifest(content)


def read_manifest(content: bytes) -> Manifest:
    if "fsLayers" in _decode(content, dict[str, msgspec.Raw], "manifest"):
        raise ImageError("it is in Docker's retired schema 1; push it again with a current tool")
    manifest = _decode(content, Manifest, "manifest")
    if manifest.config.media_type not in _CONFIGURATION_TYPES:
        raise ImageError(f"it is not a container image, but {manifest.config.media_type}")
    if manifest.config.size > _LARGEST_CONFIGURATION_BYTES:
        raise ImageError("its configuration is larger than 8 MiB")
    for layer in manifest.layers:
        if layer.urls:
            raise ImageError("it has a layer that is kept outside its registry")
        if layer.media_type.endswith("+encrypted"):
            raise ImageError("it has an encrypted layer")
    return manifest


def read_configuration(content: bytes) -> Configuration:
    return _decode(content, Configuration, "configuration")


def _decode(content: bytes, kind: type[_T], what: str) -> _T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ImageError(f"its {what} is not valid: {error}") from None
