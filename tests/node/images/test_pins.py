"""Resolving a tag, and fetching what it meant then."""

import pytest
import uvloop

from roost.node.images import ImageError
from roost.node.images.logins import as_auth_file
from tests.node.images.kit import LOGIN, contents, failure, fetch, needs_tools, text_of, tiny

pytestmark = needs_tools


def resolve(store, name):
    return uvloop.run(store.resolve(name))


def test_a_tag_resolves_to_what_it_means_now_and_nothing_is_downloaded(store, registry, folder):
    name = registry.push("moving:1", tiny("old"))
    fetch(store, name)
    blobs = contents(folder / "blobs/sha256")
    digest = registry.push_for_digest("moving:1", tiny("new"))

    assert resolve(store, name) == digest
    assert (contents(folder / "blobs/sha256"), contents(folder / "work")) == (blobs, [])


def test_a_pin_of_an_index_gives_each_platform_its_own_build(store, registry):
    builds = [tiny(each, f"linux/{each}") for each in ("s390x", "riscv64")]
    digest = registry.push_for_digest("both:1", *builds)
    name = f"{registry.address}/both:1"

    assert resolve(store, name) == digest  # Though it has no build for this node.
    for each in ("s390x", "riscv64"):
        image = fetch(store, name, digest=digest, platform=f"linux/{each}")
        assert (text_of(image), image.digest) == (each, digest)


def test_a_tag_is_resolved_with_the_nodes_login(store, private, auth_file):
    digest = private.push_for_digest("closed:1", tiny("secret"))
    name = f"{private.address}/closed:1"
    with pytest.raises(ImageError, match="wants a login"):
        resolve(store, name)

    auth_file.write_bytes(as_auth_file(private.address, LOGIN))

    assert resolve(store, name) == digest


def test_a_pin_outranks_the_tag_and_does_not_change_it_for_others(store, registry):
    digest = registry.push_for_digest("pinned:1", tiny("old"))
    name = registry.push("pinned:1", tiny("new"))

    assert text_of(fetch(store, name, digest=digest)) == "old"
    assert text_of(fetch(store, name)) == "new"
    assert text_of(fetch(store, name, digest=digest)) == "old"


def test_in_an_outage_the_last_pin_stands_in_for_its_tag_but_for_no_other_pin(store, own_registry):
    other = own_registry.push_for_digest("web:1", tiny("old"))
    digest = own_registry.push_for_digest("web:1", tiny("new"))
    name = f"{own_registry.address}/web:1"
    fetch(store, name, digest=digest)
    own_registry.close()

    assert fetch(store, name, digest=digest).note == ""
    stand_in = fetch(store, name)
    assert (text_of(stand_in), "may be out of date" in stand_in.note) == ("new", True)
    assert f"web:1@{other}" in str(failure(store, name, digest=other))
