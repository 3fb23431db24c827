import os

import pytest

from roost.formats.compose.packing import pack
from tests.api.calls import ask, refusal
from tests.api.tenants import credential, rule, token


@pytest.fixture
def packed(tmp_path):
    (tmp_path / "file").write_text(os.urandom(2**19).hex())
    return pack(tmp_path, "file", b"")


def body(*pieces):
    return b"".join(len(each).to_bytes(4) + each for each in (*pieces, b""))


def missing(cluster, packed):
    digests = [packed.digest, *packed.chunks]
    return len(cluster.put("/v1/contents/missing", {"Digests": digests})["Missing"])


def test_an_upload_that_is_cut_off_or_wrong_leaves_nothing(one_node, packed):
    path, chunks = f"/v1/content/{packed.digest}", list(packed.chunks.values())
    for wrong, message in [
        (body(packed.manifest, *chunks)[:-10], "cut off"),
        (body(packed.manifest, chunks[0]), "lacks 1 of its manifest's chunks"),
        (body(packed.manifest, *chunks, b"stray"), "does not list"),
        (body(*chunks), "does not begin with the manifest"),
    ]:
        assert message in refusal(one_node, "PUT", path, wrong)
    assert missing(one_node, packed) == 3


def test_content_outlasts_a_restart_and_is_not_on_disk_in_the_clear(one_node, packed):
    whole = body(packed.manifest, *packed.chunks.values())
    assert ask(one_node, "PUT", f"/v1/content/{packed.digest}", whole).status == 200
    one_node.server.start()
    one_node.wait_for_leader()

    digest, chunk = next(iter(packed.chunks.items()))
    assert ask(one_node, "GET", f"/v1/content/{digest}").text == chunk.decode()
    journals = list(one_node.server.home.rglob("journal.db*"))
    assert journals
    assert not any(chunk[:40] in each.read_bytes() for each in journals)


def test_of_tokens_only_a_submitters_reads_content(one_node, packed):
    path = f"/v1/content/{packed.digest}"
    ask(one_node, "PUT", path, body(packed.manifest, *packed.chunks.values()))
    readers = {
        token(one_node, rule("default", "submit-job")): 200,
        token(one_node, rule("default", "read-job", "list-jobs")): 403,
        token(one_node, rule("other", "submit-job")): 403,
        credential(one_node, "idle"): 403,
    }
    assert {each: each("GET", path).status for each in readers} == readers
