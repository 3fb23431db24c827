import random
from contextlib import closing

import pytest

from tests.needs import require_programs
from tests.servers import Servers


def on_loopback(root):
    """Each has an address of its own, and so the ports that it would have on its own machine."""
    require_programs("etcd")
    network = f"127.{random.randrange(1, 255)}.{random.randrange(256)}"
    hosts = {name: f"{network}.{at}" for at, name in enumerate("abcd", 1)}
    return closing(Servers(root, hosts, flags=["--tls"]))


@pytest.fixture
def servers(tmp_path):
    """Only `a` runs."""
    with on_loopback(tmp_path) as servers:
        servers.found("a")
        yield servers


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    """Likewise, for a file's tests that leave it so."""
    with on_loopback(tmp_path_factory.mktemp("lone")) as servers:
        servers.found("a")
        yield servers
