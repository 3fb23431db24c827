import pytest

from tests.cli.stack.stacks import Stack, box
from tests.images import Registry


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """On loopback. It has `box:1` and `box:2`, which differ in $RELEASE."""
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        for release in "12":
            registry.push(f"box:{release}", box(release))
        yield registry


@pytest.fixture
def stack(roost, one_node, registry, request):
    """One of the test's own, on the file's shared cluster."""
    number = request.session.items.index(request.node)
    return Stack(f"s{number}", roost.with_env(REGISTRY=registry.address), one_node)
