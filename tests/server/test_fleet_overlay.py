"""Simulated nodes on a real server's overlay."""

from tests.conformance.cluster import ROOST, Agent, Cluster, wait
from tests.conformance.jobs import block, job


def test_fleet_nodes_serve_a_published_service_and_give_its_addresses_back(tmp_path):
    cluster = Cluster(tmp_path, "roost", 60)
    try:
        (home := tmp_path / "fleet").mkdir()
        cluster.nodes["fleet"] = Agent("fleet", home, [*ROOST, "fleet", "--count=5"], cluster.env)
        cluster.put("/v1/network/app")
        port = block('port "http"', static=8080, host_network="ingress")
        blocks = block("network", port, mode="overlay/app"), block("service", name="web")
        cluster.submit(job("web", *blocks, count=3))

        def serving():
            return [len(each["Replicas"]) for each in cluster.get("/v1/network/app")["Services"]]

        wait(lambda: serving() == [3], "three replicas to serve")
        cluster.delete("/v1/job/web")
        wait(lambda: not cluster.get("/v1/network/app")["Held"], "the addresses to be free")
    finally:
        cluster.close()
