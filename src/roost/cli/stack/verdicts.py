"""The outcome of a stack's rollouts together."""

from roost.cli.rollout.verdict import worst as worst
