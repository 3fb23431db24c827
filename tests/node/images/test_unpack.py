import os
import stat
import subprocess
from contextlib import suppress

import pytest

from roost.node.images import ImageError, ImageStore
from tests.images import (
    MEDIA_TYPES,
    BuiltImage,
    Entry,
    busybox_image,
    compressed,
    files_layer,
    hardlink,
    layer,
    symlink,
)
from tests.images import folder as folder_entry
from tests.node.images.kit import collect, contents, failure, fetch, needs_tools, text_of, tiny

pytestmark = needs_tools

UP = "../" * 20


def push_blobs(registry, repository, built, blobs, compression="gzip"):
    """Pushes the configuration of `built` with layers that need not be its own."""
    types = MEDIA_TYPES["oci"]
    kind = types["layer"].replace("gzip", compression)
    manifest = {
        "schemaVersion": 2,
        "mediaType": types["manifest"],
        "config": registry.put_blob(repository, built.configuration, types["config"]),
        "layers": [registry.put_blob(repository, blob, kind) for blob in blobs],
    }
    return (
        f"{registry.address}/{repository}@{registry.put_manifest(repository, manifest)['digest']}"
    )


def test_whiteouts_remove_what_lower_layers_brought(store, registry):
    lower = files_layer({"kept": "", "gone": "", "tree/a/b": "", "opaque/old": ""})
    upper = files_layer({".wh.gone": "", ".wh.tree": "", "opaque/.wh..wh..opq": "", "opaque/n": ""})

    root = fetch(store, registry.push("whiteouts:1", BuiltImage([lower, upper]))).root

    assert (contents(root), contents(root / "opaque")) == (["kept", "opaque"], ["n"])


def test_owners_modes_and_links_are_the_images_whatever_the_umask(store, registry):
    entries = {
        "implied/su": Entry("x", mode=0o4755),
        "home": folder_entry(0o750, owner=1000),
        "again": hardlink("implied/su"),
    }
    twice = files_layer({"text": "repeated"})
    name = registry.push("modes:1", BuiltImage([twice, layer(entries), twice]))
    umask = os.umask(0o077)
    try:
        root = fetch(store, name).root
    finally:
        os.umask(umask)

    modes = [stat.S_IMODE((root / each).stat().st_mode) for each in (".", "implied", *entries)]
    assert modes == [0o755, 0o755, 0o4755, 0o750, 0o4755]
    assert (root / "home").stat().st_uid == 1000
    assert (root / "again").samefile(root / "implied/su")


def test_other_users_cannot_reach_an_images_setuid_files(folder, registry):
    folder.mkdir(mode=0o755)
    store = ImageStore(folder, auth_files=[])
    image = fetch(store, registry.push("setuid:1", tiny(Entry("x", mode=0o4755))))

    def nobody_reads_from(start):
        command = ["cat", (image.root / "text").relative_to(start)]
        as_nobody = {"user": 65534, "group": 65534, "extra_groups": []}
        return subprocess.run(command, cwd=start, capture_output=True, **as_nobody).returncode == 0

    assert nobody_reads_from(image.root)
    assert not nobody_reads_from(folder)


ESCAPES = {
    "dots": lambda out: [{f"{UP}{out}/file": "changed"}],
    "absolute": lambda out: [{f"{out}/file": "changed"}],
    "through-link": lambda out: [{"link": symlink(out), "link/file": "changed"}],
    "through-lower-link": lambda out: [{"link": symlink(f"{UP}{out}")}, {"link/new": "changed"}],
    "over-link": lambda out: [{"link": symlink(out / "file")}, {"link": Entry("changed", 0o777)}],
    "hardlink": lambda out: [{"link": hardlink(f"{UP}{out}/file")}],
    "hardlink-through-link": lambda out: [{"link": symlink(out), "hard": hardlink("link/file")}],
    "whiteout-through-link": lambda out: [{"link": symlink(out)}, {"link/.wh.file": ""}],
    "opaque-through-link": lambda out: [{"link": symlink(out)}, {"link/.wh..wh..opq": ""}],
    "root-as-link": lambda out: [{".": symlink(out), "file": "changed"}],
    "removed-root-as-link": lambda out: [{".wh..": ""}, {".": symlink(out), "file": "changed"}],
    "whiteout-of-parent": lambda out: [{"text": ""}, {".wh...": ""}],
}


@pytest.mark.parametrize("escape", ESCAPES)
def test_a_layer_cannot_write_outside_its_root(store, folder, registry, tmp_path, escape):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("untouched")
    before = (outside.stat().st_ctime_ns, (outside / "file").stat().st_ctime_ns)
    name = registry.push(f"escape:{escape}", BuiltImage(list(map(layer, ESCAPES[escape](outside)))))

    with suppress(ImageError):  # It may be refused, or kept inside.
        assert fetch(store, name).root.resolve().is_relative_to(folder)
    assert contents(folder / "blobs/sha256"), "it never came as far as unpacking"
    collect(store)

    assert (outside / "file").read_text() == "untouched"
    assert (outside.stat().st_ctime_ns, (outside / "file").stat().st_ctime_ns) == before


def test_an_images_id_cannot_be_taken_by_other_layers(store, registry):
    genuine = BuiltImage([files_layer({"base": ""}), files_layer({"text": "genuine"})])
    base, forged = compressed(genuine.layers[0]), compressed(files_layer({"text": "forged"}))

    for blobs, cause in (([base, forged], "cannot be unpacked"), ([base], "disagree")):
        error = failure(store, push_blobs(registry, "forged", genuine, blobs))
        assert (cause in str(error), error.transient) == (True, False), error
    assert text_of(fetch(store, registry.push("unforged:1", genuine))) == "genuine"


def test_layers_may_be_compressed_with_zstd(store, registry):
    built = busybox_image({"text": "squeezed"})
    base, content = built.layers
    # A frame of one block that is stored as it is.
    header = b"\x28\xb5\x2f\xfd\x00\x58" + (len(content) << 3 | 1).to_bytes(3, "little")

    name = push_blobs(registry, "zstd", built, [compressed(base), header + content], "zstd")

    assert text_of(fetch(store, name)) == "squeezed"


def test_folders_of_any_depth_are_collected(store, folder, registry):
    image = fetch(store, registry.push("deep:1", BuiltImage([layer({"d/" * 1100 + "f": ""})])))

    assert collect(store) == [image.id]
    assert contents(folder / "trash") == []
