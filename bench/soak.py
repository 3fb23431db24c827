"""Churn and crash loops on a real node: do memory and files stay flat, and is idling free?

tests/isolated .venv/bin/python -m bench.soak [--minutes N] [--json FILE]
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from bench.measure import Bench, Figures, cpu_seconds, now, pss_mb, total, tree
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.jobs import CRASH, NO_RESTART, RESCHEDULE, block, job

ROUND_S = 1
ROUNDS_PER_SAMPLE = 5
ROUNDS_PER_UPDATE = 10
BATCH_JOBS_KEPT = 30
CRASHERS = 2  # Of each kind.
IDLE_S = 60
MOST_IDLE_PERCENT = 1

# How a quarter's samples become one figure, and by what factor that may grow. The journal rises
# until each snapshot, so its peaks are compared.
JUDGED = {
    "server_mb": (statistics.median, 1.05),
    "node_mb": (statistics.median, 1.05),
    "server_files": (statistics.median, 1.1),
    "node_files": (statistics.median, 1.1),
    "journal_mb": (max, 1.1),
}

ENDLESS = "exec /bin/sleep infinity"
RESTART = block("restart", attempts=5, delay="1s", interval="5s", mode="delay")


def daemons(bench: Bench) -> dict[str, list[psutil.Process]]:
    """Roost's own processes. Tasks are told from them by their programs."""
    node = []
    for process in bench.node_side():
        with suppress(psutil.NoSuchProcess):
            if process.name() not in ("sh", "sleep"):
                node.append(process)
    return {"server": tree(bench.cluster.server), "node": node}


def sample(bench: Bench) -> Figures:
    journal = (bench.cluster.server.home / "data").glob("journal.db*")
    figures = {"journal_mb": sum(each.stat().st_size for each in journal) / 2**20}
    for side, processes in daemons(bench).items():
        figures[f"{side}_mb"] = total(pss_mb, processes)
        figures[f"{side}_files"] = total(psutil.Process.num_fds, processes)
    return figures


def churn(bench: Bench, number: int) -> None:
    """One round: a new batch job replaces an old one, and now and then a service is updated."""
    cluster = bench.cluster
    cluster.submit(job(f"batch{number}", type="batch", script="echo done"))
    if number >= BATCH_JOBS_KEPT:
        old = f"batch{number - BATCH_JOBS_KEPT}"
        wait(lambda: bench.count(old, "Complete") == 1, f"{old} to be complete")
        cluster.delete(f"/v1/job/{old}?purge=true")
    if number % ROUNDS_PER_UPDATE == 0:
        rolling = jobs.update(max_parallel=2)
        cluster.submit(job("updated", rolling, count=4, script=ENDLESS, release=number))


def soak(bench: Bench, seconds: float) -> list[Figures]:
    cluster, crashes = bench.cluster, bench.root / "crashes"
    crashes.mkdir()
    cluster.submit(job("bystander", script=ENDLESS))
    bystander = jobs.runs(cluster, "bystander", 1)
    loops = {"restarted": (RESTART,), "rescheduled": (NO_RESTART, RESCHEDULE)}
    for name, policies in loops.items():
        script = f"echo >> {crashes / name}; {CRASH}"
        no_deployment = block("update", max_parallel=0)
        cluster.submit(job(name, *policies, no_deployment, count=CRASHERS, script=script))

    samples, start = [], now()
    for number in count():
        time.sleep(max(0, start + number * ROUND_S - now()))
        if now() - start > seconds:
            break
        churn(bench, number)
        if number % ROUNDS_PER_SAMPLE == 0:
            samples.append({"at_s": now() - start} | sample(bench))

    bench.figures["batch_jobs"] = number
    for name in loops:
        bench.figures[name] = (crashes / name).stat().st_size
        assert time.time() - (crashes / name).stat().st_mtime < 30, f"{name} is no longer started"
    jobs.deployment(cluster, "updated", (number - 1) // ROUNDS_PER_UPDATE)
    jobs.stays(cluster, "bystander", bystander)
    return samples


def idle_percent(bench: Bench) -> Figures:
    """The share of a core that each side takes while one task runs and nothing happens."""
    for each in bench.cluster.get("/v1/jobs"):
        if each["ID"] != "bystander":
            bench.cluster.delete(f"/v1/job/{each['ID']}?purge=true")
    wait(lambda: len(bench.cluster.get("/v1/allocations")) == 1, "the purged jobs to end")
    time.sleep(10)
    sides = daemons(bench)
    before = {side: total(cpu_seconds, processes) for side, processes in sides.items()}
    time.sleep(IDLE_S)
    return {
        side: 100 * (total(cpu_seconds, processes) - before[side]) / IDLE_S
        for side, processes in sides.items()
    }


def judge(samples: list[Figures], idle: Figures) -> bool:
    """Compare the last quarter with the second. In the first, the bounded histories fill up."""
    size = len(samples) // 4
    quarters = [samples[at * size : (at + 1) * size] for at in range(4)]
    verdicts = []
    print(f"{'by quarter':14}" + "".join(f"{at:>9}" for at in range(1, 5)))
    for figure, (summary, most) in JUDGED.items():
        levels = [summary([each[figure] for each in quarter]) for quarter in quarters]
        verdicts.append(levels[3] <= most * levels[1])
        cells = "".join(f"{level:9.1f}" for level in levels)
        print(f"{figure:14}{cells}  {'flat' if verdicts[-1] else 'GROWS'}")
    verdicts.append(sum(idle.values()) < MOST_IDLE_PERCENT)
    shares = ", ".join(f"{side} {percent:.2f}%" for side, percent in idle.items())
    print(f"idle, of a core: {shares}  {'met' if verdicts[-1] else 'MISSED'}")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20, metavar="N", help="default: 20")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample here")
    options = parser.parse_args()
    if options.minutes < 1:
        parser.error("--minutes must be at least 1")
    with tempfile.TemporaryDirectory(prefix="soak-") as root:
        bench = Bench(Path(root))
        bench.start()
        try:
            bench.cluster.add_node("n1")
            samples = soak(bench, 60 * options.minutes)
            idle = idle_percent(bench)
        finally:
            bench.cluster.close()
    if options.json:
        results = {"work": bench.figures, "samples": samples, "idle_percent": idle}
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    print(", ".join(f"{name} {amount}" for name, amount in bench.figures.items()))
    return 0 if judge(samples, idle) else 1


if __name__ == "__main__":
    sys.exit(main())
