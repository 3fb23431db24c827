import subprocess

import pytest

from roost.node.network import netns
from tests.cli.stack.stacks import Stack, box
from tests.images import Registry


@pytest.fixture(scope="module")
def own_network():
    """For a file whose node makes overlays: their routes outlive it, and would clash."""
    with netns.inside_new():
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        yield


@pytest.fixture(scope="module")
def registry(own_network, tmp_path_factory):
    """On loopback. It has `box:1` and `box:2`, which differ in $RELEASE."""
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        for release in "12":
            registry.push(f"box:{release}", box(release))
        yield registry


@pytest.fixture
def stack(registry, one_node, roost, request):
    """One of the test's own, on the file's shared cluster."""
    number = request.session.items.index(request.node)
    return Stack(f"s{number}", roost.with_env(REGISTRY=registry.address), one_node)
