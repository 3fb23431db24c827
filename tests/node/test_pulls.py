import shutil

import pytest

from roost.model.job.files import Template
from tests.images import PROGRAMS, Registry, busybox_image
from tests.node.samples import shell_job, until

pytestmark = pytest.mark.needs_root(*PROGRAMS, "runc crun")

SERVE = ["sh", "-c", "trap 'exit 7' USR1; echo ready; sleep 600 & wait"]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture
def agent(agent):
    agent.start()
    return agent


def container(image, **settings):
    return shell_job(driver="docker", config={"image": image, "network_mode": "host"}, **settings)


def said(state, type):
    return [event.message for event in state.events if event.type == type]


def has_images(server, id="a"):
    return until(lambda: id in server.reports and server.reports[id].has_images)


def test_a_waiting_task_gets_one_event_for_its_pull_and_no_files(agent, server, registry):
    image = registry.push("web:dc1", busybox_image(Cmd=SERVE))
    job = container(image.replace("dc1", "${node.datacenter}"))
    for id in ("a", "cached"):
        server.assign(job, id, "wait")
        has_images(server, id)
    [message] = said(server.sees("pending"), "Driver")
    assert message.startswith(f"Fetched {image} in ")
    assert said(server.sees("pending", "cached"), "Driver") == []
    assert list((agent.data_dir / "alloc").iterdir()) == []


def test_an_image_that_has_gone_from_the_disk_is_pulled_again(agent, server, registry):
    job = container(registry.push("web:1", busybox_image(Cmd=SERVE, StopSignal="usr1")))
    server.assign(job, order="wait")
    has_images(server)
    agent.kill()
    shutil.rmtree(agent.data_dir / "images")
    agent.start()
    server.assign(job)
    assert server.sees("running").restarts == 0
    until((agent.data_dir / "alloc/a/alloc/logs/main.stdout.0").read_text)
    server.assign(job, order="stop")
    assert said(server.sees("complete"), "Terminated") == ["Exit Code: 7"]


def test_a_template_may_name_the_image(agent, server, registry):
    registry.push("web:2", busybox_image(Cmd=["true"]))
    tag = Template(data="TAG=2", destination="local/env", env=True)
    server.assign(container(f"{registry.address}/web:${{TAG}}", type="batch", templates=(tag,)))
    assert "web:2" in said(server.sees("complete"), "Driver")[0]


def test_an_unknown_reference_or_stop_signal_fails_the_task_by_name(agent, server, registry):
    server.assign(container("web:${TAG}", attempts=3))
    server.assign(container(registry.push("odd:1", busybox_image(StopSignal="SIGNOPE"))), "b")
    assert "${TAG}" in said(server.sees("failed"), "Failed Validation")[0]
    assert '"SIGNOPE" is no signal' in said(server.sees("failed", "b"), "Driver Failure")[0]


def test_a_folder_for_images_that_cannot_be_used_fails_the_task_and_not_the_agent(agent, server):
    (agent.data_dir / "images").symlink_to("nowhere")
    server.assign(container("127.0.0.1:1/web:1"))
    assert "cannot keep images" in said(server.sees("failed"), "Driver Failure")[0]
