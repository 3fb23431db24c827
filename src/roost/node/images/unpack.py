"""Turns layers into a root folder.

umoci applies whiteouts, resolves every path and link inside the root, and checks each layer against
the digest that the image's configuration gives. So an image's id vouches for its files.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from roost.node.images.manifests import digest_of, hex_of
from roost.node.images.request import DiskFull, ImageError
from roost.node.images.sources import GZIP, ZSTD, run_skopeo
from roost.node.images.tools import ToolFailed, run_tool

_OCI = "application/vnd.oci.image"


async def unpack(layers: Sequence[Path], diff_ids: Sequence[str], work: Path, root: Path) -> None:
    """Each layer's file is named for its digest. `root` lies inside `work`."""
    if len(layers) != len(diff_ids):
        raise ImageError("its manifest and its configuration disagree about its layers")
    layout = "layout"
    _write_layout(work / layout, layers, diff_ids)
    try:
        if any(_compression(layer) == "+zstd" for layer in layers):  # umoci reads it only from 0.5.
            copy = ("copy", "--quiet", "--dest-decompress", f"oci:{layout}:image", "dir:plain")
            await run_skopeo(*copy, folder=work)
            layers = [work / "plain" / hex_of(each) for each in diff_ids]
            if not all(layer.exists() for layer in layers):
                raise ImageError("its manifest and its configuration disagree about its layers")
            layout = "plain-layout"
            _write_layout(work / layout, layers, diff_ids)
        image, target = f"--image={layout}:image", str(root.relative_to(work))
        await run_tool("umoci", "raw", "unpack", image, target, folder=work)
    except ToolFailed as failure:
        if _is_full(work):  # umoci may crash over a failed write before it says why.
            raise DiskFull from None
        cause = re.sub("^(create rootfs: |unpack layer: |unpack manifest: )+", "", str(failure))
        raise ToolFailed(f"a layer cannot be unpacked: {cause}") from None
    if root.is_symlink() or not root.is_dir():
        raise ImageError("a layer removes the root folder itself")


def _is_full(folder: Path) -> bool:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize < 1 << 20 or (disk.f_files > 0 and disk.f_favail == 0)


def _write_layout(folder: Path, layers: Sequence[Path], diff_ids: Sequence[str]) -> None:
    """An OCI layout that says no more than unpacking needs, whatever form the image came in."""
    blobs = folder / "blobs" / "sha256"
    blobs.mkdir(parents=True)

    def put(kind: str, document: object) -> dict[str, object]:
        content = msgspec.json.encode(document)
        digest = digest_of(content)
        (blobs / hex_of(digest)).write_bytes(content)
        return {"mediaType": f"{_OCI}.{kind}.v1+json", "digest": digest, "size": len(content)}

    for layer in set(layers):
        (blobs / layer.name).hardlink_to(layer)
    listed = [
        {
            "mediaType": f"{_OCI}.layer.v1.tar{_compression(layer)}",
            "digest": f"sha256:{layer.name}",
            "size": layer.stat().st_size,
        }
        for layer in layers
    ]
    config = put("config", {"os": "linux", "rootfs": {"type": "layers", "diff_ids": diff_ids}})
    manifest = put("manifest", {"schemaVersion": 2, "config": config, "layers": listed})
    manifest["annotations"] = {"org.opencontainers.image.ref.name": "image"}
    index = {"schemaVersion": 2, "manifests": [manifest]}
    (folder / "index.json").write_bytes(msgspec.json.encode(index))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')


def _compression(layer: Path) -> str:
    """By its content, since manifests are often wrong about it."""
    with layer.open("rb") as file:
        start = file.read(4)
    return "+gzip" if start.startswith(GZIP) else "+zstd" if start == ZSTD else ""
