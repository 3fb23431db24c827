"""The simulator can fail: each case plants one bug in a copy of the source, and runs that."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import roost

BUGS = {
    "a reply leaves before its commit": (
        "protocol/commit.py",
        "self._results = results\n",
        "self._results = results\n        [r(x) for r, x in zip(self._replies, results)]\n",
        "invariant 7",
    ),
    "freed room wakes nobody": (
        "core/wakeups.py",
        'self._eased.add("capacity")',
        "pass",
        "invariant 5",
    ),
    "a successor does not wait for its predecessor": (
        "server/assignments.py",
        '"wait" if allocation.after else "run"',
        '"run"',
        "invariant 1",
    ),
    "a replacement forgets its attempts": (
        "core/carry_out.py",
        '"reschedules": want.reschedules',
        '"reschedules": ()',
        "invariant 3",
    ),
    "one slot too many is taken out": (
        "core/disruption.py",
        "len(self._out) < limit",
        "len(self._out) <= limit",
        "invariant 4",
    ),
}


@pytest.mark.parametrize(("file", "right", "wrong", "rule"), BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught_and_told_in_a_short_trace(tmp_path, file, right, wrong, rule):
    copy = shutil.copytree(Path(roost.__file__).parent, tmp_path / "roost")
    source = (copy / file).read_text()
    assert right in source
    (copy / file).write_text(source.replace(right, wrong))
    answer = subprocess.run(
        [sys.executable, "-m", "roost", "sim", "--seeds", "25"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert answer.returncode == 1
    assert f" failed. {rule}: " in answer.stdout
    assert "replay the first with `roost sim --seed " in answer.stderr
    story = answer.stdout.partition(" failed. invariant")[0].splitlines()
    assert story[1].startswith("  node n0: ")
    assert len(story) < 60
