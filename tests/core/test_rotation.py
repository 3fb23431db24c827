"""What the core allows of a rotation. Keys and certificates are only bytes to it."""

import pytest
from msgspec.structs import replace

from roost.core.commands.authority import MAX_BRIDGES
from roost.core.keys import key_use, nodes_on_old_authority
from roost.model import commands, rotation
from roost.model.commands import Conflict, NotFound, Refused, Unavailable
from roost.model.credentials import Successor, pin_of
from roost.model.stack_records import SealedFile
from roost.model.variable import WrappedKey
from tests.core.test_stacks import KEY, apply, reading, service
from tests.core.world import fingerprint


@pytest.fixture
def world(world):
    world.do(commands.AddKey(WrappedKey("k1", b"by the first root")))
    return world


def propose(world, key_id, **options):
    world.do(rotation.BeginRotation(key_id, **options), rotation.ProposeRootKey(key_id, "digest"))


def switching(world, key_id, holders=()):
    ids = [*(each.id for each in world.state.cluster.keyring), key_id]
    return rotation.SwitchRootKey("digest", holders, tuple(WrappedKey(e, b"anew") for e in ids))


def rotate(world, key_id, **options):
    propose(world, key_id, **options)
    world.do(switching(world, key_id))


def put(world, path, key_id, sealed):
    world.do(commands.PutVariable("default", path, key_id, sealed))


def keys(world):
    return [each.id for each in world.state.cluster.keyring]


def rotate_authority(world, old, new):
    world.do(rotation.PrepareAuthority(Successor(new, "k1", new.encode())))
    world.do(rotation.SwitchAuthority(old, new, f"{old} to {new}"))


def test_the_root_key_changes_only_once_every_known_server_holds_it(world):
    world.do(rotation.NoteServers(("a", "b")), rotation.NoteServers(("a",)))
    propose(world, "k2")
    with pytest.raises(Conflict, match="server at b has not stored"):
        world.do(switching(world, "k2", ("a",)))
    world.do(switching(world, "k2", ("a", "b")))
    assert keys(world) == ["k1", "k2"]
    assert {each.wrapped for each in world.state.cluster.keyring} == {b"anew"}


def test_a_second_request_joins_the_first_and_can_leave_absent_servers_behind(world):
    world.do(rotation.NoteServers(("a", "b")))
    propose(world, "k2", is_full=True)
    world.do(rotation.BeginRotation("unused", skips_absent=True), switching(world, "k2", ("a",)))
    assert keys(world) == ["k1", "k2"]
    assert world.state.cluster.key_holders == ("a",)
    assert world.state.cluster.keyring[0].is_rekeying


def test_no_switch_to_a_key_that_is_no_longer_proposed_or_that_would_lose_a_data_key(world):
    propose(world, "k2")
    switch = switching(world, "k2")
    with pytest.raises(Conflict, match="data keys have changed"):
        world.do(replace(switch, keyring=switch.keyring[1:]))
    for change in (rotation.ProposeRootKey("k2", "another"), rotation.RemoveKey("k2")):
        with pytest.raises(Conflict, match="no longer proposed"):
            world.do(change, switch)
    assert (keys(world), world.state.cluster.rotation) == (["k1"], None)


def test_a_first_key_that_comes_late_is_not_added(world):
    rotate(world, "k2")
    world.do(commands.AddKey(WrappedKey("late", b"by the first root")))
    assert keys(world) == ["k1", "k2"]


def test_a_rotation_drops_the_old_keys_that_nothing_uses(world):
    put(world, "a", "k1", b"old")
    for key_id in ("k2", "k3", "k4"):
        rotate(world, key_id)
    assert keys(world) == ["k1", "k3", "k4"]
    with pytest.raises(Unavailable, match="keyring changed"):
        put(world, "b", "k2", b"late")


def test_only_a_key_that_nothing_needs_is_removed(world):
    put(world, "a", "k1", b"old")
    rotate(world, "k2")
    refusals = {"k1": (Conflict, "1 value"), "k2": (Refused, "active"), "k": (NotFound, "found")}
    for key_id, (kind, words) in refusals.items():
        with pytest.raises(kind, match=words):
            world.do(rotation.RemoveKey(key_id))
    put(world, "a", "k2", b"new")
    world.do(rotation.RemoveKey("k1"))
    assert keys(world) == ["k2"]


def test_resealing_changes_no_index_and_undoes_no_later_write(world):
    put(world, "a", "k1", b"a")
    put(world, "b", "k1", b"b")
    before = world.state.variables["default/a"]
    rotate(world, "k2", is_full=True)
    put(world, "b", "k1", b"later")

    resealing = rotation.Reseal("k2", ("default/a", "default/b"), {b"a": b"A", b"b": b"B"})
    world.do(resealing, rotation.EndRekeying())

    assert world.state.variables["default/a"] == replace(before, key_id="k2", sealed=b"A")
    assert world.state.variables["default/b"].sealed == b"later"
    assert world.state.cluster.keyring[0].is_rekeying


def test_resealing_a_stacks_file_makes_no_revision(world):
    file = SealedFile("roost/files/a/1", "k1", b"old")
    reader = service("a", task=reading(file.path))
    apply(world, reader, files=(file,))
    rotate(world, "k2", is_full=True)

    world.do(rotation.Reseal("k2", (f"default/{file.path}",), {b"old": b"new"}))
    apply(world, reader, files=(replace(file, key_id="k2", sealed=b"sent again"),))

    assert key_use(world.state) == {"k2": 2}
    assert world.state.stacks[KEY].revision == 1


def test_a_new_authority_revokes_join_tokens_and_keeps_a_few_bridges(world):
    world.do(commands.FoundAuthority("0", "k1", b"0"), commands.Invite("id", "digest", 2**62))
    for number in range(MAX_BRIDGES + 1):
        rotate_authority(world, str(number), str(number + 1))
    (authority,) = world.state.authorities
    assert authority.bridges == ("4 to 5", "3 to 4", "2 to 3", "1 to 2")
    assert authority.retired == tuple(pin_of(b"%d" % number) for number in range(5))
    assert not world.state.invitations
    with pytest.raises(Conflict, match="just been replaced"):
        rotate_authority(world, "4", "6")


def test_bridges_stay_while_a_node_needs_them(world):
    world.do(commands.FoundAuthority("old", "k1", b"old"))
    world.add_nodes("behind", "ahead", "revoked")
    assert not nodes_on_old_authority(world.state)
    rotate_authority(world, "old", "new")
    world.do(commands.RegisterNode(fingerprint("ahead", retired_authority=pin_of(b"old"))))
    world.do(commands.RevokeNode("revoked"))

    with pytest.raises(Conflict, match='shut out the node "behind", which'):
        world.do(rotation.DropBridges())
    world.do(rotation.DropBridges(force=True))
    assert [each.bridges for each in world.state.authorities] == [()]
