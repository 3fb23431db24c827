"""Medians of the runs, and Nomad's cost divided by Roost's beside what it should be at least."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from bench.measure import Figures

Runs = dict[str, list[Figures | None]]  # By system. A run that failed is None.
Results = dict[str, Runs]  # By scenario.


class Goal(NamedTuple):
    scenario: str
    figure: str
    ratio: float
    title: str


GOALS = (
    Goal("spread_job", "seconds", 100, "Spread 1,800 allocations over racks"),
    Goal("big_job", "seconds", 100, "Place 10,000 allocations on 1,000 nodes"),
    Goal("scale", "seconds", 100, "Place 100,000 allocations on 10,000 nodes"),
    Goal("ports_job", "seconds", 75, "Place 10,000 with ports and a service"),
    Goal("many_jobs", "seconds", 40, "Place 1,000 jobs of 10"),
    Goal("preemption", "seconds", 40, "Evict 200 allocations"),
    Goal("system_job", "seconds", 15, "Place a system job on 1,000 nodes"),
    Goal("batch_queue", "seconds", 50, "Run 100 of 2,000 queued jobs"),
    Goal("beside_a_queue", "seconds", 20, "Start a service beside that queue"),
    Goal("unblock", "seconds", 15, "Start a job that waited for room"),
    Goal("first_task", "seconds", 10, "Start one task"),
    Goal("hundred_tasks", "seconds", 10, "Start 100 tasks on one node"),
    Goal("rollout", "seconds", 50, "Update 60 tasks, 10 at a time"),
    Goal("templates", "seconds", 50, "Render a change in 100 tasks"),
    Goal("reads", "p50_ms", 1, "Read during placement, median"),
    Goal("reads", "p99_ms", 100, "Read during placement, 99th percentile"),
    Goal("lists", "seconds", 3, "List allocations, jobs and nodes"),
    Goal("variables", "seconds", 2, "Write and read 3,000 variables"),
    Goal("parse", "seconds", 2, "Parse a job file of 100 groups"),
    Goal("event_readers", "seconds", 4, "Send 500 events to 100 readers"),
    Goal("event_readers", "server_cpu_s", 20, "Server's CPU for those events"),
    Goal("commands", "status_s", 1, "Command line: a job's status"),
    Goal("commands", "logs_s", 1, "Command line: a task's log"),
    Goal("commands", "exec_s", 1, "Command line: exec"),
    Goal("failover", "seconds", 3, "Take over from a dead leader"),
    Goal("restart", "seconds", 4, "Restart with 10,000 allocations"),
    Goal("cold_start", "seconds", 2, "Start a new server"),
    Goal("cold_start", "node_ready_s", 1, "Start a new node"),
    Goal("hundred_tasks", "node_mb", 50, "Node's memory with 100 tasks"),
    Goal("scale", "server_peak_mb", 5, "Server's memory with 100,000 allocations"),
    Goal("cold_start", "idle_mb", 1, "Memory of an idle server and node"),
)


def median(runs: Runs, system: str, figure: str) -> float | None:
    values = [run[figure] for run in runs.get(system, []) if run]
    return statistics.median(values) if values else None


def ratio(runs: Runs, figure: str) -> float | None:
    nomad, roost = median(runs, "nomad", figure), median(runs, "roost", figure)
    return nomad / roost if nomad and roost else None


def describe(scenario: str, runs: Runs) -> list[str]:
    """The lines of a table with a row for each figure."""
    goals = {goal.figure: goal.ratio for goal in GOALS if goal.scenario == scenario}
    rows = [["", *runs, "ratio", "target"]]
    for figure in next((run for each in runs.values() for run in each if run), {}):
        medians = [median(runs, system, figure) for system in runs]
        row = [figure, *("-" if each is None else f"{each:.3f}" for each in medians)]
        reached = ratio(runs, figure)
        row.append(f"{reached:.2f}x" if reached else "-")
        if goal := goals.get(figure):
            row.append(f"{goal}x")
            if reached:
                row.append("met" if reached >= goal else "MISSED")
        rows.append(row)
    lines = [f"{name:16}" + "".join(f"{cell:>11}" for cell in cells) for name, *cells in rows]
    return lines + [
        f"{system} FAILED {each.count(None)} of {len(each)} runs"
        for system, each in runs.items()
        if None in each
    ]
