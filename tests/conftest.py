"""Markers, and the real clusters that the black-box tests share."""

import os
import subprocess
from contextlib import closing

import pytest

from tests.conformance.cluster import NOMAD, Cluster, is_isolated
from tests.conformance.container_lab import ContainerLab
from tests.conformance.lab import Lab
from tests.needs import lack_behind, require_programs, require_root


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail if any test is skipped")
    parser.addoption(
        "--may-lack",
        default="",
        metavar="root,PROGRAM,...",
        help="with --fail-on-skip: let a test skip for want of one of these",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "beyond_nomad(why): Roost must pass it; Nomad does not")
    config.addinivalue_line("markers", "needs(*programs): of several in one string, any")
    config.addinivalue_line("markers", "needs_nomad: it runs the real `nomad` command line")
    config.addinivalue_line("markers", "needs_root(*programs): and these, as for `needs`")
    # Tests talk to loopback only, and urllib would send even that to a proxy.
    os.environ["no_proxy"] = "*"


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_nomad"):
        require_programs(NOMAD)
    for needs in item.iter_markers("needs"):
        require_programs(*needs.args)
    for needs in item.iter_markers("needs_root"):
        _skip_unless_root_with(needs.args)
    marker = item.get_closest_marker("beyond_nomad")
    if marker and os.environ.get("TARGET") == "nomad" and not os.environ.get("TRY_BEYOND"):
        pytest.skip(f"beyond Nomad: {marker.args[0]}")


def _skip_unless_root_with(programs):
    if os.environ.get("TARGET") == "nomad":
        pytest.skip("needs an agent run by root, and Nomad is run unprivileged")
    require_root()
    if not is_isolated():
        pytest.skip("needs tests/isolated, to leave this machine's network alone")
    require_programs(*programs)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if not session.config.getoption("fail_on_skip") or not reporter:
        return
    allowed = session.config.getoption("may_lack").split(",")
    for report in reporter.stats.get("skipped", []):
        *_, reason = report.longrepr
        if lack_behind(reason) not in allowed:
            reporter.write_line(f"\nFAILED by --fail-on-skip: {report.nodeid}: {reason}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def mount_disk(tmp_path):
    """Mounts a disk of so many megabytes, and returns its folder. For `needs_root` tests."""
    disk = tmp_path / "disk"

    def mount(megabytes):
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", f"-osize={megabytes}m", "disk", disk], check=True)
        return disk

    yield mount
    if disk.is_mount():
        subprocess.run(["umount", "--lazy", disk], check=True)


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
