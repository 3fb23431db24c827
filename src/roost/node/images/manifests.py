"""The documents that describe an image, in Docker's form or OCI's. They come from strangers."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from roost.node.images.names import DIGEST
from roost.node.images.request import ImageError

_ALIASES = {
    "x86_64": ("amd64", ""),
    "x86-64": ("amd64", ""),
    "aarch64": ("arm64", ""),
    "i386": ("386", ""),
    "i686": ("386", ""),
    "armhf": ("arm", "v7"),
    "armel": ("arm", "v6"),
    "armv6l": ("arm", "v6"),
    "armv7l": ("arm", "v7"),
    "armv8l": ("arm", "v8"),
}
_USUAL_VARIANTS = {"amd64": "v1", "arm64": "v8", "arm": "v7"}
_ARM = [("arm", "v8"), ("arm", "v7"), ("arm", "v6"), ("arm", "v5")]
_LINEAGES = ([("amd64", "v1"), ("386", "")], [("arm64", "v8"), *_ARM])
"""A processor also runs what follows it here."""
_AMD64_LEVELS = {  # What each needs beyond the one before, as /proc/cpuinfo names it.
    "v2": {"cx16", "lahf_lm", "pni", "popcnt", "sse4_1", "sse4_2", "ssse3"},
    "v3": {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave"},
    "v4": {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"},
}


Digest = Annotated[str, msgspec.Meta(pattern=rf"\A{DIGEST}\Z")]
"""Safe as a file's name."""

_CONFIGURATION_TYPES = (
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/octet-stream",
)
_LARGEST_CONFIGURATION_BYTES = 8 << 20
_T = TypeVar("_T")


class Platform(NamedTuple):
    os: str
    architecture: str
    variant: str

    def __str__(self) -> str:
        is_usual = self.variant in ("", _USUAL_VARIANTS.get(self.architecture))
        return "/".join(self[:2] if is_usual else self)


def platform_of(system: str, architecture: str, variant: str = "") -> Platform:
    architecture, implied = _ALIASES.get(architecture, (architecture, ""))
    variant = f"v{variant}" if variant.isdigit() else variant
    return Platform(
        system, architecture, variant or implied or _USUAL_VARIANTS.get(architecture, "")
    )


def acceptable_platforms(asked: str, machine: str = os.uname().machine) -> tuple[Platform, ...]:
    """Best first. `asked` is a job's `platform`, or empty for whatever the machine runs."""
    parts = asked.lower().split("/") if asked else ["linux"]
    if len(parts) > 3 or not all(re.fullmatch(r"[\w.-]+", part) for part in parts):
        raise ImageError(f'the platform "{asked}" is not of the form linux/ARCHITECTURE[/VARIANT]')
    if len(parts) == 1 and parts[0] not in ("linux", "windows"):
        parts.insert(0, "linux")
    if parts[0] != "linux":
        raise ImageError(f"the platform {asked} cannot run here: this node runs Linux images only")

    is_named = len(parts) > 1
    best = platform_of(*parts) if is_named else platform_of("linux", machine)
    for lineage in _LINEAGES:
        if best[1:] in lineage:
            older = [Platform("linux", *each) for each in lineage[lineage.index(best[1:]) :]]
            return tuple(p for p in older if p.architecture == best.architecture or not is_named)
    return (best,)


def with_newer_levels(
    acceptable: Sequence[Platform], flags: Collection[str] | None = None
) -> list[Platform]:
    """The baseline stays first, so that unlike nodes run the same build wherever there is one."""
    if acceptable[0][1:] != ("amd64", "v1"):
        return list(acceptable)
    levels = _amd64_levels(_processor_flags() if flags is None else flags)
    return [acceptable[0], *(Platform("linux", "amd64", each) for each in levels), *acceptable[1:]]


def _amd64_levels(flags: Collection[str]) -> Iterator[str]:
    for level, needed in _AMD64_LEVELS.items():
        if not needed.issubset(flags):
            return
        yield level


@cache
def _processor_flags() -> frozenset[str]:
    found = re.search(rb"^flags\s*:(.*)", Path("/proc/cpuinfo").read_bytes(), re.MULTILINE)
    return frozenset(found[1].decode().split() if found else ())


def choose_platform(offered: Sequence[Platform], acceptable: Sequence[Platform]) -> Platform:
    for platform in acceptable:
        if platform in offered:
            return platform
    # An index lists its attestations as builds for "unknown".
    builds = dict.fromkeys(str(each) for each in offered if each.os != "unknown")
    raise ImageError(
        f"it has no build for the platform {acceptable[0]}, only for {', '.join(builds) or 'none'}"
    )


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
        best = choose_platform(offered, with_newer_levels(acceptable))
        return self.manifests[offered.index(best)].digest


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
