"""A copy of a running node's data folder, and nodes that ask for pools, with real agents."""

import shutil

import pytest

from tests.conformance.cluster import ROOST, Agent, wait
from tests.conformance.jobs import job, runs

pytestmark = pytest.mark.beyond_nomad("Nomad believes what a node says of itself")


def log_of(agent):
    return (agent.home / "agent.log").read_text()


def test_a_copy_of_a_busy_node_starts_no_task_and_stays_out_when_the_original_stops(cluster):
    original, starts = cluster.add_node("n1"), cluster.root / "starts"
    cluster.submit(job("solo", script=f"echo start >> {starts}; exec sleep 600"))
    runs(cluster, "solo", 1)
    home = cluster.root / "clone"
    shutil.copytree(original.home, home, ignore=shutil.ignore_patterns("keeper", "*.sock", "*.log"))
    argv = [word.replace(str(original.home), str(home)) for word in original.argv]

    clone = cluster.nodes["clone"] = Agent("clone", home, argv, original.env)

    assert clone.process.wait(30) == 1
    assert 'a copy of that of the node "n1"' in log_of(clone)
    assert "refused a clone" in log_of(cluster.server)
    original.kill()
    clone.start()
    assert clone.process.wait(30) == 1
    assert starts.read_text() == "start\n"


def test_a_node_joins_the_pool_of_its_token_and_is_told_if_it_asks_for_another(cluster):
    def start(name, *flags):
        (home := cluster.root / name).mkdir()
        argv = [*ROOST, "node", "--server", cluster.address, "--data-dir", str(home / "data")]
        argv += ["--name", name, "--join", token, "--enable-raw-exec", *flags]
        cluster.nodes[name] = Agent(name, home, argv, cluster.env)
        return cluster.nodes[name]

    for pool in ("gpu", "pay"):
        cluster.put(f"/v1/node/pool/{pool}", {"Name": pool})
    token = cluster.roost("join-token", "create", "--node-pool", "gpu").split()[0]
    greedy, modest = start("greedy", "--node-pool", "pay"), start("modest", "--node-pool", "gpu")

    assert greedy.process.wait(30) == 1
    assert 'its join token is for "gpu"' in log_of(greedy)
    (node,) = wait(lambda: cluster.get("/v1/nodes"), "the node")
    assert (node["Name"], node["NodePool"]) == ("modest", "gpu")
    cluster.roost("node", "pool", "move", "modest", "pay")
    wait(lambda: "--node-pool is ignored" in log_of(modest), "the node to hear of its move")
    assert cluster.get(f"/v1/node/{node['ID']}")["NodePool"] == "pay"
