"""Give Nomad and Roost the same work through the same HTTP API, and compare what it costs.

Every figure is a cost, so a ratio (nomad/roost) above 1 is in Roost's favour. Every run gets a new
durable server inside tests/isolated. State goes under TMPDIR: keep that on a disk.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import daily, scenarios
from bench.measure import Bench, Figures
from bench.report import Results, describe
from tests import etcd
from tests.conformance.cluster import NOMAD

ON_SIMULATED_NODES = (*scenarios.ON_SIMULATED_NODES, *daily.ON_SIMULATED_NODES)
ON_A_REAL_NODE = (*scenarios.ON_A_REAL_NODE, *daily.ON_A_REAL_NODE)
SCENARIOS = {each.__name__: each for each in (*ON_SIMULATED_NODES, *ON_A_REAL_NODE)}
TOP = Path(__file__).resolve().parents[1]
PROGRAMS = {"nomad": NOMAD, "roost": sys.executable, "etcd": etcd.PROGRAM}  # What each one needs.


def measure(scenario: str, system: str, root: Path) -> None:
    """The part that runs inside tests/isolated."""
    bench = Bench(root, system)
    SCENARIOS[scenario](bench)
    bench.close()
    (root / "figures.json").write_text(json.dumps(bench.figures))


def run(scenario: str, system: str) -> Figures | None:
    """One run's figures; or None, with the reason and the ends of the logs on stderr."""
    with tempfile.TemporaryDirectory(prefix="versus-") as root:
        argv = [TOP / "tests/isolated", sys.executable, "-m", "bench.versus", scenario]
        argv += ["--only", system, "--measure-in", root]
        if subprocess.run(argv, cwd=TOP, check=False).returncode == 0:
            return json.loads(Path(root, "figures.json").read_text())
        for log in Path(root).glob("*/agent.log"):
            ending = log.read_text(errors="replace").splitlines()[-10:]
            print(f"--- {system} {log.parent.name}", *ending, sep="\n", file=sys.stderr)
        return None


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=",
        description=__doc__,
        epilog="\n".join(f"{name:15}{each.__doc__}" for name, each in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all but scale")
    parser.add_argument(
        "--only",
        action="append",
        choices=PROGRAMS,
        help="may be repeated; etcd is Roost on etcd (default: nomad and roost)",
    )
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every run's figures here")
    parser.add_argument("--measure-in", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.scenarios = options.scenarios or [name for name in SCENARIOS if name != "scale"]
    options.only = options.only or ["nomad", "roost"]
    for name in options.scenarios:
        if name not in SCENARIOS:
            parser.error(f"no such scenario: {name}")
        if "etcd" in options.only and SCENARIOS[name] in ON_A_REAL_NODE:
            parser.error(f"{name} needs a real node, and etcd is measured with simulated ones")
    for system in options.only:
        if not shutil.which(PROGRAMS[system]):
            parser.error(f"{PROGRAMS[system]} is not on PATH; --only roost runs without it")
    return options


def main() -> int:
    options = parse_options()
    if options.measure_in:
        measure(options.scenarios[0], options.only[0], options.measure_in)
        return 0

    results: Results = {}
    for scenario in options.scenarios:
        runs = results[scenario] = {}
        # In turn, so that a busy spell of the machine falls on every system.
        for system in options.only * options.repeat:
            runs.setdefault(system, []).append(run(scenario, system))
            if options.json:
                options.json.write_text(json.dumps(results, indent=1) + "\n")
        load = f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
        title = f"\n{scenario}: {SCENARIOS[scenario].__doc__}"
        print(title, *describe(scenario, runs), load, sep="\n  ", flush=True)
    return int(any(None in each for runs in results.values() for each in runs.values()))


if __name__ == "__main__":
    sys.exit(main())
