"""The ceiling: place a million allocations on 10,000 passive nodes, or see what gives way first.

Jobs are submitted one after another, and the figures are printed at each tenth. Then the server is
killed and started again. A guard ends the server before it takes too much of the machine's memory.

usage: tests/isolated python -m bench.ceiling
"""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import psutil

from bench.living import describe, lags_so_far, percentile_ms
from bench.measure import NODE_CPU, NODE_MEMORY, PATIENCE, Bench, Figures, cpu_seconds, now
from tests.conformance.cluster import ApiError
from tests.conformance.jobs import job

SPARE_MB = 1024  # What the machine must have left.
MOST_PER_NODE = 1000
GUARD_S = 0.05
POLL_S = 0.02


class MemoryGuard(threading.Thread):
    """Kills the server at 90% of the limit, which leaves room for growth between two looks."""

    def __init__(self, bench: Bench, limit_mb: int) -> None:
        super().__init__(daemon=True)
        self.server, self.limit_mb = bench.cluster.server, limit_mb
        self.peak_mb = 0.0
        self.verdict = ""

    def run(self) -> None:
        while not self.verdict:
            with suppress(psutil.NoSuchProcess):
                used_mb = psutil.Process(self.server.process.pid).memory_info().rss / 2**20
                self.peak_mb = max(self.peak_mb, used_mb)
            if self.peak_mb > 0.9 * self.limit_mb:
                self.verdict = f"memory: the server took {self.peak_mb:.0f} MB"
            elif psutil.virtual_memory().available / 2**20 < SPARE_MB:
                self.verdict = f"memory: the machine had under {SPARE_MB} MB left"
            else:
                time.sleep(GUARD_S)
        self.server.process.kill()


class Climb:
    def __init__(self, bench: Bench, options: argparse.Namespace) -> None:
        self.bench, self.options = bench, options
        self.names = [f"job{number}" for number in range(options.jobs)]
        self.per_node = math.ceil(1.25 * options.jobs * options.count / options.nodes)
        self.guard = MemoryGuard(bench, options.limit_mb)
        self.stages: list[Figures] = []

    def run(self) -> None:
        self.guard.start()
        self.place()
        self.verify()
        self.restart()

    def place(self) -> None:
        bench, count = self.bench, self.options.count
        size = {"cpu": NODE_CPU // self.per_node, "memory": NODE_MEMORY // self.per_node}
        bodies = bench.prepare(job("job", count=count, **size), *self.names)
        lags, cpu_s, start = lags_so_far(bench), self.server_cpu_s(), now()
        for done, (name, body) in enumerate(zip(self.names, bodies, strict=True), 1):
            bench.submit(body)
            self.until(lambda name=name: bench.count(name, "Starting") == count, f"placing {name}")
            if 10 * done % len(bodies) < 10:
                cpu = self.server_cpu_s() - cpu_s
                self.note(allocations=done * count, seconds=now() - start, server_cpu_s=cpu)
        lags = lags_so_far(bench) - lags
        self.note(lag_p99_ms=percentile_ms(lags, 0.99), lag_max_ms=percentile_ms(lags, 1))

    def verify(self) -> None:
        """Job by job, since one list of them all would take this process gigabytes."""
        load: Counter[str] = Counter()
        for name in self.names:
            found = self.bench.call("GET", f"/v1/job/{name}/allocations")
            states = Counter((each["DesiredStatus"], each["ClientStatus"]) for each in found)
            assert states == {("run", "pending"): self.options.count}, f"{name} has {states}"
            load.update(each["NodeID"] for each in found)
        assert len(self.bench.ready_nodes()) == self.options.nodes, "nodes were marked down"
        fit = NODE_CPU // (NODE_CPU // self.per_node)
        assert max(load.values()) <= fit, f"a node has {max(load.values())} allocations"

    def restart(self) -> None:
        server, wanted = self.bench.cluster.server, self.options.count * len(self.names)
        server.kill()
        start = now()
        server.start()

        def is_back() -> bool:
            with suppress(OSError, ApiError):
                leads = self.bench.call("GET", "/v1/status/leader")
                return leads and self.bench.count_all("Starting") == wanted
            return False

        self.until(is_back, "the restart")
        self.note(restart_seconds=now() - start, server_cpu_s=self.server_cpu_s())

    def server_cpu_s(self) -> float:
        return cpu_seconds(psutil.Process(self.bench.cluster.server.process.pid))

    def until(self, check: Callable[[], bool], what: str) -> None:
        start = now()
        while not check():
            assert self.bench.cluster.server.process.poll() is None, f"the server ended in {what}"
            assert now() - start < PATIENCE, f"{what} took over {PATIENCE} s"
            time.sleep(POLL_S)

    def note(self, **figures: float) -> None:
        figures |= {"server_peak_mb": self.guard.peak_mb, "load_average": os.getloadavg()[0]}
        self.stages.append(figures)
        print(describe(figures), flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\nusage")[0])
    for flag, default, meaning in (
        ("--nodes", 10_000, "simulated nodes"),
        ("--jobs", 100, "jobs"),
        ("--count", 10_000, "allocations in each job"),
        ("--limit-mb", 10_000, "memory that the server must not reach"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=int, default=default, metavar="N", help=text)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here")
    options = parser.parse_args()
    if min(options.nodes, options.jobs, options.count, options.limit_mb) < 1:
        parser.error("every number must be at least 1")
    if options.jobs * options.count > MOST_PER_NODE * options.nodes:
        parser.error(f"a node has room for {MOST_PER_NODE} allocations at most")
    return options


def main() -> int:
    options, gave_way = parse_options(), ""
    with tempfile.TemporaryDirectory(prefix="ceiling-") as root:
        bench = Bench(Path(root))
        bench.start(options.nodes)
        climb = Climb(bench, options)
        try:
            climb.run()
        except (AssertionError, ApiError, HTTPException, OSError, psutil.NoSuchProcess) as error:
            gave_way = climb.guard.verdict or f"{type(error).__name__}: {error}"
        finally:
            bench.cluster.server.kill()
    if options.json:
        results = {"stages": climb.stages, "gave_way": gave_way}
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    print(f"what gave way: {gave_way or 'nothing'}")
    return int(bool(gave_way))


if __name__ == "__main__":
    sys.exit(main())
