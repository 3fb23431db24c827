"""The work that Nomad and Roost are both given. Each scenario checks its result."""

from __future__ import annotations

import statistics
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench.measure import RACKS, SHARE, Bench, cpu_seconds, now, pss_mb, total, tree, until
from tests.conformance.cluster import wait
from tests.conformance.jobs import Json, block, constraint, ids, job

SAMPLES = 7  # Tasks started in one run of a scenario that times a single task.


def note_packing(bench: Bench, allocations: list[Json]) -> None:
    """The nodes in use, and the most that one job loses with one node. Fewer is better in both."""
    bench.figures["nodes_used"] = len({a["NodeID"] for a in allocations})
    together = Counter((a["JobID"], a["NodeID"]) for a in allocations)
    bench.figures["job_on_one_node"] = max(together.values())


def place_jobs(bench: Bench, nodes: int, jobs: int, each: int, submitters: int = 1) -> list[Json]:
    bench.start(nodes)
    bodies = bench.prepare(job("j", count=each, **SHARE), *(f"j{i}" for i in range(jobs)))
    with bench.timed():
        bench.place(bodies, each, submitters)
    found = bench.verify(jobs, each)
    note_packing(bench, found)
    return found


def big_job(bench: Bench) -> None:
    """One job of 10,000 allocations on 1,000 nodes."""
    place_jobs(bench, nodes=1000, jobs=1, each=10_000)


def spread_job(bench: Bench) -> None:
    """1,800 allocations on 1,000 nodes: spread over racks, with a constraint and an affinity."""
    count = 1800
    bench.start(1000)
    upper_half = {"attribute": "${node.unique.name}", "operator": "regexp", "value": "-[5-9]..$"}
    rules = (
        block("spread", attribute="${meta.rack}", weight=100),
        constraint("${meta.rack}", "!=", "r0"),
        block("affinity", **upper_half, weight=50),
    )
    bodies = bench.prepare(job("spread", *rules, count=count, **SHARE))
    with bench.timed():
        bench.place(bodies, count)
    found = bench.verify(1, count)
    numbers = [int(a["NodeName"].removeprefix("sim-")) for a in found]
    racks = Counter(number % RACKS for number in numbers)
    assert racks.keys() == set(range(1, RACKS)), f"wrong racks: {racks}"
    assert max(racks.values()) <= 1.1 * min(racks.values()), f"uneven racks: {racks}"
    assert sum(number >= 500 for number in numbers) >= 0.9 * count, "the affinity was ignored"
    note_packing(bench, found)
    bench.figures["rack_gap"] = max(racks.values()) - min(racks.values())
    bench.figures["off_affinity"] = sum(number < 500 for number in numbers)


def many_jobs(bench: Bench) -> None:
    """1,000 jobs of 10 allocations from 8 submitters, on 1,000 nodes."""
    place_jobs(bench, nodes=1000, jobs=1000, each=10, submitters=8)


def system_job(bench: Bench) -> None:
    """A system job on 1,000 nodes."""
    bench.start(1000)
    bodies = bench.prepare(job("everywhere", type="system", **SHARE))
    with bench.timed():
        bench.place(bodies, 1000)
    bench.verify(1, 1000, per_node=1)


def scale(bench: Bench) -> None:
    """100,000 allocations on 10,000 nodes, as 10 jobs: Nomad allows a job 50,000 at most."""
    place_jobs(bench, nodes=10_000, jobs=10, each=10_000)


def restart(bench: Bench) -> None:
    """From kill -9 of a server with 1,000 jobs of 10 until it serves them all again."""
    before = place_jobs(bench, nodes=1000, jobs=1000, each=10, submitters=8)
    bench.cluster.server.kill()
    bench.cluster.server.start()
    with bench.timed():
        until(lambda: bench.count("j999", "Starting") == 10, "the last job to be back")
        until(lambda: bench.count_all("Starting") == len(before), "every job to be back")
    assert ids(bench.verify(1000, 10)) == ids(before), "the allocations are not the same ones"


def median_start(bench: Bench, prepare: Callable[[str, str], Callable[[], object]]) -> None:
    """Time SAMPLES jobs from a trigger, which `prepare(job, previous job)` returns, to running."""
    samples = []
    with bench.timed():
        for i in range(1, SAMPLES + 1):
            trigger = prepare(f"j{i}", f"j{i - 1}")
            time.sleep(0.5 + 0.2 * i / SAMPLES)  # Out of step with nodes that report on a timer.
            start = now()
            trigger()
            bench.await_tasks(f"j{i}")
            samples.append(now() - start)
    bench.figures["seconds"] = statistics.median(samples)


