from pathlib import Path

import msgspec
import pytest

from roost.formats.nomad import review_job

STACK = """
    services:
      web:
        image: app:1
        environment: [B=2, A=1]
        labels: {b: "2", a: "1"}
        ports: ["80:8080", "443:8443"]
        volumes: ["data:/data", /cache]
        networks: [front, back]
        depends_on: [db]
      db: {image: postgres, networks: [back]}
    networks: {front: {}, back: {}}
    volumes: {data: {}}
"""
SHUFFLED = """
    volumes: {data: {}}
    networks: {back: {}, front: {}}
    services:
      db: {networks: [back], image: postgres}
      web:
        depends_on: [db]
        networks: [back, front]
        volumes: [/cache, "data:/data"]
        ports: ["443:8443", "80:8080"]
        labels: [a=1, b=2]
        environment: {A: 1, B: 2}
        image: app:1
"""


def test_each_service_is_a_job_with_one_container(compose):
    db, web = compose.stack(STACK).jobs
    assert (db.id, web.id, web.type) == ("shop_db", "shop_web", "service")
    assert web.meta == {"roost_stack": "shop", "roost_service": "web"}
    [group] = web.groups
    [task] = group.tasks
    assert (task.name, task.driver, task.config) == ("web", "docker", {"image": "app:1"})


def test_an_ordinary_stack_gets_no_warning(compose):
    assert compose.stack(STACK).warnings == ()


def test_the_order_in_which_things_are_written_changes_no_job(compose):
    first, second = compose.stack(STACK).jobs, compose.stack(SHUFFLED).jobs
    assert msgspec.json.encode(first) == msgspec.json.encode(second)


def test_a_server_accepts_the_jobs_as_they_are(compose):
    for job in compose.stack(STACK).jobs:
        assert review_job(msgspec.json.decode(msgspec.json.encode(job))).job == job


def test_a_change_to_one_service_leaves_the_others_as_they_were(compose):
    before, after = compose.jobs(STACK), compose.jobs(STACK.replace("app:1", "app:2"))
    assert (before["db"] == after["db"], before["web"] == after["web"]) == (True, False)


@pytest.mark.parametrize("name", ["alloc", "My_App.v2", "x" * 120])
def test_any_name_that_compose_allows_makes_a_job(compose, name):
    assert compose.jobs(f"services: {{{name}: {{image: app}}}}")[name].id == f"shop_{name}"


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        ("stop_signal: TREM", "services.web.stop_signal: in its job, kill_signal is"),
        ("cap_add: [NET_ADMN]", "services.web.cap_add: in its job, config.cap_add[0]"),
        ("sysctls: {vm.swappiness: 1}", "services.web.sysctls.vm.swappiness: in its job,"),
        ("dns: [1.1.1.1, nowhere]", "services.web.dns[1]: in its job,"),
        ("hostname: 'a b'", "services.web.hostname: in its job,"),
        ("volumes: [/a:/a, /b:/proc/b]", "services.web.volumes[1]: in its job,"),
        ("tmpfs: ['/run:bind']", "services.web.tmpfs: in its job,"),
        ("deploy: {replicas: 99999}", "services.web.deploy.replicas: in its job,"),
        ("networks: {default: {aliases: [a b]}}", "services.web.networks.default.aliases[0]: in"),
    ],
)
def test_what_the_job_review_finds_is_told_at_the_compose_key(compose, keys, start):
    [error] = compose.web(keys).errors
    assert error.message.startswith(start)
    assert (Path(error.file).name, error.line) == ("compose.yaml", 4)
