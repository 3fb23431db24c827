import json
import subprocess
import threading

import pytest

from roost.node.images import ImageStore
from tests.images import MEDIA_TYPES, Registry, busybox_image, compressed, digest_of, layer, save
from tests.node.images.kit import (
    LOGIN,
    failure,
    fetch,
    needs_tools,
    respond,
    scripted_registry,
    text_of,
    tiny,
)

pytestmark = needs_tools

APP = "localhost/app"


@pytest.mark.parametrize("missing", ["there:2", "unauthorized/denied:503"])
def test_a_missing_image_is_named(store, registry, missing):
    registry.push("there:1", tiny("one"))
    error = failure(store, f"{registry.address}/{missing}")
    assert str(error) == (
        f'cannot get the image "{registry.address}/{missing}": it was not found in the registry '
        f"{registry.address}; check its name and tag"
    )
    assert not error.transient


def test_an_unreachable_registry_may_come_back(store, own_registry):
    name = own_registry.push("app:1", tiny("one"))
    own_registry.close()
    error = failure(store, name)
    own_registry.start()

    assert "cannot be reached: connection refused" in str(error)
    assert error.transient
    assert text_of(fetch(store, name)) == "one"


def test_plain_http_beyond_loopback_needs_the_operators_word(store, tmp_path):
    address = ["192.0.2.77/32", "dev", "lo"]
    subprocess.run(["ip", "address", "add", *address], check=True)
    try:
        with Registry(tmp_path / "registry", host="192.0.2.77") as registry:
            name = registry.push("app:1", tiny("one"))
            lenient = ImageStore(tmp_path / "b", insecure_registries=["192.0.2.77"], auth_files=[])

            assert "speaks plain HTTP" in str(failure(store, name))
            assert text_of(fetch(lenient, name)) == "one"
    finally:
        subprocess.run(["ip", "address", "delete", *address], check=True)


@pytest.mark.parametrize(
    ("status", "words", "transient"),
    [
        (403, "wants a login", False),
        (404, "was not found", False),
        (429, "limiting this node's rate of pulls", True),
        (503, "failed with HTTP status 503", True),
    ],
)
def test_a_registrys_status_is_put_into_words(store, status, words, transient):
    def answer(request):
        code = 200 if request.path == "/v2/" else status
        respond(request, code, b"<html>no</html>", {"Retry-After": 0})

    with scripted_registry(answer) as address:
        error = failure(store, f"{address}/app:1")
    assert (words in str(error), error.transient) == (True, transient), error


def test_what_a_registry_says_is_cut_to_one_line_without_the_login(store):
    def answer(request):
        if request.path == "/v2/":
            return respond(request, 401, headers={"WWW-Authenticate": 'Basic realm="r"'})
        said = f"{request.headers['Authorization']} {LOGIN.password}\n\x1b[2J" + "x" * 5000
        body = json.dumps({"errors": [{"code": "ODD", "message": said}]}).encode()
        return respond(request, 400, body, {"Content-Type": "application/json"})

    with scripted_registry(answer) as address:
        message = str(failure(store, f"{address}/app:1", login=LOGIN))
    assert "Basic <hidden> <hidden>" in message
    assert message.isprintable()
    assert len(message) <= 600


def served(built):
    """By the last part of its path, each document of the image with the tag `1`."""
    types = MEDIA_TYPES["docker"]
    blobs = [(built.configuration, "config"), *((each, "layer") for each in built.layers)]
    config, *layers = (
        {"mediaType": types[kind], "digest": digest_of(blob), "size": len(blob)}
        for blob, kind in blobs
    )
    manifest = json.dumps(
        {"schemaVersion": 2, "mediaType": types["manifest"], "config": config, "layers": layers}
    ).encode()
    return {"": b"", "1": manifest} | {digest_of(b): b for b in (manifest, *dict(blobs))}


def test_a_manifest_must_have_the_digest_that_was_asked_for(store):
    manifest = served(tiny("other"))["1"]
    with scripted_registry(lambda request: respond(request, 200, manifest)) as address:
        error = failure(store, f"{address}/app@sha256:{'0' * 64}")
    assert "another digest" in str(error)


def test_progress_counts_the_bytes_of_a_layer_on_its_way(store):
    built, seen = tiny("x" * 400_000), threading.Event()
    documents = served(built)

    def answer(request):
        body = documents[request.path.rpartition("/")[2]]
        headers = {"Content-Length": len(body), "Content-Type": MEDIA_TYPES["docker"]["manifest"]}
        respond(request, 200, body[:200_000], headers)
        if body[200_000:] and seen.wait(20):
            request.wfile.write(body[200_000:])

    def watch(progress):
        if str(progress).endswith("0 of 1 layers, 0.2 of 0.4 MB"):
            seen.set()

    with scripted_registry(answer) as address:
        assert len(text_of(fetch(store, f"{address}/app:1", progress=watch))) == 400_000


def save_as_oci_layout(path, images):
    """As Docker writes it since version 25, with the layers compressed as containerd keeps them."""
    files, listed = {"oci-layout": '{"imageLayoutVersion": "1.0.0"}'}, []
    for name, image in images.items():
        blobs = [image.configuration, *map(compressed, image.layers)]
        paths = [f"blobs/sha256/{digest_of(blob)[7:]}" for blob in blobs]
        files |= dict(zip(paths, blobs, strict=True))
        listed.append({"Config": paths[0], "RepoTags": [name], "Layers": paths[1:]})
    path.write_bytes(layer(files | {"manifest.json": json.dumps(listed)}))


@pytest.mark.parametrize("pack", [bytes, compressed])
@pytest.mark.parametrize("write", [save, save_as_oci_layout])
def test_an_archive_gives_the_image_of_that_name(store, tmp_path, write, pack):
    wanted, archive = (
        busybox_image({"text": "two"}, Healthcheck={"Test": ["NONE"]}),
        tmp_path / "a:b.tar",
    )
    write(archive, {f"{APP}:1": tiny("one"), f"{APP}:2": wanted})
    archive.write_bytes(pack(archive.read_bytes()))

    image = fetch(store, f"{APP}:2", archive=archive)

    assert (image.id, text_of(image)) == (wanted.id, "two")
    assert image.config.healthcheck.test == ("NONE",)


def test_an_archive_does_not_change_what_its_name_means_to_other_jobs(store, registry, tmp_path):
    name = registry.push("genuine:1", tiny("genuine"))
    archive = save(tmp_path / "a.tar", {name: tiny("loaded")})

    assert text_of(fetch(store, name, archive=archive)) == "loaded"
    assert text_of(fetch(store, name)) == "genuine"
    assert text_of(fetch(store, name, archive=archive)) == "loaded"


def test_a_bad_archive_is_explained(store, tmp_path):
    archive = tmp_path / "a.tar"

    def cause():
        error = failure(store, f"{APP}:2", archive=archive)
        assert not error.transient
        return str(error)

    assert "there is no archive a.tar" in cause()
    save(archive, {f"{APP}:1": tiny("one")})
    assert f"not in the archive a.tar, which holds {APP}:1" in cause()
    archive.write_bytes(save(archive, {f"{APP}:2": tiny("two")}).read_bytes()[:3000])
    assert "a.tar is not a sound archive from `docker save`" in cause()
    archive.write_bytes(compressed(archive.read_bytes())[:50])
    assert "unexpected end of file" in cause()
