"""The simulator can fail: each case plants one bug in a copy of the source, and runs that."""

import re

import pytest

from tests.sim.planted_bugs import BUGS, first_failure, run_with


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_caught(tmp_path, name):
    seed, violation = first_failure(name, tmp_path)
    assert re.match(f"{BUGS[name].rule}: ", violation), f"seed {seed}"


def test_a_failure_is_told_in_a_short_trace_with_the_way_to_replay_it(tmp_path):
    simulator = run_with("a reply leaves before its commit", tmp_path, "-m", "roost", "sim")
    assert simulator.returncode == 1
    assert "replay the first with `roost sim --seed 0 --trace`" in simulator.stderr
    story = simulator.stdout.partition(" failed. invariant")[0].splitlines()
    assert story[1].startswith("  node n0: ")
    assert len(story) < 60
