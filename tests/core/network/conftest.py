import pytest

from tests.core.network.lab import add_hosts, create


@pytest.fixture
def lab(world):
    """Three hosts, and the network "app" with six addresses."""
    add_hosts(world, "n1", "n2", "n3")
    create(world)
    return world
