"""A rolling restart belongs to the server, and outlives whatever else is restarted."""

from contextlib import closing

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ROOST, Cluster, wait
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE, upgrade

pytestmark = pytest.mark.beyond_nomad("Nomad's command line paces its restarts")


def restarts_by_node(cluster):
    running = cluster.running("web")
    return sorted((a["NodeName"], a["TaskStates"]["main"]["Restarts"]) for a in running)


def test_a_restart_outlives_its_command_the_server_and_the_agent(tmp_path):
    with closing(Cluster(tmp_path, heartbeat_timeout=30)) as cluster:
        node = cluster.add_node("n1")
        cluster.submit(jobs.job("web", jobs.update(), count=3))
        jobs.deployment(cluster, "web", 0, "successful")
        cluster.roost("job", "restart", "--detach", "--batch-wait", "2s", "web")

        for agent in (node, cluster.server):
            agent.kill()
            agent.start()
        cluster.wait_for_leader()

        wait(lambda: cluster.get("/v1/job/web/restarts")[0]["Status"] == "successful", "its end")
        assert restarts_by_node(cluster) == [("n1", 1)] * 3


@NEEDS_LAST_RELEASE
def test_a_node_of_the_last_release_is_named_and_the_others_are_restarted(tmp_path):
    with closing(Cluster(tmp_path, heartbeat_timeout=30, program=LAST_RELEASE)) as cluster:
        new, _ = cluster.add_nodes("new", "old")
        upgrade(cluster.server)
        cluster.program = ROOST
        cluster.wait_for_leader()
        upgrade(new)
        cluster.submit(jobs.job("web", jobs.update(), jobs.ONE_PER_NODE, count=2))
        jobs.deployment(cluster, "web", 0, "successful")

        cluster.roost("job", "restart", "web", exits=(1,))

        (restart,) = cluster.get("/v1/job/web/restarts")
        assert "on old) is on a node whose Roost is too old" in restart["StatusDescription"]
        assert restarts_by_node(cluster) == [("new", 1), ("old", 0)]
