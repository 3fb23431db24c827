"""The last release's `roost`, which `make last-release` installs. OLD_ROOST names another."""

import os
import shutil

import pytest

from tests.conformance.cluster import ROOST, Agent

_PROGRAM = os.environ.get("OLD_ROOST", "roost-last-release")
LAST_RELEASE = [shutil.which(_PROGRAM) or _PROGRAM]
NEEDS_LAST_RELEASE = pytest.mark.needs(_PROGRAM)


def upgrade(agent: Agent) -> None:
    """Restart an agent of the last release as one of this release, with the same flags."""
    agent.stop()
    at = agent.argv.index(LAST_RELEASE[0])
    agent.argv[at : at + 1] = ROOST
    agent.start()
