"""Updates of a container, with a real registry: the old version serves until the new one can."""

import contextlib
import signal

import pytest

from tests.conformance.cluster import wait
from tests.conformance.jobs import NO_RESCHEDULE, block, deployment, healthy, runs, stays
from tests.images import PROGRAMS, Registry, busybox_image

pytestmark = pytest.mark.needs_root(*PROGRAMS, "runc crun", "nft")

SERVE = ["sh", "-c", "trap exit TERM; sleep 600 & wait"]
LOGIN = ("robin", "a-password-to-keep")


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


def release(registry, name, **config):
    return registry.push(name, busybox_image({"release": name}, Cmd=SERVE, **config))


def job(name, image, *config):
    task = block(
        'task "main"',
        block("config", *config, image=image),
        block("resources", cpu=20, memory=64),
        driver="docker",
    )
    update = block("update", min_healthy_time="100ms")
    return block(f'job "{name}"', block('group "g"', update, NO_RESCHEDULE, task))


def serve(cluster, name, image):
    cluster.submit(job(name, image))
    deployment(cluster, name, 0)
    return runs(cluster, name, 1)[0]


def successor(cluster, name, **match):
    found = wait(lambda: cluster.allocations(name, JobVersion=1, **match), f"{name} to be updated")
    return found[0]


def events(allocation):
    return {each["Type"]: each for each in allocation["TaskStates"]["main"]["Events"]}


@contextlib.contextmanager
def stalled(registry):
    registry.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        registry.process.send_signal(signal.SIGCONT)


def test_the_old_task_runs_until_the_new_image_is_there_though_the_agent_die(one_node, registry):
    old = serve(one_node, "web", release(registry, "web:1"))
    image, agent = release(registry, "web:2"), one_node.nodes["n1"]
    with stalled(registry):
        one_node.submit(job("web", image))
        wait(lambda: successor(one_node, "web")["TaskStates"], "the node to have the successor")
        agent.kill()
        agent.start()
        assert "fetches its successor's images" in one_node.roost("why", "web", exits=(0, 1))
        stays(one_node, "web", [old, successor(one_node, "web")], seconds=1)
    deployment(one_node, "web", 1)
    pulled = events(successor(one_node, "web"))["Driver"]
    assert pulled["DisplayMessage"].startswith(f"Fetched {image} in ")
    [old] = one_node.allocations("web", JobVersion=0)
    assert pulled["Time"] < events(old)["Killing"]["Time"]


def fails_and_leaves_the_old_one(cluster, name, old):
    """Returns the cause, as the task's event and `roost why` both give it."""
    failed = successor(cluster, name, ClientStatus="failed")
    cause = events(failed)["Driver Failure"]["DisplayMessage"]
    assert cause in " ".join(cluster.roost("why", name, exits=(0, 1)).split())
    stays(cluster, name, [old], seconds=0.5)
    assert list(events(runs(cluster, name, 1)[0])) == list(events(old))
    return cause


def test_a_missing_image_leaves_the_old_version_serving(one_node, registry):
    old = serve(one_node, "typo", release(registry, "web:1"))
    one_node.submit(job("typo", f"{registry.address}/web:9"))
    cause = fails_and_leaves_the_old_one(one_node, "typo", old)
    assert "web:9" in cause


def test_a_refused_login_leaves_the_old_version_serving(one_node, registry, tmp_path):
    old = serve(one_node, "private", release(registry, "web:1"))
    with Registry(tmp_path, login=LOGIN) as private:
        image = release(private, "web:3")
        one_node.submit(job("private", image, block("auth", username="robin", password="wrong!")))
        cause = fails_and_leaves_the_old_one(one_node, "private", old)
        assert "login" in cause
        assert "wrong!" not in cause
        user, password = LOGIN
        one_node.submit(job("private", image, block("auth", username=user, password=password)))
        deployment(one_node, "private", 2)


def test_an_images_health_check_holds_a_deployment_until_it_passes(one_node, registry):
    test = ["CMD-SHELL", "cat ${NOMAD_TASK_DIR}/ready"]
    check = {"Test": test, "Interval": 10**8, "StartPeriod": 600 * 10**9}
    one_node.submit(job("slow", release(registry, "slow:1", Healthcheck=check)))
    [allocation] = runs(one_node, "slow", 1)

    def result():
        [found] = one_node.get(f"/v1/client/allocation/{allocation['ID']}/checks").values()
        return found

    wait(lambda: "can't open '/local/ready'" in result()["Output"], "the check to be tried")
    assert "healthcheck" in one_node.roost("alloc", "status", allocation["ID"])
    assert not healthy(runs(one_node, "slow", 1)[0])
    (one_node.nodes["n1"].home / "data/alloc" / allocation["ID"] / "main/local/ready").touch()
    deployment(one_node, "slow", 0)
    assert (result()["Task"], result()["Status"]) == ("main", "success")
