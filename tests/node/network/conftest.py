import pytest

from tests.node.network.hosts import Hosts


@pytest.fixture
def hosts(tmp_path):
    hosts = Hosts(tmp_path)
    yield hosts
    hosts.close()
