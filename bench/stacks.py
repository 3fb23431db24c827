"""A living cluster of stacks: deploy and update them all, lose a tenth of the nodes, remove them.

Each stack has a network of its own, on which `web` and `db` have their names. `web` is published,
unless --published says otherwise, so every node hears of its replicas.

usage: tests/isolated python -m bench.stacks
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from bench.living import LivingCluster
from bench.measure import SHARE, Bench
from tests.conformance.jobs import block, job, update

REPLICAS = {"web": 4, "db": 1}
FIRST_PORT = 10_000


def overlay_job(
    network: str, service: str, port: int = 0, healthy_after: str = "1s", **options: Any
) -> str:
    published = [block('port "http"', static=port, to=80, host_network="ingress")] if port else []
    blocks = block("network", *published, mode=f"overlay/{network}"), block("service", name=service)
    return job(service, update(max_parallel=1, min_healthy_time=healthy_after), *blocks, **options)


def stack_body(bench: Bench, name: str, release: int, port: int) -> bytes:
    network, jobs = f"{name}_default", []
    for service, count in REPLICAS.items():
        hcl = overlay_job(
            network, service, port * (service == "web"), count=count, release=release, **SHARE
        )
        jobs.append(json.loads(bench.prepare(hcl, f"{name}_{service}")[0])["Job"])
    return json.dumps({"Jobs": jobs, "Networks": [{"Name": network}]}).encode()


class LivingStacks(LivingCluster):
    def run(self) -> None:
        self.names = [f"stack{number}" for number in range(self.options.jobs)]
        self.join()
        before = self.nodes()
        for version, name in enumerate(("deploy", "update")):
            bodies = {
                stack: stack_body(self.bench, stack, version, self.port_of(number))
                for number, stack in enumerate(self.names)
            }
            with self.phase(name):
                self.deploy_stacks(bodies, version)
        doomed = {id for id, node in before.items() if self.is_doomed(node)}
        assert doomed & self.verify_addresses(), "the nodes that are to be lost hold nothing"
        with self.phase("loss"):
            self.fleets.pop().kill()
            self.until(lambda: not doomed & self.bench.ready_nodes(), "the nodes to be down")
            self.until(self.all_run, "what was lost to be replaced")
        assert not doomed & self.verify_addresses(), "replicas are on lost nodes"
        assert len(self.bench.ready_nodes()) == self.survivors, "healthy nodes were marked down"
        with self.phase("remove"):
            for id in doomed:  # Or their addresses would stay in quarantine, and keep the networks.
                self.cluster.put(f"/v1/node/{id}/purge")
            for stack in self.names:
                self.cluster.delete(f"/v1/stack/{stack}")
            self.until(lambda: not self.bench.call("GET", "/v1/stacks"), "the stacks to be gone")
        (left,) = self.bench.call("GET", "/v1/networks")
        assert (left["Name"], left["Free"]) == ("ingress", left["Size"]), f"{left} is left"

    def port_of(self, number: int) -> int:
        return FIRST_PORT + number if number < self.options.published else 0

    def deploy_stacks(self, bodies: dict[str, bytes], version: int) -> None:
        for stack, body in bodies.items():
            self.bench.call("PUT", f"/v1/stack/{stack}", body)
        self.await_deployments(version, len(bodies) * len(REPLICAS))

    def all_run(self) -> bool:
        return self.bench.count_all("Running") == sum(REPLICAS.values()) * len(self.names)

    def verify_addresses(self) -> set[str]:
        """Check that each replica runs, with an address of its own. Returns their nodes."""
        nodes = set()
        for stack in self.names:
            leases = self.bench.call("GET", f"/v1/network/{stack}_default")["Leases"]
            held = [each for each in leases if each["State"] == "held"]
            found = Counter((each["JobID"], each["ClientStatus"]) for each in held)
            wanted = {(f"{stack}_{name}", "running"): count for name, count in REPLICAS.items()}
            assert found == wanted, f"{stack} has {found}"
            nodes |= {each["NodeID"] for each in held}
        return nodes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\nusage")[0])
    for flag, name, default, meaning in (
        ("--nodes", "nodes", 1000, "simulated nodes"),
        ("--stacks", "jobs", 200, "stacks, which are all updated at once"),
        ("--published", "published", 200, "the most stacks that publish a port"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, dest=name, type=int, default=default, metavar="N", help=text)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here")
    options = parser.parse_args()
    if options.nodes < 10 or not 0 < options.jobs <= 2 * options.nodes:
        parser.error("--nodes must be at least 10, and --stacks from 1 to twice as many")
    with tempfile.TemporaryDirectory(prefix="stacks-") as root:
        living = LivingStacks(Path(root), options)
        try:
            living.run()
        finally:
            living.close()
    if options.json:
        options.json.write_text(json.dumps(living.phases, indent=1) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
