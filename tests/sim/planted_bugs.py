"""Realistic bugs, each one edit to the source, with the rule that the simulator must see broken.

The comment `# Guards against: NAME` stands above the line to edit. The edit goes by the code's
shape, and names nothing of Roost's, so the line may be moved and anything in it renamed.

`python -m tests.sim.planted_bugs` finds a seed that catches each, and writes it in SEEDS_FILE.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import roost
from tests.sim.mutation import DoesNotApply, bindings, rewritten

SOURCE = Path(roost.__file__).parent
SEEDS_FILE = Path(__file__).with_name("catching_seeds.json")


class Bug(NamedTuple):
    rule: str  # A regular expression, since a few bugs break more than one.
    right: str = ""  # A pattern of `mutation`. With none, the statement is left out.
    wrong: str = "pass"
    needs: tuple[str, ...] = ()  # Features, without which a seed cannot meet the bug.
    borrows: str = ""  # A pattern under a second comment, for names that `wrong` lacks.


BUGS = {
    "a reply leaves before its commit": Bug("invariant 7", "await A", "asyncio.create_task(A)"),
    "a rebalance forgets the slots that are out of service": Bug(
        "invariant 4", "len(A)", "len(A := type(A)(()))"
    ),
    "a queue that is woken in vain keeps every step to itself": Bug(
        "invariant 9", needs=("queue",)
    ),
    "the head of a line does not wake the next": Bug("invariant 5"),
    "a removal stops a service before its dependents": Bug(
        "stacks", "A or B", "B", needs=("stack",)
    ),
    "a deploy keeps the parts that were not refused": Bug("stacks", needs=("stack",)),
    "freed room wakes nobody": Bug("invariant 5"),
    "a replica is not tied to its bind": Bug("invariant 8", "A & B", "A", needs=("volumes",)),
    "a restored server ignores the data that nodes tell of": Bug(
        "invariant 8", needs=("volumes", "restore")
    ),
    "a sticky disk is deleted with its allocation's record": Bug(
        "invariant 8", "(A for A in B if C)", "B", needs=("volumes",)
    ),
    "a successor does not wait for its predecessor": Bug("invariant 1", "A or B", "B"),
    "a replacement forgets its attempts": Bug("invariant 3", "A.B", "()"),
    "an old allocation stops before the new image is there": Bug(
        "order", "A and B", "B", needs=("images",)
    ),
    "one slot too many is taken out": Bug("invariant 4", "A < B", "A <= B"),
    "a task starts before its volume is made": Bug(
        "invariant 3", "A or B", "A", needs=("volumes",)
    ),
    "a drain forgets a claim": Bug(
        "invariant 3",
        "A(W, B, C, D=True)",
        "A(W, B, C, D=True), [W.F(W.T, _) for _ in list(W.T)]",
        needs=("volumes",),
        borrows="X.F(X.T, Y)",
    ),
    "a move stops a replica out of its turn": Bug("invariant 4", "A and B", "False", ("moves",)),
    "a claim stays with the old copy of a volume": Bug("invariant 8", needs=("moves",)),
    "a switch does not wait for the last pass": Bug(
        "invariant 8", "A == B", "A == B or A == 'copying'", ("moves",)
    ),
    "a restored server goes on with a move that has finished": Bug(
        "invariant 8", needs=("moves", "restore")
    ),
    "a restored server does not learn that a volume has moved": Bug(
        "invariant 8", needs=("moves", "restore")
    ),
    "a restored volume takes over while the old one is in use": Bug(
        "invariant 8", "any(A)", "False", ("moves",)
    ),
    "failures are keyed by job alone": Bug("failing nodes", "A, B, C, D", "A, D"),
    "system canaries are picked before feasibility": Bug(
        "invariant 6", "if A: B -= 1; C", "B -= 1\nif A: C", needs=("canaries",)
    ),
    "the canary share counts nodes without room": Bug(
        "invariant 6", "sum(A for B in C)", "len(C)", needs=("growth",)
    ),
    "a slot with replace = false gets a second copy": Bug(
        "invariant 3", "return A", "return True", needs=("disconnect",)
    ),
    "a slot's current allocation is collected": Bug(
        "invariant [57]", "not A and B and C", "B and C"
    ),
    "a canary's successor is no canary": Bug(
        "invariant 3", "A and B and C", "False", needs=("canaries",)
    ),
    "a paused deployment goes on": Bug("invariant 4", "A in (B, C)", "A == C"),
    "an address is freed when its holder is told to stop": Bug(
        "invariant 1",
        "E(D, S, A) if B else S",
        "E(D, S, A) if B else R(D, S) or S",
        needs=("overlay",),
        borrows="R(X, Y)",
    ),
    "an address is reused without a fence": Bug("invariant 1", "A <= B", "A", needs=("overlay",)),
    "an address is reused before its fence is applied": Bug(
        "invariant 1", "0 < A <= B", "0 < A", needs=("overlay",)
    ),
    "a freed address wakes nobody": Bug("invariant 5", needs=("overlay",)),
    "a replica is stopped before the balancers know": Bug(
        "balancers", "A <= B", "A", needs=("overlay",)
    ),
    "encryption moves on before the nodes have": Bug(
        "encryption", "not any(A)", "True", needs=("encryption",)
    ),
    "a write is let in while any server leads": Bug(
        "fencing", "A != B", "not B", needs=("servers",)
    ),
    "a leader reads on a lease that may have run out": Bug(
        "stale read", "A * B", "A * 2", needs=("servers",)
    ),
    "a lease allows nothing for a slow clock": Bug(
        "stale read", "A = B", "A = 1", needs=("servers",)
    ),
    "a leader reads though a challenge may have deposed it": Bug(
        "stale read", "A < B", "True", needs=("false_alarm",)
    ),
    "a leader is deposed before its read lease is over": Bug("stale read", needs=("false_alarm",)),
    "a leader that trusts its whole lease is challenged": Bug(
        "stale read", "A and B", "A", needs=("false_alarm",)
    ),
    "a server leads without catching up": Bug("invariant 7", needs=("servers",)),
    "a standby reads on past a trim": Bug("standbys", needs=("servers",)),
    "a new leader gives nodes no time to find it": Bug(
        "bystanders", "A(B, C)", "A(B, -B * 3 // 4)", needs=("servers",)
    ),
    "a new leader forgets the service addresses given out": Bug(
        "service addresses",
        "(E for E in A[U::-1] if not D.T.G(K(P, E)))",
        'iter([A[U - (P == "@services") * vars(D).setdefault(P, U)]])',
        needs=("servers", "overlay"),
    ),
}


@cache
def marks():
    """Each comment for a planted bug, and the files that have it."""
    found = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for comment in re.findall("# (?:Guards|Also guards) against: .*", path.read_text()):
            found[comment].append(path)
    return dict(found)


def planted(name, read=Path.read_text):
    """The file that the bug is in, and its text with the bug."""

    def site(comment):
        if len(paths := marks().get(comment, [])) != 1:
            raise DoesNotApply(f"the source has `{comment}` {len(paths)} times")
        return paths[0]

    bug, comment, lender = BUGS[name], f"# Guards against: {name}", f"# Also guards against: {name}"
    known = bindings(read(site(lender)), lender, bug.borrows) if bug.borrows else {}
    return site(comment), rewritten(read(site(comment)), comment, bug.right, bug.wrong, known)


def run_with(name, folder, *arguments):
    """Run Python on a copy of the source that has the bug."""
    path, text = planted(name)
    (shutil.copytree(SOURCE, folder / "roost") / path.relative_to(SOURCE)).write_text(text)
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
        name, folder, "-P", Path(__file__).with_name("hunt.py"), str(likeliest), *bug.needs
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
