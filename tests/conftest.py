"""Markers, and the real clusters that the black-box tests share."""

import os
import shutil
from contextlib import closing

import pytest

from tests.conformance.cluster import NOMAD, Cluster, is_isolated
from tests.conformance.container_lab import ContainerLab
from tests.conformance.lab import Lab


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail if any test is skipped")


def pytest_configure(config):
    config.addinivalue_line("markers", "beyond_nomad(why): Roost must pass it; Nomad does not")
    config.addinivalue_line("markers", "needs_nomad: it runs the real `nomad` command line")
    config.addinivalue_line(
        "markers", "needs_root(*programs): and each program; of several in one string, any"
    )
    # Tests talk to loopback only, and urllib would send even that to a proxy.
    os.environ["no_proxy"] = "*"


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_nomad") and shutil.which(NOMAD) is None:
        pytest.skip("needs the `nomad` command line on PATH")
    for needs in item.iter_markers("needs_root"):
        _skip_unless_root_with(needs.args)
    marker = item.get_closest_marker("beyond_nomad")
    if marker and os.environ.get("TARGET") == "nomad" and not os.environ.get("TRY_BEYOND"):
        pytest.skip(f"beyond Nomad: {marker.args[0]}")


def _skip_unless_root_with(programs):
    if os.environ.get("TARGET") == "nomad":
        pytest.skip("needs an agent run by root, and Nomad is run unprivileged")
    if os.geteuid() != 0:
        pytest.skip("needs root")
    if not is_isolated():
        pytest.skip("needs tests/isolated, to leave this machine's network alone")
    for choices in map(str.split, programs):
        if not any(map(shutil.which, choices)):
            pytest.skip(f"needs {' or '.join(choices)} on PATH")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("fail_on_skip") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: tests were skipped, which --fail-on-skip forbids", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def cluster(tmp_path):
    """A server of the test's own, with no nodes yet."""
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.close()


@pytest.fixture
def lab(tmp_path):
    """A server, with no nodes yet. Each will have a host of its own. For `needs_root` tests."""
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def container_lab(tmp_path):
    """A registry, a server and the nodes `a` and `b`. For tests marked `NEEDS_CONTAINERS`."""
    with closing(ContainerLab(tmp_path)) as lab:
        lab.add_nodes("a", "b")
        yield lab


@pytest.fixture(scope="module")
def one_node(tmp_path_factory):
    """A server and the node `n1`, shared by a file's tests: give each job its own name."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), heartbeat_timeout=20)
    try:
        cluster.add_node("n1", cpu=20000, memory=16384)
        yield cluster
    finally:
        cluster.close()
