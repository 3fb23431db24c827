import pytest

from roost.model.job import Logs, Resources
from roost.model.record import SECOND
from tests.formats.compose.translate.on_node import settings


def test_the_process_is_as_the_service_says(compose):
    task = compose.task(
        "entrypoint: [sh, -c], command: 'run \"a b\"', working_dir: /app, user: '1:2', init: true,"
        " group_add: [mail, 7], tty: true, stdin_open: true, stop_grace_period: 1m"
    )
    process = settings(task).process
    assert (process.entrypoint, process.command) == (("sh", "-c"), ("run", "a b"))
    assert (process.work_dir, process.groups, task.user) == ("/app", ("mail", "7"), "1:2")
    assert (process.init, process.tty, process.interactive) == (True, True, True)
    assert task.kill_timeout_ns == 60 * SECOND


def test_what_is_not_said_is_left_to_the_image(compose):
    task = compose.task("environment: [UNSET]")
    assert (task.config, task.env, task.user, task.kill_signal) == ({"image": "app"}, {}, "", "")
    assert task.kill_timeout_ns == 10 * SECOND


def test_an_empty_entrypoint_clears_the_images(compose):
    assert compose.task("entrypoint: []").config["entrypoint"] == [""]


@pytest.mark.parametrize("written", ["SIGQUIT", "quit", "'3'"])
def test_a_stop_signal_is_a_name_or_a_number(compose, written):
    assert compose.task(f"stop_signal: {written}").kill_signal == "SIGQUIT"


def test_privileges_reach_the_driver(compose):
    task = compose.task(
        "cap_drop: [ALL], cap_add: [NET_ADMIN], read_only: true, pid: host, ipc: shareable,"
        " security_opt: ['no-new-privileges:true'], devices: ['/dev/a:/dev/b:r']"
    )
    powers = settings(task).powers
    assert (powers.capabilities, powers.host_namespaces) == ({"net_admin"}, ("pid",))
    assert powers.read_only_root
    assert powers.no_new_privileges
    assert [(d.source, d.target, d.permissions) for d in powers.devices] == [
        ("/dev/a", "/dev/b", "r")
    ]


def test_limits_reach_the_driver(compose):
    task = compose.task(
        "ulimits: {nproc: 9, core: 0, nofile: {soft: 1, hard: 2}, memlock: -1}, shm_size: 1m,"
        " sysctls: [net.core.somaxconn=5], cpuset: 0-1, pids_limit: 7, cpu_quota: 50000"
    )
    limits = settings(task).limits
    assert limits.ulimits == {
        "nproc": (9, 9),
        "core": (0, 0),
        "nofile": (1, 2),
        "memlock": (-1, -1),
    }
    assert (limits.shm_bytes, limits.sysctls) == (2**20, {"net.core.somaxconn": "5"})
    assert (limits.cpuset, limits.processes, limits.cpus) == ("0-1", 7, 0.5)


@pytest.mark.parametrize(
    ("keys", "cpu", "memory", "limit"),
    [
        ("", 20, 32, -1),
        ("mem_limit: 1g, mem_reservation: 100m", 20, 100, 1024),
        ("mem_limit: 16m", 20, 16, 16),
        ("deploy: {resources: {reservations: {cpus: '0.25', memory: 64M}}}", 250, 64, -1),
        ("deploy: {resources: {limits: {cpus: '2', memory: 64M}}}", 20, 32, 64),
    ],
)
def test_only_a_reservation_takes_room_on_a_node(compose, keys, cpu, memory, limit):
    assert compose.task(keys).resources == Resources(cpu=cpu, memory_mb=memory, memory_max_mb=limit)


def test_large_logs_get_a_disk_that_holds_them(compose):
    group = compose.group("logging: {options: {max-size: 200m, max-file: 5}}")
    assert group.tasks[0].logs == Logs(max_files=5, max_file_size_mb=200)
    assert group.ephemeral_disk.size_mb == 1200


@pytest.mark.parametrize(
    ("written", "check"),
    [
        ("{test: up, retries: 2}", {"test": ["CMD-SHELL", "up"], "retries": 2}),
        ("{interval: 90s, start_period: 1s}", {"interval": "1m30s", "start_period": "1s"}),
        ("{test: [NONE]}", {"disable": True}),
        ("{disable: true}", {"disable": True}),
    ],
)
def test_a_healthcheck_goes_over_the_images(compose, written, check):
    assert compose.task(f"healthcheck: {written}").config["healthcheck"] == check


def test_a_build_needs_no_image(compose):
    [job] = compose.stack("services:\n  web:\n    build: .").jobs
    assert job.groups[0].tasks[0].config["image"].startswith("roost.internal/")


@pytest.mark.parametrize("image", ["app:${TAG}", "${REGISTRY}/app"])
def test_an_image_with_a_gap_from_an_unset_variable_is_refused(compose, image):
    [error] = compose.stack(f"services: {{web: {{image: '{image}'}}}}").errors
    assert "is a variable not set?" in error.message
