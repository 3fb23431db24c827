"""Containers as an operator meets them: flags, ports, `alloc exec`, crashes and a reset."""

import urllib.request
from pathlib import Path

import psutil
import pytest

from tests.conformance.cluster import wait
from tests.conformance.jobs import block, blocked, deployment, runs, stays
from tests.images import PROGRAMS, Registry, busybox_image

pytestmark = pytest.mark.needs_root(*PROGRAMS, "runc crun", "nft")

SERVE = ["httpd", "-f", "-p", "80", "-h", "/www"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    built = busybox_image({"www/index.html": "hello"}, Cmd=SERVE, User="app", Volumes={"/www": {}})
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry.push("web:1", built)


def job(image, *of_group, release=1, **config):
    check = block("check", type="script", command="true", interval="1s", timeout="1s")
    task = block(
        'task "main"',
        block("config", image=image, ports=["http"], init=True, **config),
        block("env", RELEASE=str(release)),
        block("resources", cpu=20, memory=64),
        block("service", check, name="web", port="http"),
        driver="docker",
    )
    network = block("network", block('port "http"', static=28080, to=80))
    update = block("update", min_healthy_time="100ms")
    return block('job "web"', block('group "g"', network, update, *of_group, task))


def page():
    with urllib.request.urlopen("http://127.0.0.1:28080/", timeout=5) as response:
        return response.read().decode().strip()


def traces(folder):
    """The mounts of any process that name the folder."""
    found = []
    for pid in psutil.pids():
        try:
            lines = Path(f"/proc/{pid}/mountinfo").read_text().splitlines()
        except OSError:
            continue
        found += [line for line in lines if str(folder) in line]
    return found


def test_a_container_keeps_its_volume_through_an_update_and_a_crash_until_a_reset(cluster, image):
    node, sticky = cluster.add_node("n1"), block("ephemeral_disk", sticky=True)
    cluster.submit(job(image, sticky))
    deployment(cluster, "web", 0)
    assert page() == "hello"
    [old] = runs(cluster, "web", 1)
    assert cluster.roost("alloc", "exec", old["ID"], "id", "-un") == "app\n"
    volume = next((node.home / "data/containers" / old["ID"] / "main/volumes").iterdir())
    (volume / "index.html").write_text("changed")

    cluster.submit(job(image, sticky, release=2))
    deployment(cluster, "web", 1)
    new = runs(cluster, "web", 1)
    node.kill()
    assert page() == "changed"
    node.start()
    stays(cluster, "web", new, seconds=1)

    node.kill()
    assert traces(node.home)
    assert "Killed 1 task." in cluster.roost(
        "node", "reset", "-y", "--data-dir", f"{node.home}/data"
    )
    wait(lambda: not traces(node.home), "the mounts to go")


def test_a_job_waits_for_a_node_that_allows_what_it_needs(cluster, image, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text("from the node")
    node = cluster.add_node("n1")
    cluster.submit(job(image, volumes=[f"{site}:/www:ro"]))
    blocked(cluster, "web")
    why = " ".join(cluster.roost("why", "web", exits=(0, 1)).split())
    assert f"must be started with --allow-host-path {site}:ro" in why

    node.kill()
    node.argv += ["--allow-host-path", f"{tmp_path}/site/:ro"]
    node.start()
    assert wait(page, "the page") == "from the node"
    node.kill()
    cluster.roost("node", "reset", "-y", "--data-dir", f"{node.home}/data")
