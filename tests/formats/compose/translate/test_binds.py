import pytest


def test_replicas_that_write_to_one_bind_are_told_that_they_share_a_node(compose):
    assert "run on one node" in compose.warning("volumes: ['/srv/a:/a'], deploy: {replicas: 2}")


@pytest.mark.parametrize(
    "keys",
    [
        "volumes: ['/srv/a:/a']",
        "volumes: ['/srv/a:/a:ro', '/etc/localtime:/etc/localtime'], deploy: {replicas: 2}",
        "volumes: ['/srv/a:/a'], deploy: {replicas: 2, placement: {max_replicas_per_node: 1}}",
    ],
)
def test_a_bind_that_gathers_no_replicas_draws_no_warning(compose, keys):
    assert compose.web(keys).warnings == ()
