import pytest

from tests.etcd import Etcd


@pytest.fixture(scope="session")
def one_member(tmp_path_factory):
    """An etcd that tests share: each takes a prefix of its own, and leaves it running."""
    with Etcd(tmp_path_factory.mktemp("etcd")) as etcd:
        yield etcd