def first_task(bench: Bench) -> None:
    """From submitting a job until its process runs and is reported running, on a real node."""
    bench.start()
    bench.cluster.add_node("n1")

    def prepare(name: str, _: str) -> Callable[[], object]:
        body = bench.marking_job(name)
        return lambda: bench.submit(body)

    median_start(bench, prepare)
    wait(lambda: bench.tasks_alive() == SAMPLES, "every task to be alive", 5)


def hundred_tasks(bench: Bench) -> None:
    """100 real tasks on one node, and what the node's own processes then take."""
    bench.start()
    bench.cluster.add_node("n1")
    body = bench.marking_job("hundred", count=100)
    cpu = total(cpu_seconds, bench.node_side())
    with bench.timed():
        bench.submit(body)
        bench.await_tasks("hundred", 100)
    bench.figures["node_cpu_s"] = total(cpu_seconds, bench.node_side()) - cpu
    time.sleep(3)
    bench.figures["node_mb"] = total(pss_mb, bench.node_side())
    assert bench.tasks_alive() == len(bench.cluster.running("hundred")) == 100


def unblock(bench: Bench) -> None:
    """From stopping a job until the job that waited for its room runs, on a real node."""
    bench.start()
    bench.cluster.add_node("n1", memory=4096)
    bench.submit(bench.marking_job("j0", memory=3000))
    bench.await_tasks("j0")

    def prepare(name: str, previous: str) -> Callable[[], object]:
        bench.submit(bench.marking_job(name, memory=3000))
        path = f"/v1/job/{name}/evaluations"
        until(lambda: "blocked" in [e["Status"] for e in bench.call("GET", path)], "it to block")
        assert not bench.cluster.allocations(name), f"{name} was placed on a full node"
        return lambda: bench.call("DELETE", f"/v1/job/{previous}")

    median_start(bench, prepare)
    wait(lambda: bench.tasks_alive() == 1, "only the last task to be alive", 5)


def cold_start(bench: Bench) -> None:
    """From starting a new server until it accepts a job; then a node joins, and both idle."""
    start = now()
    bench.start()
    wait(lambda: bench.cluster.submit(job("first", count=0)), "a job to be accepted", every=0.01)
    bench.figures["seconds"] = now() - start
    bench.figures["server_cpu_s"] = total(cpu_seconds, tree(bench.cluster.server))
    start = now()
    bench.cluster.add_node("n1")
    bench.figures["node_ready_s"] = now() - start
    time.sleep(3)
    bench.figures["server_idle_mb"] = total(pss_mb, tree(bench.cluster.server))
    bench.figures["node_idle_mb"] = total(pss_mb, bench.node_side())
    bench.figures["idle_mb"] = bench.figures["server_idle_mb"] + bench.figures["node_idle_mb"]
    assert bench.cluster.get("/v1/job/first")["ID"] == "first"


def reads(bench: Bench) -> None:
    """Reading a job 200 times a second while another, of 10,000 allocations, is being placed."""
    bench.start(1000)
    bench.submit(bench.prepare(job("small", count=0))[0])
    bodies = bench.prepare(job("big", count=10_000, **SHARE))
    delays: list[float] = []
    with ThreadPoolExecutor(1) as pool, bench.timed():
        placing = pool.submit(bench.place, bodies, 10_000)
        due, end = now(), float("inf")
        while due < end or len(delays) < 2:
            # A read is timed from when it was due, so a stall counts for all that it held up.
            time.sleep(max(0, due - now()))
            assert bench.call("GET", "/v1/job/small")["Status"]
            delays.append(1000 * (now() - due))
            due += 0.005
            if placing.done():
                end = min(end, now())
        placing.result()
    bench.verify(1, 10_000)
    percentiles = statistics.quantiles(delays, n=100, method="inclusive")
    bench.figures = {"p50_ms": percentiles[49], "p99_ms": percentiles[98]} | bench.figures


ON_SIMULATED_NODES = (big_job, spread_job, many_jobs, system_job, scale, restart, reads)
ON_A_REAL_NODE = (first_task, hundred_tasks, unblock, cold_start)
