"""Commands that a message suggests, written so that they work as printed."""

import shlex


def suggested(command: str, namespace: str, *arguments: str) -> str:
    """Such as `roost volume create -n shop data`, without the backquotes."""
    chosen = [] if namespace == "default" else ["-n", namespace]
    return shlex.join(["roost", *command.split(), *chosen, *arguments])
