"""Questions that are put to a copy of a cluster of 10,000 running allocations on 1,000 nodes.

tests/isolated .venv/bin/python -m bench.questions CASE
"""

from __future__ import annotations

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from bench.living import describe
from bench.measure import PATIENCE, SHARE, Bench
from tests.conformance.cluster import wait
from tests.conformance.jobs import job, update

NODES, ALLOCATIONS = 1000, 10_000


def run_jobs(bench: Bench, each: int) -> None:
    names = [f"j{number}" for number in range(ALLOCATIONS // each)]
    for body in bench.prepare(job("j", update(max_parallel=0), count=each, **SHARE), *names):
        bench.submit(body)
    wait(lambda: bench.count_all("Running") == ALLOCATIONS, "all to run", PATIENCE, every=1)


def any_one_node(bench: Bench, each: int) -> None:
    """Could any one node be lost?"""
    run_jobs(bench, each)
    with bench.timed():
        answer = bench.call("PUT", "/v1/what-if", b'{"AnyOneNode": true}')
    assert (answer["Absorbed"], answer["NodesTried"]) == (True, NODES), answer["Headline"]


def rebalance(bench: Bench, algorithm: str) -> None:
    """Plan a rebalance of 5,000 groups, after a fifth of the nodes have joined."""
    path = "/v1/operator/scheduler/configuration"
    settings = bench.call("GET", path)["SchedulerConfig"] | {"SchedulerAlgorithm": algorithm}
    bench.call("PUT", path, json.dumps(settings).encode())
    late = sorted(bench.ready_nodes())[: NODES // 5]

    def mark_late(eligibility: str) -> None:
        for node in late:
            bench.cluster.put(f"/v1/node/{node}/eligibility", {"Eligibility": eligibility})

    mark_late("ineligible")
    run_jobs(bench, 2)
    mark_late("eligible")
    with bench.timed():
        moves = bench.call("PUT", "/v1/rebalance", b'{"DryRun": true}')["Moves"]
    assert {each["ToID"] for each in moves} == (set(late) if algorithm == "spread" else set())
    bench.figures["moves"] = len(moves)


CASES = {
    "what_if_small_jobs": partial(any_one_node, each=10),
    "what_if_large_jobs": partial(any_one_node, each=100),
    "rebalance_packed": partial(rebalance, algorithm="binpack"),
    "rebalance_spread": partial(rebalance, algorithm="spread"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("case", choices=CASES)
    case = CASES[parser.parse_args().case]
    with tempfile.TemporaryDirectory(prefix="questions-") as root:
        bench = Bench(Path(root))
        bench.start(NODES, passive=False)
        case(bench)
    print(describe(bench.figures))


if __name__ == "__main__":
    main()
