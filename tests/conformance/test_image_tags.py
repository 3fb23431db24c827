"""One version of a stack runs one image, with real nodes and a registry whose tags move."""

from contextlib import closing

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ROOST, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS, ContainerLab
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE, upgrade

pytestmark = [NEEDS_CONTAINERS, pytest.mark.beyond_nomad("it deploys stacks")]

STACK = """
services:
  web:
    image: REGISTRY/web:latest
    init: true
    stop_grace_period: 1s
    command: sh -c 'cat /release; sleep 600'
    deploy: {update_config: {parallelism: 0, monitor: 1s}}
"""


def releases(lab, count):
    replicas = jobs.runs(lab, "s_web", count)
    return {wait(lambda a=a: lab.log(a), "its output")[0] for a in replicas}


def pin(lab):
    return lab.get("/v1/job/s_web")["TaskGroups"][0]["Tasks"][0]["ImageDigest"]


def test_one_version_runs_one_image_and_a_deploy_takes_a_moved_tag(tmp_path):
    with closing(ContainerLab(tmp_path)) as lab:
        lab.add_nodes("a", "b")
        lab.push("web:latest", "old")
        lab.deploy("s", STACK)
        lab.push("web:latest", "new")

        lab.roost("job", "scale", "s_web", "3")
        assert releases(lab, 3) == {"old"}

        lab.deploy("s", STACK)
        assert releases(lab, 1) == {"new"}

        lab.roost("stack", "rollback", "s")
        assert releases(lab, 1) == {"old"}

        before = lab.running("s_web")
        lab.registry.close()
        assert "unchanged" in lab.deploy("s", STACK)
        assert lab.running("s_web")[0]["ID"] == before[0]["ID"]


@NEEDS_LAST_RELEASE
def test_a_stack_of_the_last_release_is_pinned_as_it_runs_and_then_follows_its_tag(tmp_path):
    with closing(ContainerLab(tmp_path, heartbeat_timeout=20, program=LAST_RELEASE)) as lab:
        lab.add_nodes("a")
        lab.push("web:latest", "old")
        lab.deploy("s", STACK)
        before = lab.running("s_web")
        lab.push("web:latest", "new")

        lab.program = ROOST
        upgrade(lab.server)
        lab.wait_for_leader()
        assert "unchanged" in lab.deploy("s", STACK)  # An old node is not asked.
        upgrade(lab.nodes["a"])
        wait(lambda: pin(lab), "the node to tell what it runs")
        jobs.stays(lab, "s_web", before, seconds=0.5)

        lab.deploy("s", STACK)
        assert releases(lab, 1) == {"new"}
