import os
import subprocess
import sys
from collections import Counter

import pytest

from roost.sim.run import run_seed
from roost.sim.scenario import FAULTS, OVERLAY_FAULTS, SERVERS_FAULTS

QUICK_SEEDS = range(200)
RARE_BRANCHES = (
    *(f"fault: {name}" for name in (*FAULTS, *OVERLAY_FAULTS, *SERVERS_FAULTS)),
    *(f"server crashed with a commit {point}" for point in ("prepared", "written", "confirmed")),
    *(f"{cause} took a slot out of service" for cause in ("a drain", "an update", "an eviction")),
    "address had two holders, out of each other's reach",
    "address passed to a successor",
    "address taken back behind a fence",
    "allocation lost",
    "allocation placed after its dependency",
    "allocation rescheduled",
    "canary promoted",
    "canary succeeded by another",
    "commit landed after its leader gave up",
    "deployment reverted",
    "deposed leader's write was fenced off",
    "leader deposed without knowing it",
    "node stayed linked to a deposed leader",
    "older backup restored",
    "placement had a failing node to avoid",
    "replica signalled once it was withdrawn",
    "room reserved from a holder",
    "second core built from a snapshot",
    "service address given beside an earlier leader's",
    "slot returned to its volume",
    "standby compared with the leader",
    "standby reloaded after a trim",
    "step left work for the next",
    "successor fetched first",
    "successor started first",
    "system job took canaries",
    "task stopped for want of a server",
    "unknown allocation returned",
    "unused volume given up",
    *(f"volume provisioned {way}" for way in ("per-slot", "per-node", "once")),
    "withdrawal ran out of time",
    "work waited for an address",
    "work waited, with a reason",
)


@pytest.fixture(scope="module")
def outcomes():
    return [run_seed(seed) for seed in QUICK_SEEDS]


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


def test_seeds_replay_exactly_under_any_hash_seed_and_any_number_of_processes():
    first = sim("--seeds", "20", "--trace", hash_seed="1")
    second = sim("--seeds", "20", "--trace", "--jobs", "2", hash_seed="2")
    assert first.returncode == 0
    assert "everything is removed" in first.stdout
    assert first.stdout.endswith("All 20 seeds passed.\n")
    assert second.stdout == first.stdout


def test_no_seeds_at_all_is_refused():
    answer = sim("--seeds", "0")
    assert answer.returncode == 1
    assert "at least 1" in answer.stderr
