"""Print the performance page's tables, and draw its chart, from the JSON of `make bench`.

.venv/bin/python -m bench.chart FILE... [--svg FILE]
"""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from bench.report import GOALS, Goal, Results, median, ratio

UNITS = {"seconds": "s", "s": "s", "mb": "MB", "ms": "ms"}  # By the last word of a figure's name.
QUALITY = {
    "nodes_used": "Nodes used",
    "job_on_one_node": "Most of one job on one node",
    "rack_gap": "Fullest rack less emptiest",
    "off_affinity": "Allocations outside the affinity",
}

WIDTH, ROW, TOP = 760, 24, 40
LEFT, RIGHT = 300, 690  # Of the scale.
# The chart has a background of its own, since a page's theme need not be the browser's.
STYLE = """
svg { font: 13px system-ui, sans-serif }
.paper { fill: #fff } text, .goal { fill: #1f2328 } .grid { fill: #d1d9e0 }
.met { fill: #54aeff } .missed { fill: #f0a04b }
@media (prefers-color-scheme: dark) {
  .paper { fill: #0d1117 } text, .goal { fill: #f0f6fc } .grid { fill: #3d444d }
  .met { fill: #1f6feb } .missed { fill: #bd561d }
}
"""


def rounded(value: float) -> str:
    """Three significant digits at least, and no exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def times(value: float) -> str:
    """Rounded down, so that a miss never reads as its target."""
    shown = math.floor(value) if value >= 10 else math.floor(10 * value) / 10
    return f"{shown}\N{MULTIPLICATION SIGN}"


def target(goal: Goal) -> str:
    return f"{goal.ratio}\N{MULTIPLICATION SIGN}"


def reached(results: Results) -> dict[Goal, float]:
    ratios = {goal: ratio(results.get(goal.scenario, {}), goal.figure) for goal in GOALS}
    return {goal: value for goal, value in ratios.items() if value}


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in (heads, *rows))
    return "\n".join([head, "|---" * len(heads) + "|", *body]) + "\n" if body else ""


def cost(results: Results, goal: Goal, system: str) -> str:
    value = median(results[goal.scenario], system, goal.figure)
    return f"{rounded(value)} {UNITS[goal.figure.rpartition('_')[2]]}"


def tables(results: Results) -> list[str]:
    costs = [
        [f"{goal.title} (`{goal.scenario}`)"]
        + [cost(results, goal, system) for system in ("nomad", "roost")]
        + [times(value), target(goal) + ("" if value >= goal.ratio else ", missed")]
        for goal, value in reached(results).items()
    ]
    quality = [
        [f"`{scenario}`", title, *(f"{median(runs, s, figure):,.0f}" for s in ("nomad", "roost"))]
        for scenario, runs in results.items()
        for figure, title in QUALITY.items()
        if "nomad" in runs and "roost" in runs and figure in runs["roost"][0]
        if scenario != "restart"  # It places what many_jobs does.
    ]
    on_etcd = [
        [goal.title, cost(results, goal, "etcd")]
        for goal in GOALS
        if "etcd" in results.get(goal.scenario, {})
    ]
    return [
        table(["Scenario", "Nomad", "Roost", "Ratio", "Target"], costs),
        table(["Scenario", "Measure", "Nomad", "Roost"], quality),
        table(["Scenario", "Roost on etcd"], on_etcd),
    ]


def box(kind: str, x: float, y: float, width: float, height: float) -> str:
    return f'<rect class="{kind}" x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}"/>'


def text(words: str, x: float, y: float, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def chart(ratios: dict[Goal, float]) -> str:
    """A bar from 1 to each ratio, on a logarithmic scale, with a mark at its target."""
    values = [1, *ratios.values(), *(goal.ratio for goal in ratios)]
    low, high = math.log10(min(values)), math.log10(max(values) * 1.05)
    bottom = TOP + ROW * len(ratios)

    def x(value: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(value) - low) / (high - low)

    title = "Nomad's cost divided by Roost's"
    parts = [box("paper", 0, 0, WIDTH, bottom + 28), text(title, LEFT - 12, 22, "end")]
    for at, kind in enumerate(("met", "missed")):
        parts += [box(kind, LEFT + 80 * at, 11, 14, 14), text(kind, LEFT + 80 * at + 20, 22)]
    parts += [box("goal", LEFT + 180, 8, 2, 20), text("target", LEFT + 188, 22)]
    for tick in (10**power for power in range(math.floor(high) + 1)):
        parts.append(box("grid", x(tick), TOP, 1, bottom - TOP))
        parts.append(text(f"{tick}\N{MULTIPLICATION SIGN}", x(tick), bottom + 18, "middle"))
    for row, (goal, value) in enumerate(ratios.items()):
        y, (start, end) = TOP + ROW * row, sorted((x(1), x(value)))
        parts += [
            text(goal.title, LEFT - 12, y + 16, "end"),
            box("met" if value >= goal.ratio else "missed", start, y + 5, end - start, 14),
            box("goal", x(goal.ratio) - 1, y + 2, 2, 20),
            text(times(value), WIDTH - 12, y + 16, "end"),
        ]
    size = f'width="{WIDTH}" height="{bottom + 28}" viewBox="0 0 {WIDTH} {bottom + 28}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>'
    head = [opening, f"<title>{title}</title>", f"<style>{STYLE}</style>"]
    return "\n".join([*head, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a later file's runs replace earlier"
    )
    parser.add_argument("--svg", type=Path, metavar="FILE", help="draw the chart here")
    options = parser.parse_args()
    results: Results = {}
    for path in options.files:
        for scenario, runs in json.loads(path.read_text()).items():
            results.setdefault(scenario, {}).update(runs)
    for scenario, runs in results.items():
        if failed := [system for system, each in runs.items() if None in each]:
            parser.error(f"{scenario} failed on {' and '.join(failed)}: run it again")
    if options.svg:
        options.svg.write_text(chart(reached(results)))
    print(*filter(None, tables(results)), sep="\n", end="")


if __name__ == "__main__":
    main()
