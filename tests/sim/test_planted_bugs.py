"""The simulator can fail: each case plants one bug in a copy of the source, and runs that."""

import re

import pytest

from tests.sim.planted_bugs import BUGS, first_failure, simulate_with

MOST_SEEDS = 1000  # Far more than any needs today, since a change to the core changes every story.


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught(tmp_path, bug):
    assert re.search(f" failed. {bug.rule}: ", first_failure(bug, tmp_path, MOST_SEEDS))


def test_a_failure_is_told_in_a_short_trace_with_the_way_to_replay_it(tmp_path):
    with simulate_with(BUGS["a reply leaves before its commit"], tmp_path) as simulator:
        output, errors = simulator.communicate(timeout=120)
    assert simulator.returncode == 1
    assert "replay the first with `roost sim --seed 0 --trace`" in errors
    story = output.partition(" failed. invariant")[0].splitlines()
    assert story[1].startswith("  node n0: ")
    assert len(story) < 60
