"""A living cluster: roll an update over every allocation, then lose a tenth of the nodes at once.

The nodes are simulated, but each runs the real session and runner on a WebSocket of its own. The
server has its default heartbeat timeout, and spreads the work so that every node has its share.

usage: tests/isolated python -m bench.living
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.measure import (
    ALLOCATIONS_PER_NODE,
    NODE_CPU,
    NODE_MEMORY,
    PATIENCE,
    RACKS,
    SHARE,
    Bench,
    Figures,
    cpu_seconds,
    total,
    tree,
)
from roost.cli.daemon.run import run_daemon
from roost.sim.fleet import FleetConfig, run_fleet
from tests.conformance.cluster import ROOST, Agent, Cluster
from tests.conformance.jobs import Json, job, update

HEARTBEAT_TIMEOUT_S = 20
LAG = "roost.loop.lag_seconds"
MOST_LAG_MS = 100
POLL_S = 0.5

Histogram = Counter[float]  # How many probes were late by at most so many seconds.


def lags_so_far(bench: Bench) -> Histogram:
    samples = bench.call("GET", "/v1/metrics")["Samples"]
    buckets = next(each["Buckets"] for each in samples if each["Name"] == LAG)
    return Counter({float(bound): count for bound, count in buckets.items()})


def describe(figures: Figures) -> str:
    return "  ".join(f"{name} {round(value, 1):.10g}" for name, value in figures.items())


def percentile_ms(lags: Histogram, share: float) -> float:
    """The bound of the bucket that it falls in."""
    return 1000 * min(bound for bound in lags if lags[bound] >= share * max(lags.values()))


class LivingCluster:
    def __init__(self, root: Path, options: argparse.Namespace) -> None:
        self.bench = Bench(root)
        self.bench.cluster = self.cluster = Cluster(root, "roost", HEARTBEAT_TIMEOUT_S)
        self.options = options
        self.names = [f"job{number}" for number in range(options.jobs)]
        self.survivors = options.nodes - options.nodes // 10
        self.fleets: list[Agent] = []
        self.phases: dict[str, Figures] = {}
        self.lags: Histogram = Counter()

    def run(self) -> None:
        self.join()
        before = self.nodes()
        with self.phase("start"):
            self.deploy(version=0)
        with self.phase("update"):
            self.deploy(version=1)
        doomed = {id for id, node in before.items() if self.is_doomed(node)}
        held = sum(each["NodeID"] in doomed for each in self.verify(before.keys()))
        assert held, "the nodes that are to be lost hold nothing"
        with self.phase("loss"):
            self.fleets.pop().kill()
            self.until(lambda: self.bench.count_all("Lost") >= held, "the loss to be noticed")
            self.until(lambda: not doomed & self.bench.ready_nodes(), "the nodes to be down")
            self.until(self.all_run, "what was lost to be replaced")
        # More are lost than were held if replacements go to nodes that have yet to time out.
        self.phases["loss"] |= {"held": held, "lost": self.bench.count_all("Lost")}
        self.verify(before.keys() - doomed)
        for id, node in self.nodes().items():
            # Going down and coming back would have changed its index.
            untouched = node["ModifyIndex"] == before[id]["ModifyIndex"]
            assert untouched or id in doomed, f"{node['Name']} was marked down"

    def join(self) -> None:
        path = "/v1/operator/scheduler/configuration"
        settings = self.cluster.get(path)["SchedulerConfig"]
        self.cluster.put(path, settings | {"SchedulerAlgorithm": "spread"})
        fleet = [*ROOST, "fleet", "--count", str(self.survivors), "--racks", str(RACKS)]
        fleet += ["--cpu", str(NODE_CPU), "--memory", str(NODE_MEMORY)]
        doomed = [sys.executable, "-m", "bench.living", "--nodes", str(self.options.nodes)]
        doomed += ["--be-nodes-from", str(self.survivors)]
        for name, argv in (("fleet", fleet), ("doomed", doomed)):
            (self.bench.root / name).mkdir()
            self.fleets.append(Agent(name, self.bench.root / name, argv, self.cluster.env))
        self.until(lambda: len(self.bench.ready_nodes()) == self.options.nodes, "the nodes to join")

    def deploy(self, version: int) -> None:
        """Every job at once."""
        policy = update(max_parallel=self.options.max_parallel, min_healthy_time="1s")
        hcl = job("job", policy, count=self.options.count, release=version, **SHARE)
        for body in self.bench.prepare(hcl, *self.names):
            self.bench.submit(body)
        self.await_deployments(version, len(self.names))

    def await_deployments(self, version: int, count: int) -> None:
        def deployed() -> bool:
            found = self.bench.call("GET", "/v1/deployments")
            statuses = Counter(each["Status"] for each in found if each["JobVersion"] == version)
            assert statuses.keys() <= {"running", "successful"}, f"deployments are {statuses}"
            assert not self.bench.count_all("Lost"), "healthy nodes were marked down"
            return statuses["successful"] == count

        self.until(deployed, f"version {version} to be healthy")

    def verify(self, nodes: set[str]) -> list[Json]:
        """Check that each slot has one allocation, of the update, running on one of `nodes`."""
        running = []
        for name in self.names:
            found = self.bench.call("GET", f"/v1/job/{name}/allocations")
            live = [each for each in found if each["ClientStatus"] not in ("complete", "lost")]
            states = Counter((a["JobVersion"], a["DesiredStatus"], a["ClientStatus"]) for a in live)
            assert states == {(1, "run", "running"): self.options.count}, f"{name} has {states}"
            assert len({each["Name"] for each in live}) == len(live), f"{name} has a slot twice"
            lost_on = {each["NodeID"] for each in found if each["ClientStatus"] == "lost"}
            assert lost_on.isdisjoint(nodes), f"{name} lost allocations on healthy nodes"
            running += [{"NodeID": each["NodeID"]} for each in live]
        assert {each["NodeID"] for each in running} <= nodes, "allocations are on lost nodes"
        return running

    def all_run(self) -> bool:
        return self.bench.count_all("Running") == self.options.count * len(self.names)

    def is_doomed(self, node: Json) -> bool:
        return int(node["Name"].removeprefix("sim-")) >= self.survivors

    def nodes(self) -> dict[str, Json]:
        return {each["ID"]: each for each in self.bench.call("GET", "/v1/nodes")}

    def until(self, check: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not check():
            assert all(each.process.poll() is None for each in self.fleets), "a fleet ended"
            assert time.monotonic() < deadline, f"timed out waiting for {what}"
            time.sleep(POLL_S)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        def fleets_cpu_s() -> dict[str, float]:
            return {each.name: total(cpu_seconds, tree(each)) for each in self.fleets}

        lags, cpu_s = lags_so_far(self.bench), fleets_cpu_s()
        with self.bench.timed():
            yield
        lags = lags_so_far(self.bench) - lags
        self.lags += lags
        figures = self.phases[name] = self.bench.figures | {
            "fleet_cpu_s": sum(now - cpu_s[each] for each, now in fleets_cpu_s().items()),
            "lag_p99_ms": percentile_ms(lags, 0.99),
            "lag_max_ms": percentile_ms(lags, 1),
            "load_average": os.getloadavg()[0],
        }
        print(f"{name:8}{describe(figures)}", flush=True)

    def close(self) -> None:
        for each in (*self.fleets, self.cluster.server):
            each.kill()


def be_nodes(first: int, end: int) -> None:
    """The nodes that are lost need a process of their own, and names that the others lack."""
    server, token = os.environ["ROOST_ADDR"], os.environ["ROOST_TOKEN"]
    size = (NODE_CPU, NODE_MEMORY)
    config = FleetConfig(server, token, end - first, *size, RACKS, passive=False, first=first)
    run_daemon(lambda stop: run_fleet(config, stop))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\nusage")[0])
    for flag, default, meaning in (
        ("--nodes", 10_000, "simulated nodes"),
        ("--jobs", 10, "jobs, which are all updated at once"),
        ("--count", 10_000, "allocations in each job"),
        ("--max-parallel", 500, "allocations of each job that are updated at a time"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=int, default=default, metavar="N", help=text)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here")
    parser.add_argument("--be-nodes-from", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.nodes < 10 or min(options.jobs, options.count, options.max_parallel) < 1:
        parser.error("--nodes must be at least 10, and the other numbers at least 1")
    return options


def main() -> int:
    options = parse_options()
    if options.be_nodes_from:
        be_nodes(options.be_nodes_from, options.nodes)
        return 0
    room = (options.nodes - options.nodes // 10) * ALLOCATIONS_PER_NODE
    if options.jobs * options.count > room:
        sys.exit(f"the nodes that survive have room for only {room} allocations")
    with tempfile.TemporaryDirectory(prefix="living-") as root:
        living = LivingCluster(Path(root), options)
        try:
            living.run()
        finally:
            living.close()
    if options.json:
        options.json.write_text(json.dumps(living.phases, indent=1) + "\n")
    lag_ms = percentile_ms(living.lags, 0.99)
    held, lost = living.phases["loss"]["held"], living.phases["loss"]["lost"]
    print(f"no healthy node was marked down; {held} slots run again, after {lost} losses")
    verdict = "met" if lag_ms <= MOST_LAG_MS else "MISSED"
    print(f"the loop's 99th-percentile lag is at most {lag_ms:g} ms: {verdict}")
    return int(lag_ms > MOST_LAG_MS)


if __name__ == "__main__":
    sys.exit(main())
