"""The time from `kill -9` of the leader until a write is acknowledged. From the repository's top:

tests/isolated .venv/bin/python -m bench.failover
TARGET=nomad tests/isolated .venv/bin/python -m bench.failover
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.conformance import jobs
from tests.conformance.cluster import ROOST, Agent, is_isolated, wait
from tests.conformance.trio import Trio

JOBS = 10
PATIENCE_S = 300
REST_S = 10  # For a restarted server to catch up, and for Nomad's to get its vote back.


def start_fleet(trio, nodes):
    if trio.target == "roost":
        argv = [*ROOST, "fleet", "--server", trio.address, "--passive"]
    else:
        argv = [sys.executable, "-m", "bench.nomad_fleet", "--rpc-port", str(trio.rpc_port)]
    argv += ["--count", str(nodes), "--racks", "10", "--cpu", "8000", "--memory", "16384"]
    (trio.root / "fleet").mkdir()
    Agent("fleet", trio.root / "fleet", argv, trio.env)  # It ends with tests/isolated.
    wait(lambda: ready_nodes(trio) == nodes, "the fleet to join", PATIENCE_S, every=1)


def ready_nodes(trio):
    return sum(node["Status"] == "ready" for node in trio.get("/v1/nodes"))


def allocations(trio):
    found = trio.get("/v1/allocations?task_states=false")
    return {(a["ID"], a["NodeID"], a["DesiredStatus"], a["ClientStatus"]) for a in found}


def fail_over(trio, job):
    leader = trio.leader()
    trio.use(random.choice(trio.followers()))
    start = time.perf_counter()
    leader.kill()
    # Short tries, so that a request that waits on the dead leader hides no recovery.
    wait(lambda: trio.request("PUT", "/v1/jobs", {"Job": job}, 1), "a write", every=0.02)
    seconds = time.perf_counter() - start
    leader.start()
    return seconds


def measure(trio, nodes, kills):
    start_fleet(trio, nodes)
    for number in range(JOBS):
        trio.submit(jobs.job(f"j{number}", count=nodes, cpu=500, memory=1024))
    wait(lambda: len(allocations(trio)) == JOBS * nodes, "every placement", PATIENCE_S, every=2)
    before, times = allocations(trio), []
    probe = trio.put("/v1/jobs/parse", {"JobHCL": jobs.job("p", count=0), "Canonicalize": True})
    for number in range(kills):
        time.sleep(REST_S + random.random())  # Out of step with the leader's renewals.
        wait(lambda: len(trio.get("/v1/status/peers")) == 3, "three servers")
        times.append(fail_over(trio, probe | {"ID": f"p{number}", "Name": f"p{number}"}))
        print(f"kill {number + 1}: {times[-1]:.2f} s", flush=True)
    assert allocations(trio) == before, "the allocations are not the same ones"
    assert ready_nodes(trio) == nodes, "a node was marked down"
    print(f"{trio.target}, {len(before)} allocations: median {statistics.median(times):.2f} s")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--nodes", type=int, default=1000, help=f"with {JOBS} allocations each")
    parser.add_argument("--kills", type=int, default=5)
    options = parser.parse_args()
    if not is_isolated():
        parser.error("run this inside tests/isolated")
    with (
        tempfile.TemporaryDirectory(prefix="failover-") as root,
        closing(Trio(Path(root), heartbeat_timeout=60)) as trio,
    ):
        measure(trio, options.nodes, options.kills)


if __name__ == "__main__":
    main()
