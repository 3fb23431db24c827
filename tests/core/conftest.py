import pytest

from tests.core.world import World


@pytest.fixture
def world():
    """Whatever a test does, waking every job afterwards must change nothing."""
    world = World()
    yield world
    world.do()
    world.check_nothing_was_missed()


@pytest.fixture
def three(world):
    world.add_nodes("n1", "n2", "n3")
    return world
