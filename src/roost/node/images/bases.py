"""Spares a built image the unpacking of the layers that it shares with its last version.

Those lower layers are kept unpacked as a *base*, in the form of an image. A new version begins as
hard links to its files, which umoci replaces and never writes into.
"""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from operator import eq
from pathlib import Path

from roost.node.images.manifests import Descriptor
from roost.node.images.tools import run_tool

_QUICK_BYTES = 16 * 2**20  # So much is unpacked about as fast as a base is linked.
_COPIED = ("etc", "var")  # cron and Postfix refuse a file with several links.


def base_length(layers: Sequence[Descriptor], others: Iterable[Sequence[str]]) -> int:
    """How many layers make the base, given those of the node's other images. 0 for none."""
    from_top = accumulate(each.size for each in reversed(layers))
    length = len(layers) - max(1, sum(size <= _QUICK_BYTES for size in from_top))
    digests = [each.digest for each in layers]
    shared = max((sum(takewhile(bool, map(eq, digests, each))) for each in others), default=0)
    worthwhile = (
        each
        for each in (min(shared, length), length)
        if sum(layer.size for layer in layers[:each]) > _QUICK_BYTES
    )
    return next(worthwhile, 0)


def base_id(digests: Iterable[str]) -> str:
    """By another hash than an image's id, so that no image can be mistaken for it."""
    return f"sha256:{hashlib.sha3_256(' '.join(digests).encode()).hexdigest()}"


async def copy_base(base: Path, root: Path) -> None:
    root.mkdir()
    root.chmod(base.stat().st_mode & 0o7777)
    for flags, is_copied in (("-al", False), ("-a", True)):
        if found := [str(each) for each in base.iterdir() if (each.name in _COPIED) == is_copied]:
            await run_tool("cp", flags, *found, ".", folder=root)
