from contextlib import closing

import pytest

from tests.resolver.host import Host


@pytest.fixture
def host(tmp_path):
    with closing(Host(tmp_path)) as host:
        yield host
