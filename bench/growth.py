"""What ten times as much costs, in the CPU time of the server and its job-file parser.

tests/isolated .venv/bin/python -m bench.growth [CASE...] [--repeat N] [--json FILE]
"""

from __future__ import annotations

import argparse
import http.client
import json
import resource
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.daily import SMALL_DISK, SMALL_LOGS
from bench.measure import NODE_CPU, NODE_MEMORY, PATIENCE, SHARE, Bench, now
from bench.stacks import FIRST_PORT, overlay_job
from tests.conformance.cluster import ROOST, Agent, wait
from tests.conformance.jobs import Json, allow_preemption, block, group, job

TENFOLD_MOST = 12
NO_MORE = 1.2  # The same, within the noise of a run.


def settle(check: Callable[[], object], what: str) -> None:
    """Poll seldom: the wait costs the server nothing, and each answer does."""
    wait(check, what, PATIENCE, every=0.2)


def named(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def place_in_turn(bench: Bench, hcl: str, names: list[str], each: int) -> None:
    bodies = bench.prepare(hcl, *names)
    with bench.timed():
        for body in bodies:
            bench.submit(body)
        settle(lambda: bench.count(names[-1], "Starting") == each, "the last job to be placed")


def nodes(bench: Bench, size: int) -> None:
    """A system job is placed on this many nodes."""
    bench.start(size)
    place_in_turn(bench, job("j", type="system", **SHARE), ["j"], size)
    bench.verify(1, size, per_node=1)


def jobs(bench: Bench, size: int) -> None:
    """This many jobs of two are placed on 1,000 nodes, one after another."""
    bench.start(1000)
    place_in_turn(bench, job("j", count=2, **SHARE), named("j", size), 2)
    bench.verify(size, 2)


def allocations(bench: Bench, size: int) -> None:
    """One job of this many is placed on 3,000 nodes."""
    bench.start(3000)
    place_in_turn(bench, job("j", count=size, **SHARE), ["j"], size)
    bench.verify(1, size)


def blocked_jobs(bench: Bench, size: int) -> None:
    """This many jobs find no room; then 20 nodes, opened in turn, each take a twentieth."""
    bench.start(20)
    closed, per_node = bench.ready_nodes(), size // 20

    def mark(node: str, eligibility: str) -> None:
        bench.cluster.put(f"/v1/node/{node}/eligibility", {"Eligibility": eligibility})

    def is_filled(node: str) -> bool:
        return len(bench.call("GET", f"/v1/node/{node}/allocations")) == per_node

    for node in closed:
        mark(node, "ineligible")
    bodies = bench.prepare(job("j", memory=NODE_MEMORY // per_node), *named("j", size))
    with bench.timed():
        for body in bodies:
            bench.submit(body)
        settle(lambda: bench.count_all("Queued") == size, "every job to wait")
        for node in closed:
            mark(node, "eligible")
            settle(lambda node=node: is_filled(node), "the node to be filled")
    bench.verify(size, 1, per_node)


def blocking_queries(bench: Bench, size: int) -> None:
    """This many queries wait, each for a job of its own; then the jobs change in turn."""
    bench.start()
    names = named("j", size)
    before, after = (bench.prepare(job("j", count=0, release=n), *names) for n in (1, 2))
    for body in before:
        bench.submit(body)
    index = max(each["ModifyIndex"] for each in bench.call("GET", "/v1/jobs"))

    def in_progress() -> float:
        gauges = bench.call("GET", "/v1/metrics")["Gauges"]
        return next(each["Value"] for each in gauges if each["Name"] == "roost.http.requests")

    queries = [http.client.HTTPConnection("127.0.0.1", bench.cluster.port, PATIENCE) for _ in names]
    token = {"X-Nomad-Token": bench.cluster.token}
    with bench.timed():
        for name, query in zip(names, queries, strict=True):
            query.request("GET", f"/v1/job/{name}?index={index}", headers=token)
        settle(lambda: in_progress() >= size, "every query to wait")
        for body, query in zip(after, queries, strict=True):
            bench.submit(body)
            assert json.load(query.getresponse())["Version"] == 1, "a query did not wait"
            query.close()


def job_file(bench: Bench, size: int) -> None:
    """A job file with this many groups is parsed, registered and placed."""
    bench.start(200)
    bench.prepare(job("first"))  # This starts the parser.
    hcl = block('job "j"', *(group(name, **SHARE) for name in named("g", size)))

    def placed() -> int:
        groups = bench.call("GET", "/v1/job/j/summary")["Summary"].values()
        return sum(each["Starting"] for each in groups)

    with bench.timed():
        bench.cluster.submit(hcl)
        settle(lambda: placed() == size, "every group to be placed")
    bench.verify(1, size)


def small_job(bench: Bench, size: int) -> None:
    """200 jobs of three are placed on 3,000 nodes that hold this many, and fit 48,000."""
    bench.start(3000)
    if size:
        place_in_turn(bench, job("j", count=100, **SHARE), named("old", size // 100), 100)
        settle(lambda: bench.count_all("Starting") == size, "the cluster to be filled")
    place_in_turn(bench, job("j", count=3, **SHARE), named("j", 200), 3)
    assert bench.count_all("Starting") == size + 200 * 3, "not every job was placed"


def evictions(bench: Bench, size: int) -> None:
    """A job evicts this many from each of 20 full nodes, which hold ten times as many."""
    bench.start(20)
    allow_preemption(bench.cluster)
    small = {"cpu": NODE_CPU // (10 * size), "memory": 10, "task": SMALL_LOGS}
    low = job("low", SMALL_DISK, priority=10, count=10, **small)
    bench.place(bench.prepare(low, *named("low", 20 * size)), 10, submitters=8)
    high = job("high", SMALL_DISK, priority=90, count=20 * size, **small)
    place_in_turn(bench, high, ["high"], 20 * size)
    found = bench.call("GET", "/v1/allocations?task_states=false")
    assert sum(each["DesiredStatus"] == "evict" for each in found) == 20 * size


def join_overlay(bench: Bench, count: int) -> None:
    """The fleet says when all have joined, so that the server need not be asked."""
    (home := bench.root / "fleet").mkdir()
    argv = [*ROOST, "fleet", "--count", str(count), "--cpu", "100000", "--memory", "100000"]
    Agent("fleet", home, argv, bench.cluster.env)
    settle(lambda: "have joined" in (home / "agent.log").read_text(), "the fleet to join")


def watch(bench: Bench, path: str, check: Callable[[Json], bool]) -> None:
    """By blocking queries, so that the server's cost does not depend on how long it takes."""
    index, deadline = 1, now() + PATIENCE
    while not check(found := bench.call("GET", f"{path}?index={index}&wait=5s") or {}):
        assert now() < deadline, f"timed out waiting for {path}"
        index = found.get("ModifyIndex", index)


def await_deployment(bench: Bench, name: str, version: int = 0) -> None:
    wanted = {"JobVersion": version, "Status": "successful"}
    watch(bench, f"/v1/job/{name}/deployment", lambda found: wanted.items() <= found.items())


def service_bodies(bench: Bench, count: int, published: bool) -> dict[str, bytes]:
    """By network and name. Ten share a network."""
    return {
        f"net{n // 10}/s{n}": bench.prepare(
            overlay_job(f"net{n // 10}", f"s{n}", published * (FIRST_PORT + n), "0s")
        )[0]
        for n in range(count)
    }


def run_services(bench: Bench, bodies: dict[str, bytes]) -> None:
    """One after another, so that no commit is shared and each costs what it would alone."""
    for key, body in bodies.items():
        network, _, name = key.partition("/")
        if name.endswith("0"):
            bench.call("PUT", f"/v1/network/{network}")
        bench.submit(body)
        await_deployment(bench, name)


def update_in_turn(bench: Bench, published: bool) -> None:
    bench.call("PUT", "/v1/network/own")
    hcl = partial(overlay_job, "own", "web", published * (FIRST_PORT - 1), "0s", count=3)
    first, *updates = (bench.prepare(hcl(release=n))[0] for n in range(31))
    bench.submit(first)
    await_deployment(bench, "web")
    with bench.timed():
        for version, body in enumerate(updates, 1):
            bench.submit(body)
            await_deployment(bench, "web", version)


def overlay_peers(bench: Bench, size: int) -> None:
    """This many nodes join the overlay, and answer on the port of a service of three."""
    bench.start()
    bench.call("PUT", "/v1/network/own")
    (body,) = bench.prepare(overlay_job("own", "web", FIRST_PORT, "0s", count=3))
    with bench.timed():
        join_overlay(bench, size)
        bench.submit(body)
        await_deployment(bench, "web")


def services(bench: Bench, size: int, published: bool = False) -> None:
    """This many services start on 20 nodes, ten to a network."""
    bench.start()
    join_overlay(bench, 20)
    bodies = service_bodies(bench, size, published)
    with bench.timed():
        run_services(bench, bodies)


def published_ports(bench: Bench, size: int) -> None:
    """The same, and each publishes a port."""
    services(bench, size, published=True)


def among_peers(bench: Bench, size: int) -> None:
    """A service of three is updated 30 times, on its own network, among this many peers."""
    bench.start()
    join_overlay(bench, size)
    update_in_turn(bench, published=False)


def among_ports(bench: Bench, size: int) -> None:
    """A published service of three is updated 30 times, among this many others, on 20 nodes."""
    bench.start()
    join_overlay(bench, 20)
    run_services(bench, service_bodies(bench, size, published=True))
    update_in_turn(bench, published=True)


class Case(NamedTuple):
    work: Callable[[Bench, int], None]
    small: int
    large: int
    most: float = TENFOLD_MOST


CASES = {
    case.work.__name__: case
    for case in (
        Case(nodes, 1000, 10_000),
        Case(jobs, 500, 5000),
        Case(allocations, 4000, 40_000),
        Case(blocked_jobs, 200, 2000),
        Case(blocking_queries, 300, 3000),
        Case(evictions, 10, 100),
        Case(job_file, 100, 1000),
        Case(small_job, 0, 45_000, NO_MORE),
        Case(overlay_peers, 200, 2000),
        Case(services, 100, 1000),
        Case(published_ports, 100, 1000),
        Case(among_peers, 100, 1000, NO_MORE),
        Case(among_ports, 50, 500, NO_MORE),
    )
}


def cost_s(case: Case, size: int) -> float:
    with tempfile.TemporaryDirectory(prefix="growth-") as root:
        bench = Bench(Path(root))
        try:
            case.work(bench, size)
        finally:
            started = psutil.Process().children(recursive=True)
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(started)
    return bench.figures["server_cpu_s"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:18}{case.work.__doc__}" for name, case in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every run's figure here")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    results, verdicts = {}, []
    for name in options.cases or CASES:
        case = CASES[name]
        runs = results[name] = {case.small: [], case.large: []}
        for size in (case.small, case.large) * options.repeat:
            runs[size].append(cost_s(case, size))
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")
        small, large = map(statistics.median, runs.values())
        verdicts.append(large <= case.most * small)
        print(
            f"{name:17}{case.small:>6,}: {small:6.3f} s{case.large:>10,}: {large:6.3f} s"
            f"{large / small:7.1f}x, at most {case.most}x  {'met' if verdicts[-1] else 'MISSED'}",
            flush=True,
        )
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
