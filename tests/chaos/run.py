"""Harm a real cluster under constant writes, and check what its clients saw: `make chaos`."""

import argparse
import json
import secrets
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random

from tests.chaos import faults, history
from tests.chaos.clients import VARIABLES, Client, through
from tests.chaos.network import DivisibleTrio, can_partition
from tests.conformance import jobs
from tests.conformance.cluster import processes_in, wait
from tests.conformance.trio import Trio

CLIENTS = 4
SLEEPER = ["/bin/sleep", "infinity"]  # `jobs.FOREVER` ends before a full run does.
TASKS = 4
# Far above any outage, so that no fault is a reason to replace a task.
HEARTBEAT_TIMEOUT_S = 30


@dataclass
class Report:
    faults: Counter = field(default_factory=Counter)
    calls: list = field(default_factory=list)
    violations: list = field(default_factory=list)

    def __str__(self):
        calls = Counter(f"{call.kind}, {call.outcome}" for call in self.calls)
        lines = []
        for title, counts in [("faults recovered from", self.faults), ("calls checked", calls)]:
            lines.append(f"{counts.total()} {title}")
            lines += [f"{count:8} {kind}" for kind, count in sorted(counts.items())]
        return "\n".join([*lines, f"{len(self.violations)} violations", *self.violations[:20]])


@contextmanager
def _traffic(servers, calls, seed):
    text = {"JobHCL": jobs.job("idle", count=0), "Canonicalize": True}
    job, done = servers[0].put("/v1/jobs/parse", text), threading.Event()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            Client(f"c{n}", servers, job, calls, Random(f"{seed}/{n}")) for n in range(CLIENTS)
        ]
        running = [pool.submit(client.run, done) for client in clients]
        try:
            yield
        finally:
            done.set()
            for each in running:
                each.result()


def _view(server):
    view = {f"/v1/job/{job['ID']}": job["ID"] for job in server.get("/v1/jobs")}
    return view | {key: server.get(key)["Items"]["value"] for key in VARIABLES}


def _final_views(servers):
    """Read until nothing changes meanwhile: an uncertain write may still be on its way."""

    def settled():
        views = {server.address: _view(server) for server in servers}
        return _view(servers[0]) == views[servers[0].address] and views

    return wait(settled, "the state to settle")


def _sleepers(root):
    return {p.pid for p in processes_in(root) if p.info["cmdline"] == SLEEPER}


def run(root, seconds, seed):
    report, random, starts = Report(), Random(seed), root / "starts"
    partitions = can_partition()
    with closing(
        (DivisibleTrio if partitions else Trio)(root, "roost", HEARTBEAT_TIMEOUT_S)
    ) as trio:
        trio.add_nodes("n1", "n2")
        script = f"echo $NOMAD_ALLOC_ID >> {starts}; exec {' '.join(SLEEPER)}"
        trio.submit(jobs.job("app", count=TASKS, script=script, cpu=1500))  # Two on each node.
        before = jobs.ids(jobs.runs(trio, "app", TASKS))
        wait(lambda: len(_sleepers(root)) == TASKS, "the tasks' processes")
        processes = _sleepers(root)
        servers = [through(trio, server) for server in trio.servers]
        end, schedule = time.monotonic() + seconds, faults.schedule(random, partitions)
        with _traffic(servers, report.calls, seed):
            while time.monotonic() < end:
                time.sleep(random.uniform(0.5, 2))
                fault = next(schedule)
                print(time.strftime("%X"), faults.described(*fault), flush=True)
                faults.inflict(trio, random, *fault)
                faults.await_recovery(trio, servers, report.calls)
                report.faults[faults.described(*fault)] += 1
        views, after = _final_views(servers), jobs.ids(trio.running("app"))
        report.violations = [
            *history.lost_writes(report.calls, views[servers[0].address]),
            *history.double_wins(report.calls),
            *history.stale_reads(report.calls),
            *history.phantom_reads(report.calls),
            *history.disturbed_tasks(before, after, starts.read_text().split()),
            *(f"the task with pid {pid} ended" for pid in processes - _sleepers(root)),
            *history.disagreements(views),
        ]
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=900)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    root = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"Seed {options.seed}. If the run fails, its logs stay in {root}.", flush=True)
    if not can_partition():
        print("No link is cut: that needs root, inside tests/isolated.", flush=True)
    report = run(root, options.seconds, options.seed)
    print(report)
    if report.violations:
        (root / "history.json").write_text(json.dumps([asdict(call) for call in report.calls]))
        return 1
    shutil.rmtree(root)
    return 0


if __name__ == "__main__":
    sys.exit(main())
