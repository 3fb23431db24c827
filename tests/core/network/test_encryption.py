import pytest
from msgspec.structs import replace

from roost.core.network import encryption
from roost.model import commands
from roost.model.encryption import stand_in_key
from tests.core.network.lab import fenced, tenant
from tests.core.world import disconnect, fingerprint, on

NO_WIREGUARD = {"wireguard_key": "", "wireguard_note": "it has none; install wireguard-go"}


@pytest.fixture
def plain(lab):
    lab.do(commands.SetEncryption(False))
    lab.acknowledge()
    lab.acknowledge()
    assert stage(lab) == "off"
    return lab


def stage(world):
    return world.state.cluster.encryption


def say(world, name, **facts):
    world.do(commands.RegisterNode(replace(world.state.nodes[name].fingerprint, **facts)))


def obstacles(world, **behind):
    found = encryption.obstacles(world.state, commands.NoteApplied(world.state.index, behind))
    return {each.node.name: each.reason for each in found}


def test_a_new_cluster_is_encrypted_and_knows_its_nodes_keys(lab):
    assert (stage(lab), lab.state.peers["n1"].key) == ("on", stand_in_key("n1"))
    say(lab, "n1", wireguard_key=stand_in_key("another"))
    assert lab.state.peers["n1"].key == stand_in_key("another")


def test_a_new_leader_leaves_it_off(plain):
    plain.do(commands.BeginTerm(""))
    assert (stage(plain), plain.state.cluster.wants_encryption) == ("off", False)


def test_each_stage_waits_for_every_node_even_across_a_new_leader(plain):
    plain.do(commands.SetEncryption(True))
    for expected in "preparing", "switching":
        plain.acknowledge("n1", "n2")
        plain.restart()
        assert stage(plain) == expected
        assert obstacles(plain, n3=0) == {"n3": "it has yet to confirm"}
        plain.acknowledge()
    assert stage(plain) == "on"


def test_asking_for_what_is_so_writes_nothing(lab):
    assert lab.step(commands.SetEncryption(True)).batch is None


def test_no_node_sends_encrypted_before_all_have_had_their_handshakes(plain):
    plain.do(commands.SetEncryption(True))
    say(plain, "n1", unreached_peers=("n2",))
    say(plain, "n3", network_fault="another program has UDP port 4647")
    plain.acknowledge()
    assert obstacles(plain) == {
        "n1": "it has no handshake with node n2; is UDP port 4647 open?",
        "n3": "another program has UDP port 4647",
    }
    say(plain, "n1", unreached_peers=())
    plain.acknowledge()
    assert stage(plain) == "preparing"
    say(plain, "n3", network_fault="")
    plain.acknowledge()
    assert stage(plain) == "switching"


def test_a_switch_that_is_held_up_can_be_called_off(plain):
    plain.do(commands.SetEncryption(True))
    say(plain, "n1", unreached_peers=("n2",))
    plain.do(commands.SetEncryption(False))
    plain.acknowledge()
    assert stage(plain) == "off"


def test_a_node_that_is_down_is_fenced_and_a_disconnected_one_is_waited_for(plain):
    plain.deploy(tenant(Disconnect=disconnect(), Constraints=on("n2")))
    plain.silence("n1", "n2")
    plain.do(commands.SetEncryption(True))
    plain.acknowledge()
    assert (stage(plain), fenced(plain)) == ("preparing", ["n1"])
    assert obstacles(plain, n1=0, n2=0) == {"n2": "it is disconnected"}
    plain.revive("n2")
    plain.acknowledge()
    plain.acknowledge()
    assert (stage(plain), fenced(plain)) == ("on", ["n1"])


def test_it_is_not_turned_on_while_that_would_cut_a_node_off(plain):
    say(plain, "n2", **NO_WIREGUARD)
    with pytest.raises(
        commands.Refused, match="cut off node n2: it has none; install wireguard-go"
    ):
        plain.do(commands.SetEncryption(True))
    assert (plain.state.cluster.wants_encryption, list(obstacles(plain))) == (False, ["n2"])


@pytest.mark.parametrize(
    ("facts", "note"),
    [
        (NO_WIREGUARD, "it has none; install wireguard-go"),
        ({"wireguard_key": ""}, "its agent is too old for WireGuard; upgrade it"),
        ({"wireguard_key": "key\nremove=true"}, "its WireGuard key is not valid"),
        ({"wireguard_key": stand_in_key("n1")}, "another node has its WireGuard key"),
    ],
)
def test_a_node_that_cannot_encrypt_gets_no_overlay_work_and_says_why(lab, facts, note):
    lab.add_nodes("n4", bridge=True, overlay=True, **facts)
    lab.submit(tenant(Constraints=on("n4")))
    assert (lab.live(), lab.state.peers.get("n4")) == ([], None)
    assert obstacles(lab)["n4"].startswith(f"the overlay is encrypted, and {note}")


def test_a_node_that_loses_wireguard_is_fenced(lab):
    lab.deploy(tenant(Constraints=on("n1")))
    say(lab, "n1", **NO_WIREGUARD)
    assert fenced(lab) == ["n1"]


def test_a_node_on_loopback_needs_no_wireguard(lab):
    node = fingerprint("dev", bridge=True, overlay=True, **NO_WIREGUARD)
    lab.do(commands.RegisterNode(replace(node, address="127.0.0.1")))
    assert len(lab.deploy(tenant(Constraints=on("dev")))) == 1
