import os
import subprocess
import sys
from collections import Counter

import pytest

from roost.sim.run import run_seed
from roost.sim.scenario import FAULTS, OVERLAY_FAULTS, SERVERS_FAULTS

# In the last two, a holder and its heir fall silent together, and share room beside a canary.
QUICK_SEEDS = (*range(200), 9004056, 11004734)
RARE_BRANCHES = (
    *(f"fault: {name}" for name in (*FAULTS, *OVERLAY_FAULTS, *SERVERS_FAULTS)),
    *(f"server crashed with a commit {point}" for point in ("prepared", "written", "confirmed")),
    *(f"{cause} took a slot out of service" for cause in ("a drain", "an update", "an eviction")),
    *(f"{each} placed a successor beside its replica" for each in ("a rebalance", "an update")),
    "address had two holders, out of each other's reach",
    "address passed to a successor",
    "address taken back behind a fence",
    "allocation lost",
    "allocation placed after its dependency",
    "allocation rescheduled",
    "canary promoted",
    "canary succeeded by another",
    "challenge came to nothing",
    *(f"{each} leader lost to a challenge" for each in ("dead", "living")),
    "read answered",
    "commit landed after its leader gave up",
    "deployment reverted",
    "deposed leader's write was fenced off",
    "encryption went from preparing to off",
    "encryption went from switching to on",
    "leader deposed without knowing it",
    "move dropped",
    "node stayed linked to a deposed leader",
    "older backup restored",
    "placement had a failing node to avoid",
    "replica signalled once it was withdrawn",
    "room reserved from a holder",
    "second core built from a snapshot",
    "service address given beside an earlier leader's",
    "slot returned to its volume",
    "slot returned to its bind",
    "sticky disk taken over",
    "standby compared with the leader",
    "standby reloaded after a trim",
    "stack deployed",
    "teardown stopped a job",
    "step left work for the next",
    "successor fetched first",
    "successor started first",
    "system job took canaries",
    "task stopped for want of a server",
    "unknown allocation returned",
    "unused volume given up",
    *(f"volume provisioned {way}" for way in ("per-slot", "per-node", "once")),
    "withdrawal ran out of time",
    "work that fits was passed over",
    "work waited for an address",
    "work waited, with a reason",
)


@pytest.fixture(scope="module")
def outcomes():
    return [run_seed(seed, whole_trace=True) for seed in QUICK_SEEDS]


def sim(*flags, hash_seed="0"):
    return subprocess.run(
        [sys.executable, "-m", "roost", "sim", *flags],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def test_the_quick_seeds_keep_every_invariant(outcomes):
    assert {each.seed: each.violation for each in outcomes if each.violation} == {}


def test_the_quick_seeds_reach_the_rare_branches(outcomes):
    marks = sum((each.marks for each in outcomes), Counter())
    assert [branch for branch in RARE_BRANCHES if not marks[branch]] == []


def test_seeds_replay_exactly_under_any_hash_seed_and_any_number_of_processes(outcomes):
    another = "1" if os.environ.get("PYTHONHASHSEED") == "2" else "2"
    replay = sim("--seeds", "20", "--trace", "--jobs", "2", hash_seed=another)
    assert replay.returncode == 0
    assert "everything is removed" in replay.stdout
    assert replay.stdout.endswith("All 20 seeds passed.\n")
    stories, _, table = replay.stdout.partition("Reached:\n")
    first = outcomes[:20]
    assert stories == "".join("\n  ".join([f"Seed {o.seed}", *o.story]) + "\n" for o in first)
    marks = sum((each.marks for each in first), Counter())
    rows = (line.split(maxsplit=1) for line in table.splitlines()[:-1])
    assert {branch: int(count.replace(",", "")) for count, branch in rows} == marks


def test_no_seeds_at_all_is_refused():
    answer = sim("--seeds", "0")
    assert answer.returncode == 1
    assert "at least 1" in answer.stderr
