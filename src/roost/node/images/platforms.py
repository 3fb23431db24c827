"""Which of an image's builds a node runs."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from roost.node.images.errors import ImageError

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


def choose_platform(offered: Sequence[Platform], acceptable: Sequence[Platform]) -> Platform:
    for platform in acceptable:
        if platform in offered:
            return platform
    # An index lists its attestations as builds for "unknown".
    builds = dict.fromkeys(str(each) for each in offered if each.os != "unknown")
    raise ImageError(
        f"it has no build for the platform {acceptable[0]}, only for {', '.join(builds) or 'none'}"
    )
