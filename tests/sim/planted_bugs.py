"""Realistic bugs, each one edit to the source, with the rule that the simulator must see broken.

`python -m tests.sim.planted_bugs` finds a seed that catches each, and writes it in SEEDS_FILE.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import roost

SEEDS_FILE = Path(__file__).with_name("catching_seeds.json")


class Bug(NamedTuple):
    right: str  # It stands once in the source, in whichever file.
    wrong: str
    rule: str  # A pattern, since a few bugs break more than one.
    needs: tuple[str, ...] = ()  # Features, without which a seed cannot meet the bug.


BUGS = {
    "a reply leaves before its commit": Bug(
        "self._results = results\n",
        "self._results = results\n        [r(x) for r, x in zip(self._replies, results)]\n",
        "invariant 7",
    ),
    "a rebalance forgets the slots that are out of service": Bug(
        "        now: list[Waiting] = []\n",
        "        now: list[Waiting] = []\n        disruption = Disruption(())\n",
        "invariant 4",
    ),
    "a queue that is woken in vain keeps every step to itself": Bug(
        "yield from self._serve_passed_over()",
        "pass",
        "invariant 9",
        ("queue",),
    ),
    "the head of a line does not wake the next": Bug(
        "self._enqueue(number, controller.next_in_line(key))",
        "pass",
        "invariant 5",
    ),
    "a removal stops a service before its dependents": Bug(
        "[each for each in left if each.spec.id not in needed] or left",
        "left",
        "stacks",
        ("stack",),
    ),
    "a deploy keeps the parts that were not refused": Bug(
        '        if self._obstacles:\n            raise Refused("\\n".join(self._obstacles))\n',
        "",
        "stacks",
        ("stack",),
    ),
    "freed room wakes nobody": Bug(
        'self._eased.add("capacity")',
        "pass",
        "invariant 5",
    ),
    "a replica is not tied to its bind": Bug(
        " & self._binds.nodes(slot)\n",
        "\n",
        "invariant 8",
        ("volumes",),
    ),
    "a restored server ignores the data that nodes tell of": Bug(
        "            adopt(work, node.id, data)\n",
        "            pass\n",
        "invariant 8",
        ("volumes", "restore"),
    ),
    "a sticky disk is deleted with its allocation's record": Bug(
        "tuple(id for id in forgotten if not state.disks.get(id))",
        "tuple(forgotten)",
        "invariant 8",
        ("volumes",),
    ),
    "a successor does not wait for its predecessor": Bug(
        '"wait" if allocation.after or',
        '"wait" if',
        "invariant 1",
    ),
    "a replacement forgets its attempts": Bug(
        '"reschedules": want.reschedules',
        '"reschedules": ()',
        "invariant 3",
    ),
    "an old allocation stops before the new image is there": Bug(
        "return replacement.observed.has_images",
        "return True",
        "order",
        ("images",),
    ),
    "one slot too many is taken out": Bug(
        "len(self._out) < limit",
        "len(self._out) <= limit",
        "invariant 4",
    ),
    "a task starts before its volume is made": Bug(
        ' or allocation.awaits_volumes else "run"',
        ' else "run"',
        "invariant 3",
        ("volumes",),
    ),
    "a drain forgets a claim": Bug(
        '"its node is draining", drained=True)\n',
        '"its node is draining", drained=True)\n'
        "                slot = allocation.job, allocation.group, allocation.slot\n"
        "                [work.delete(work.claims, c) for c in list(work.claims_of_slot[slot])]\n",
        "invariant 3",
        ("volumes",),
    ),
    "failures are keyed by job alone": Bug(
        "join((job, group, hash, node_id))",
        "join((job, node_id))",
        "failing nodes",
    ),
    "system canaries are picked before feasibility": Bug(
        "            if fits:\n                wanted -= 1\n",
        "            wanted -= 1\n            if fits:\n",
        "invariant 6",
        ("canaries",),
    ),
    "the canary share counts nodes without room": Bug(
        "sum(self._fits(each.node_id) for each in outdated)",
        "len(outdated)",
        "invariant 6",
        ("growth",),
    ),
    "a slot with replace = false gets a second copy": Bug(
        "return group.disconnect.replace\n",
        "return True\n",
        "invariant 3",
        ("disconnect",),
    ),
    "a slot's current allocation is collected": Bug(
        "    past = draft.past[job]\n",
        "    past = [*draft.past[job], *(a for a in draft.relevant[job] if a.ended)]\n",
        "invariant [57]",
    ),
    "a canary's successor is no canary": Bug(
        "canary=previous.canary and ",
        "canary=False and ",
        "invariant 3",
        ("canaries",),
    ),
    "a paused deployment goes on": Bug(
        'self._status in ("paused", "failed")',
        'self._status == "failed"',
        "invariant 4",
    ),
    "an address is freed when its holder is told to stop": Bug(
        "    # One that was never allowed to start",
        "    leases.release(draft, stopped)\n"
        "    stopped = draft.allocations[stopped.id]\n"
        "    # One that was never allowed to start",
        "invariant 1",
        ("overlay",),
    ),
    "an address is reused without a fence": Bug(
        "            _fence_for(draft, lease)\n",
        "            return leases.release(draft, draft.allocations[lease.holder])\n",
        "invariant 1",
        ("overlay",),
    ),
    "an address is reused before its fence is applied": Bug(
        ".fence_index <= applied or",
        ".fence_index or",
        "invariant 1",
        ("overlay",),
    ),
    "a freed address wakes nobody": Bug(
        'new.state == "free":\n            self._eased',
        'new.state == "spare":\n            self._eased',
        "invariant 5",
        ("overlay",),
    ),
    "a replica is stopped before the balancers know": Bug(
        "each.withdrawn_index <= applied or",
        "applied or",
        "balancers",
        ("overlay",),
    ),
    "a write is let in while anybody holds the office": Bug(
        "if election != self.election:",
        "if not self.election:",
        "fencing",
        ("servers",),
    ),
    "a leader reads without a sure tenure": Bug(
        "now_ns < self._asked_ns + self._lease_ns * _TRUSTED_SHARE",
        "now_ns < self.hopeless_ns",
        "stale read",
        ("servers",),
    ),
    "a tenure allows nothing for a slow clock": Bug(
        "_TRUSTED_SHARE = 0.9",
        "_TRUSTED_SHARE = 1",
        "stale read",
        ("servers",),
    ),
    "a server leads without catching up": Bug(
        "await self._catch_up(wait=False)\n            await self._server.begin_term()",
        "await self._server.begin_term()",
        "invariant 7",
        ("servers",),
    ),
    "a standby reads on past a trim": Bug(
        "if index < self.disk.snapshot_index:",
        "if False:",
        "standbys",
        ("servers",),
    ),
    "a new leader gives nodes no time to find it": Bug(
        "if since_ns >= grace_ns else []",
        "if self._listened_ns >= self.heartbeat_interval_ns else []",
        "bystanders",
        ("servers",),
    ),
    "a new leader forgets the service addresses given out": Bug(
        "    if used < len(addresses):\n",
        '    if pool == "@services":\n'
        "        since = draft.cluster.modify_index\n"
        "        used = sum(each.create_index > since for each in draft.leases_in_pool[pool])\n"
        "    if used < len(addresses):\n",
        "service addresses",
        ("servers", "overlay"),
    ),
}


def run_with(bug, folder, *arguments):
    """Run Python on a copy of the source that has the bug."""
    copy = shutil.copytree(Path(roost.__file__).parent, folder / "roost")
    texts = {each: each.read_text() for each in copy.rglob("*.py")}
    places = [each for each, text in texts.items() for _ in range(text.count(bug.right))]
    assert len(places) == 1, f"{bug.right!r} is in {places}"
    places[0].write_text(texts[places[0]].replace(bug.right, bug.wrong))
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )


def catching_seeds():
    return json.loads(SEEDS_FILE.read_text())


def first_failure(name, folder):
    """A seed and the rule that it broke, starting with the seed that caught this bug last."""
    bug, likeliest = BUGS[name], catching_seeds().get(name, 0)
    hunt = run_with(
        bug, folder, "-P", Path(__file__).with_name("hunt.py"), str(likeliest), *bug.needs
    )
    assert hunt.returncode == 0, hunt.stderr
    seed, _, violation = hunt.stdout.partition(" ")
    return int(seed), violation


if __name__ == "__main__":
    for name in sys.argv[1:] or BUGS:
        with TemporaryDirectory() as folder:
            seed, violation = first_failure(name, Path(folder))
        sys.stdout.write(f"{name}: seed {seed}, {violation}")
        seeds = catching_seeds() | {name: seed}
        SEEDS_FILE.write_text(
            json.dumps({k: seeds[k] for k in BUGS if k in seeds}, indent=2) + "\n"
        )
