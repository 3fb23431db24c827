"""Realistic bugs, each one edit to the source, with the rule that the simulator must see broken."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import roost


class Bug(NamedTuple):
    file: str
    right: str
    wrong: str
    rule: str  # A pattern, since a few bugs break more than one.


BUGS = {
    "a reply leaves before its commit": Bug(
        "protocol/commit.py",
        "self._results = results\n",
        "self._results = results\n        [r(x) for r, x in zip(self._replies, results)]\n",
        "invariant 7",
    ),
    "freed room wakes nobody": Bug(
        "core/wakeups.py",
        'self._eased.add("capacity")',
        "pass",
        "invariant 5",
    ),
    "a successor does not wait for its predecessor": Bug(
        "server/assignments.py",
        '"wait" if allocation.after or',
        '"wait" if',
        "invariant 1",
    ),
    "a replacement forgets its attempts": Bug(
        "core/carry_out.py",
        '"reschedules": want.reschedules',
        '"reschedules": ()',
        "invariant 3",
    ),
    "an old allocation stops before the new image is there": Bug(
        "core/reconcile/relief.py",
        "return reliever.has_images",
        "return True",
        "order",
    ),
    "one slot too many is taken out": Bug(
        "core/disruption.py",
        "len(self._out) < limit",
        "len(self._out) <= limit",
        "invariant 4",
    ),
    "a task starts before its volume is made": Bug(
        "server/assignments.py",
        " or allocation.awaits_volumes",
        "",
        "invariant 3",
    ),
    "a drain forgets a claim": Bug(
        "core/carry_out.py",
        '"its node is draining", drained=True)\n',
        '"its node is draining", drained=True)\n'
        "                slot = allocation.job, allocation.group, allocation.slot\n"
        "                [work.delete(work.claims, c) for c in list(work.claims_of_slot[slot])]\n",
        "invariant 3",
    ),
    "failures are keyed by job alone": Bug(
        "model/failures.py",
        "(job, group, hash, node_id)",
        "(job, node_id)",
        "failing nodes",
    ),
    "system canaries are picked before feasibility": Bug(
        "core/reconcile/system.py",
        "            if fits:\n                wanted -= 1\n",
        "            wanted -= 1\n            if fits:\n",
        "invariant 6",
    ),
    "the canary share counts nodes without room": Bug(
        "core/reconcile/system.py",
        "sum(self._fits(each.node_id) for each in outdated)",
        "len(outdated)",
        "invariant 6",
    ),
    "a slot with replace = false gets a second copy": Bug(
        "core/allocations.py",
        "return group.disconnect.replace\n",
        "return True\n",
        "invariant 3",
    ),
    "a slot's current allocation is collected": Bug(
        "core/retention.py",
        "    past = draft.past[job]\n",
        "    past = [*draft.past[job], *(a for a in draft.relevant[job] if a.ended)]\n",
        "invariant [57]",
    ),
    "a canary's successor is no canary": Bug(
        "core/reconcile/group.py",
        "canary=previous.canary and ",
        "canary=False and ",
        "invariant 3",
    ),
    "a paused deployment goes on": Bug(
        "core/reconcile/group.py",
        'self._status in ("paused", "failed")',
        'self._status == "failed"',
        "invariant 4",
    ),
    "an address is freed when its holder is told to stop": Bug(
        "core/allocations.py",
        "    # One that was never allowed to start",
        "    leases.release(draft, stopped)\n"
        "    stopped = draft.allocations[stopped.id]\n"
        "    # One that was never allowed to start",
        "invariant 1",
    ),
    "an address is reused without a fence": Bug(
        "core/network/fences.py",
        "            _fence_for(draft, lease)\n",
        "            return leases.release(draft, draft.allocations[lease.holder])\n",
        "invariant 1",
    ),
    "an address is reused before its fence is applied": Bug(
        "core/network/fences.py",
        ".fence_index <= applied or",
        ".fence_index or",
        "invariant 1",
    ),
    "a freed address wakes nobody": Bug(
        "core/wakeups.py",
        'new.state == "free":',
        'new.state == "spare":',
        "invariant 5",
    ),
    "a replica is stopped before the balancers know": Bug(
        "core/allocations.py",
        "each.withdrawn_index <= applied or",
        "applied or",
        "balancers",
    ),
}


def simulate_with(bug, folder, *flags):
    """Start `roost sim` on a copy of the source that has the bug."""
    source = Path(roost.__file__).parent
    path = shutil.copytree(source, folder / "roost") / bug.file
    text = path.read_text()
    assert text.count(bug.right) == 1
    path.write_text(text.replace(bug.right, bug.wrong))
    return subprocess.Popen(
        [sys.executable, "-m", "roost", "sim", *flags],
        env=os.environ | {"PYTHONPATH": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def first_failure(bug, folder, seeds):
    """The line that tells of the first seed to fail; empty if none does."""
    with simulate_with(bug, folder, "--seeds", str(seeds)) as simulator:
        try:
            failures = (line for line in simulator.stdout if line.split()[2:3] == ["failed."])
            return next((line for line in failures if line.startswith("Seed ")), "")
        finally:
            simulator.kill()
