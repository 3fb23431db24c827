import stat

import pytest

from tests.cli.terminal import Terminal
from tests.conformance.cluster import end_processes_in, wait
from tests.conformance.jobs import job, runs
from tests.conformance.secured import Secured
from tests.node.samples import alive, lines


def secured(tmp_path_factory):
    cluster = Secured(tmp_path_factory.mktemp("cluster"), heartbeat_timeout=120)
    yield cluster
    cluster.server.kill()


ours = pytest.fixture(secured, scope="module", name="ours")
theirs = pytest.fixture(secured, scope="module", name="theirs")


@pytest.fixture
def machine(tmp_path):
    yield Terminal(tmp_path)
    end_processes_in(tmp_path)


def token_of(cluster, **wish):
    return cluster.put("/v1/join-token", wish)["Token"]


def node(machine, cluster, *flags):
    place = ("--data-dir", machine.home / "node")
    return "node", "--server", cluster.address, *place, "--enable-raw-exec", *flags


def test_a_first_start_that_cannot_join_ends_with_the_reason(machine, ours, theirs):
    for flags, words in [
        (("--join", "roost-join-123"), "--join: that is not a whole join token"),
        (("--join", token_of(ours)[:-32] + "0" * 32), "the join token is unknown"),
        (("--join", token_of(ours, TTL=1)), "the join token has expired"),
        (("--join", token_of(theirs)), "is not the one that the join token pins"),
        (("--ca-file", theirs.authority_file), "does not trust the certificate"),
        (("--ca-file", ours.authority_file), "needs a token"),
    ]:
        assert words in machine(*node(machine, ours, *flags), exits=1).err
    assert not (machine.home / "node/credential.json").exists()


def test_a_joined_node_keeps_its_identity_and_task_whatever_befalls_its_credential(
    machine, ours, theirs
):
    token, kept = token_of(ours), machine.home / "node/credential.json"
    inviting = machine.with_env(ROOST_JOIN_TOKEN=token, COPY=token)
    with inviting.background(*node(machine, ours)) as agent:
        agent.prints("has joined")
        ours.submit(job("web", script="env > local/env; echo $$ > local/pid; exec sleep 600"))
        [allocation] = runs(ours, "web", 1)
    local, node_id = (
        machine.home / f"node/alloc/{allocation['ID']}/main/local",
        allocation["NodeID"],
    )
    [pid] = wait(lambda: lines(local / "pid"), "the task")
    assert token[-32:] not in (local / "env").read_text()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    credential = kept.read_text()

    with machine.background(*node(machine, theirs, "--join", token_of(theirs))) as agent:
        agent.prints("not joining .* it serves the cluster")
    assert (kept.read_text(), theirs.get("/v1/nodes")) == (credential, [])

    with machine.background(*node(machine, ours)) as agent:
        agent.prints("has joined")
        ours.put(f"/v1/node/{node_id}/revoke")
        agent.prints("refused this node's credential")

    (machine.home / "token").write_text(token_of(ours, NodeID=node_id) + "\n")
    with machine.background(*node(machine, ours, "--join-file", "token")) as agent:
        agent.prints("has joined")
        assert [each["ID"] for each in ours.get("/v1/nodes")] == [node_id]
        assert kept.read_text() != credential
        assert alive(pid)
