import pytest

from tests.node.overlay.hosts import Hosts


@pytest.fixture
def hosts(tmp_path):
    hosts = Hosts(tmp_path)
    yield hosts
    hosts.close()
