"""The keyring's routes, as Nomad's clients use them."""

import pytest

from roost.formats.compose.packing import pack
from tests.api.calls import ask
from tests.api.routes.test_contents import body as upload
from tests.api.tenants import Holder, token
from tests.conformance.cluster import wait

KEYRING = "/v1/operator/keyring"


def states(cluster):
    return {each["KeyID"]: each["State"] for each in cluster.get(f"{KEYRING}/keys")}


def active(cluster):
    (found,) = (key for key, state in states(cluster).items() if state == "active")
    return found


@pytest.mark.needs_nomad
def test_nomad_lists_rotates_and_removes_keys_and_no_value_is_lost(one_node):
    def keyring(*words, **options):
        return one_node.nomad("operator", "root", "keyring", *words, **options)

    first = active(one_node)
    written = one_node.put("/v1/var/kept", {"Items": {"a": "b"}})
    assert "active" in keyring("rotate", "-now")
    assert states(one_node)[first] == "inactive"
    assert first in keyring("list", "-verbose")
    assert "still encrypts" in keyring("remove", first, exits=(1,))
    assert "rotate first" in keyring("remove", "-force", active(one_node), exits=(1,))
    keyring("remove", "-force", first)
    assert first not in states(one_node)

    second = active(one_node)
    keyring("rotate", "-now", "-full")
    wait(lambda: states(one_node)[second] == "inactive", "everything to be encrypted again")
    keyring("remove", second)
    assert one_node.get("/v1/var/kept") == written
    assert "use -now" in keyring("rotate", "-prepublish", "1h", exits=(1,))


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        ('policy = "read"', {"list"}),
        ('policy = "write"', {"list", "rotate", "remove"}),
        ('capabilities = ["keyring-read"]', {"list"}),
        ('capabilities = ["keyring-rotate"]', {"rotate"}),
        ('capabilities = ["keyring-delete"]', {"remove"}),
        ('capabilities = ["keyring-read", "deny"]', set()),
    ],
)
def test_each_right_opens_only_its_own_routes(one_node, rule, allowed):
    holder = token(one_node, f"operator {{ {rule} }}")
    calls = {
        "list": ("GET", f"{KEYRING}/keys"),
        "rotate": ("PUT", f"{KEYRING}/rotate"),
        "remove": ("DELETE", f"{KEYRING}/key/none"),
        "leave servers behind": ("PUT", f"{KEYRING}/rotate?force=true"),
        "rotate the authority": ("PUT", "/v1/operator/authority/rotate"),
    }
    assert {name for name, call in calls.items() if holder(*call).status != 403} == allowed


def test_a_projects_files_move_to_the_new_key(one_node, tmp_path):
    (tmp_path / "file").write_text("kept")
    packed = pack(tmp_path, "file", b"")
    whole, (digest,) = upload(packed.manifest, *packed.chunks.values()), packed.chunks
    assert ask(one_node, "PUT", f"/v1/content/{packed.digest}", whole).status == 200
    old = active(one_node)

    one_node.roost("keyring", "rotate")
    one_node.delete(f"{KEYRING}/key/{old}")

    assert ask(one_node, "GET", f"/v1/content/{digest}").text == "kept"


def test_bad_input_changes_nothing(one_node):
    before, administrator = active(one_node), Holder(one_node, one_node.token)
    for query in ("algo=rot13", "full=perhaps", "publish_time=soon"):
        assert administrator("PUT", f"{KEYRING}/rotate?{query}").status == 400
    for body in (None, "short", "long" * 20, "longer" * 2000):
        assert administrator("PUT", "/internal/root-key", body).status == 403
    assert "does not use TLS" in one_node.roost("authority", "rotate", exits=(1,))
    assert active(one_node) == before
