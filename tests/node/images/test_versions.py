"""What differs among skopeo's versions, processors and registries."""

import asyncio
import json

import pytest

from roost.node.images import ImageStore
from roost.node.images.manifests import acceptable_platforms, with_newer_levels
from tests.images import digest_of
from tests.node.images.kit import LOGIN, fetch, respond, scripted_registry, text_of, tiny

pytestmark = pytest.mark.needs_root("skopeo", "umoci", "docker-registry")

OLD_SKOPEO = """case "$*" in
  *--help*) $REAL "$@" | grep -v preserve-digests;;
  *--preserve-digests*) echo unknown flag >&2; exit 1;;
  *) exec $REAL "$@";;
esac"""


@pytest.mark.parametrize("format", ["docker", "oci"])
def test_a_skopeo_that_cannot_preserve_digests_gives_the_same_image(
    registry, store, install, format
):
    built = tiny(f"old {format}", Healthcheck={"Test": ["CMD", "true"]})
    install("skopeo", OLD_SKOPEO)
    image = fetch(store, registry.push(f"old-{format}", built, format=format))
    assert (image.id, text_of(image)) == (built.id, f"old {format}")


@pytest.mark.parametrize("which", ["registry", "private"])
def test_asking_whether_latest_has_moved_downloads_no_manifest(request, store, which):
    registry, name = request.getfixturevalue(which), "unmoved"
    settings = {"login": LOGIN} if which == "private" else {}
    address = registry.push(name, tiny("one"), tiny("other", "linux/s390x"))
    fetch(store, address, **settings)
    before = [each for each in registry.downloads() if "/manifests/" in each]
    assert text_of(fetch(store, address, **settings)) == "one"
    assert [each for each in registry.downloads() if "/manifests/" in each] == before
    registry.push(name, tiny("two"))
    assert text_of(fetch(store, address, **settings)) == "two"


def test_the_question_carries_the_token_that_the_registry_asks_for(tmp_path):

    index, gets = json.dumps({"manifests": []}).encode(), []

    def answer(request):
        challenge = f'Bearer realm="http://{address}/token",service="hub",scope="a,b"'
        if request.path.startswith("/token"):
            respond(request, 200, b'{"token": "pass"}')
        elif request.headers["Authorization"] != "Bearer pass":
            respond(request, 401, headers={"WWW-Authenticate": challenge})
        else:
            gets.extend([request.path] if request.command == "GET" else [])
            body = index if request.command == "GET" else b""
            respond(request, 200, body, {"Docker-Content-Digest": digest_of(index)})

    with scripted_registry(answer) as address:
        store = ImageStore(tmp_path, auth_files=[])
        found = {asyncio.run(store.resolve(f"{address}/web")) for _ in range(3)}
    assert (found, gets) == ({digest_of(index)}, ["/v2/web/manifests/latest"])


def test_a_build_for_a_newer_level_is_taken_only_by_a_processor_that_has_it():
    v2 = "cx16 lahf_lm pni popcnt sse4_1 sse4_2 ssse3"
    plain = acceptable_platforms("", "x86_64")
    levels = [str(each) for each in with_newer_levels(plain, f"{v2} avx".split())]
    assert levels == ["linux/amd64", "linux/amd64/v2", "linux/386"]
    assert with_newer_levels(plain, ["sse2"]) == list(plain)
