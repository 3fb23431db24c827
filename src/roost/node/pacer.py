"""Former name, until its users have moved."""

from roost.node.runner_loop import RunnerLoop

Pacer = RunnerLoop
