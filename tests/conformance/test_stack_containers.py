"""A stack's containers live as they do under Compose: through restarts, slow starts and reboots."""

from contextlib import closing

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import holds, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS, ContainerLab
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE
from tests.conformance.test_upgrade import upgrade_all

pytestmark = [NEEDS_CONTAINERS, pytest.mark.beyond_nomad("it deploys stacks")]

QUICK = "init: true\n    stop_grace_period: 1s"


def test_its_own_files_last_through_restarts_and_reboots_until_it_is_changed(container_lab):
    lab = container_lab
    text = f"""
services:
  app:
    image: IMAGE
    {QUICK}
    command: sh -c 'echo x >> /starts; rm -f /release; wc -l < /starts; sleep 600'
    restart: always
    deploy: {{placement: {{constraints: [node.hostname == a]}}, update_config: {{monitor: 1s}}}}
"""

    def has_counted(starts):
        wait(lambda: [lab.log(a)[-1:] for a in lab.running("s_app")] == [[str(starts)]], "a start")

    lab.deploy("s", text)
    (first,) = jobs.runs(lab, "s_app", 1)
    lab.nodes["a"].kill()
    lab.nodes["a"].start()
    has_counted(1)
    lab.roost("job", "restart", "s_app")
    has_counted(2)

    lab.power_off("a")
    wait(lambda: not lab.running("s_app"), "the replica to be lost with its node")
    lab.power_on("a")
    has_counted(3)
    assert lab.running("s_app")[0]["ID"] != first["ID"]
    assert lab.inside("s_app", "ls /release 2>/dev/null || echo deleted") == "deleted"

    lab.deploy("s", text.replace("sleep 600", "sleep 601"))
    has_counted(1)


def test_a_project_file_that_a_node_lacks_is_named_and_never_made(container_lab):
    lab = container_lab
    (lab.own_disk / "init").write_text("create table\n")  # Each node has another disk there.
    text = f"""
services:
  db:
    image: IMAGE
    {QUICK}
    command: sleep 600
    volumes: ["{lab.own_disk}/init:/init", "{lab.own_disk}/data:/data"]
    deploy: {{placement: {{constraints: [node.hostname == a]}}, update_config: {{monitor: 1s}}}}
"""

    said = " ".join(lab.deploy("s", text, exits=(1, 2)).split())

    assert f'"a" has no file "{lab.own_disk}/init"' in said
    assert "copy it to that path" in said
    assert not (lab.disk_of("a") / "init").exists()

    (lab.disk_of("a") / "init").write_text("copied\n")
    (lab.own_disk / "data").touch()
    assert "has no file" in " ".join(lab.deploy("s", text, exits=(1, 2)).split())

    (lab.own_disk / "data").unlink()
    lab.deploy("s", text)
    assert lab.inside("s_db", "cat /init; ls /data") == "copied"

    (lab.own_disk / "data").touch()  # What the deploying machine has is no change by itself.
    assert "unchanged" in lab.deploy("s", text)


def test_a_release_is_rolled_back_at_its_first_verdict_but_a_first_one_runs_on(container_lab):
    lab = container_lab
    text = f"""
services:
  web:
    image: IMAGE
    {QUICK}
    command: sh -c 'sleep 3; touch /tmp/up; sleep 600'
    healthcheck: {{test: test -e /tmp/up, interval: 500ms, retries: 2}}
    deploy: {{update_config: {{failure_action: rollback, monitor: 1s}}}}
"""
    lab.deploy("s", text)
    assert [a["TaskStates"]["web"]["Restarts"] for a in lab.allocations("s_web")] == [0]

    said = lab.deploy("s", text.replace("touch /tmp/up", "true"), exits=(1, 2))

    assert "says that the container is unhealthy" in " ".join(said.split())
    jobs.runs(lab, "s_web", 1, JobVersion=2)


@NEEDS_LAST_RELEASE
def test_a_container_of_the_last_release_is_not_killed_for_health_and_keeps_its_files(tmp_path):
    text = f"""
services:
  db:
    image: IMAGE
    {QUICK}
    command: sh -c 'echo x >> /starts; touch /tmp/up; sleep 600'
    restart: always
    healthcheck: {{test: test -e /tmp/up, interval: 500ms, retries: 2}}
"""
    with closing(ContainerLab(tmp_path, program=LAST_RELEASE)) as lab:
        lab.add_nodes("a")
        lab.deploy("s", text)
        upgrade_all(lab)
        assert "unchanged" in lab.deploy("s", text)

        lab.inside("s_db", "rm /tmp/up")
        wait(lambda: not lab.running("s_db")[0]["Ready"], "it to be unhealthy")
        holds(lambda: not lab.running("s_db")[0]["TaskStates"]["db"]["Restarts"], "it runs on", 2)

        lab.roost("job", "restart", "s_db")
        assert lab.inside("s_db", "cat /starts").split() == ["x", "x"]
