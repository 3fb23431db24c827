"""`hunt.py SEED [FEATURE...]` prints the first seed to fail, and why.

It tries SEED, and then each seed that has all the features and faults.
"""

import sys
from itertools import chain

from roost.sim.run import run_seed
from roost.sim.scenario import draw_scenario

MOST_SEEDS = 1000  # Far more than any bug needs, since a change to the core changes every story.


def hunt(likeliest, needs):
    scenarios = ((seed, draw_scenario(seed)[0]) for seed in range(MOST_SEEDS))
    fitting = (seed for seed, each in scenarios if needs <= {*each.features, *each.faults})
    for outcome in map(run_seed, chain([likeliest], fitting)):
        if outcome.violation:
            sys.stdout.write(f"{outcome.seed} {outcome.violation}\n")
            return
    sys.exit(f"none of {MOST_SEEDS} seeds fails")


if __name__ == "__main__":
    hunt(int(sys.argv[1]), set(sys.argv[2:]))
