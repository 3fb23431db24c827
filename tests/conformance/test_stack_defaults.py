"""Compose files as people write them lose no data and misroute no traffic."""

import contextlib
import subprocess
import sys
import threading
import time

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import holds, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS, REGISTRY
from tests.conformance.everyday import fetch

pytestmark = NEEDS_CONTAINERS

QUICK = "init: true\n    stop_grace_period: 1s"


@pytest.fixture
def lab(container_lab):
    return container_lab


def test_a_database_on_a_bind_mount_never_starts_without_its_data(lab):
    text = f"""
services:
  db:
    image: IMAGE
    {QUICK}
    command: sh -c 'cat /data/row || echo empty; echo found > /data/row; sleep 600'
    restart: unless-stopped
    volumes: ["{lab.own_disk}/pg:/data"]
"""
    lab.deploy("s", text)
    (first,) = jobs.runs(lab, "s_db", 1)

    jobs.drain(lab, first["NodeName"], deadline=2)

    time.sleep(12)
    later = [a for a in lab.running("s_db") if a["ID"] != first["ID"]]
    assert [lab.log(a) for a in later] in ([], [["found"]])


def test_a_long_first_start_is_not_cut_short_by_its_health_check(lab):
    text = f"""
services:
  db:
    image: IMAGE
    {QUICK}
    command: sh -c 'mkdir /data/begun && sleep 10 && echo restored; touch /tmp/up; sleep 600'
    restart: unless-stopped
    healthcheck: {{test: test -e /tmp/up, interval: 1s, retries: 2}}
    volumes: ["data:/data"]
volumes: {{data: }}
"""
    lab.deploy("s", text, "--detach")
    (first,) = jobs.runs(lab, "s_db", 1)

    wait(lambda: lab.log(first) == ["restored"], "the restore to finish", 25)


def test_a_migration_outlasts_a_health_check_that_was_meant_for_the_web_role(lab):
    text = f"""
services:
  migrate:
    image: IMAGE
    {QUICK}
    command: sh -c 'sleep 8; echo committed'
    restart: "no"
    healthcheck: {{test: wget -qO- 127.0.0.1, interval: 1s, retries: 2}}
  web:
    image: IMAGE
    {QUICK}
    command: sleep 600
    depends_on: {{migrate: {{condition: service_completed_successfully}}}}
"""
    lab.deploy("s", text)

    assert [lab.log(a) for a in lab.allocations("s_migrate")] == [["committed"]]


def test_the_projects_own_files_travel_with_it_and_its_data_folder_lasts(lab):
    text = f"""
services:
  app:
    image: IMAGE
    {QUICK}
    command: sh -c 'echo start >> /data/starts; sleep 600'
    volumes: ["./site.conf:/etc/site.conf:ro", "./html:/www", "./data:/data"]
"""
    project = lab.project("s")
    (project / "html/css").mkdir(parents=True)
    (project / "html/css/main.css").write_text("body\n")
    (project / "site.conf").write_text("one\n")
    lab.deploy("s", text)
    assert lab.inside("s_app", "cat /etc/site.conf /www/css/main.css").split() == ["one", "body"]

    (project / "site.conf").write_text("two\n")
    lab.deploy("s", text)

    seen = lab.inside("s_app", "cat /etc/site.conf /data/starts").split()
    assert seen == ["two", "start", "start"]


def test_a_name_means_the_stacks_own_service_before_any_on_a_shared_network(lab):
    def stack(name, api_network):
        return f"""
services:
  front:
    image: IMAGE
    {QUICK}
    command: sleep 600
    networks: [default, proxy]
    labels: [traefik.enable=true, traefik.http.services.{name}.loadbalancer.server.port=80]
  api:
    image: IMAGE
    {QUICK}
    command: sh -c 'echo {name} > /tmp/index.html; httpd -f -p 80 -h /tmp'
    networks: [{api_network}]
networks: {{proxy: {{external: true}}}}
"""

    lab.put("/v1/network/proxy", {})
    lab.deploy("mine", stack("mine", "default"))
    lab.deploy("theirs", stack("theirs", "proxy"))

    assert lab.inside("mine_front", "wget -qO- api") == "mine"


def test_a_restart_of_a_service_drops_no_request(lab):
    text = f"""
services:
  web:
    image: IMAGE
    {QUICK}
    command: sh -c 'sleep 4; echo ok > /tmp/index.html; httpd -f -p 80 -h /tmp'
    healthcheck: {{test: wget -qO- 127.0.0.1, interval: 1s, start_period: 30s}}
    ports: ["8090:80"]
    deploy: {{replicas: 3, update_config: {{parallelism: 1, monitor: 1s}}}}
"""
    lab.deploy("s", text)
    answers, done = [], threading.Event()

    def ask():
        while not done.wait(0.05):
            try:
                answers.append(fetch(f"http://{lab.hosts.addresses['a']}:8090").strip())
            except OSError as error:
                answers.append(repr(error))

    (asker := threading.Thread(target=ask)).start()
    try:
        lab.roost("job", "restart", "s_web")
        time.sleep(6)
    finally:
        done.set()
        asker.join()

    assert set(answers) == {"ok"}


def test_a_published_port_never_takes_over_one_that_the_machine_itself_serves(lab, tmp_path):
    (site := tmp_path / "host").mkdir()
    (site / "index.html").write_text("the machine")
    argv = [sys.executable, "-m", "http.server", "-d", site, "2222"]
    own = subprocess.Popen([*lab.hosts.enter("a"), *argv], stderr=subprocess.DEVNULL)
    url = f"http://{lab.hosts.addresses['a']}:2222"
    wait(lambda: fetch(url), "the machine's own server")

    text = f"""
services:
  git:
    image: IMAGE
    {QUICK}
    command: sh -c 'echo the container > /tmp/index.html; httpd -f -p 22 -h /tmp'
    ports: ["2222:22"]
"""
    said = lab.deploy("s", text, exits=(0, 1, 2))

    holds(lambda: fetch(url) == "the machine", "the machine keeps its port")
    assert "2222" in said
    own.kill()


def test_an_internal_network_has_no_way_out(lab):
    text = """
services:
  db: {image: IMAGE, init: true, command: sleep 600, networks: [back]}
  web: {image: IMAGE, init: true, command: sleep 600, networks: [back, default]}
networks: {back: {internal: true}}
"""
    lab.deploy("s", text)
    call = f"timeout 3 wget -qO- {REGISTRY}/v2/ >/dev/null 2>&1 && echo out || echo kept"

    assert (lab.inside("s_db", call), lab.inside("s_web", call)) == ("kept", "out")


def test_a_replaced_secret_stays_on_no_node(lab):
    text = """
services:
  app: {image: IMAGE, init: true, command: sleep 600, secrets: [password]}
secrets: {password: {file: password.txt}}
"""
    for password in ("first-7f3a9c", "second-1b2d4e"):
        (lab.project("s") / "password.txt").write_text(password)
        lab.deploy("s", text)

    def copies():
        argv = ["grep", "-rlsD", "skip", "first-7f3a9c", *(n.home for n in lab.nodes.values())]
        return subprocess.run(argv, capture_output=True, text=True, check=False).stdout

    with contextlib.suppress(AssertionError):
        wait(lambda: not copies(), "the old secret to go", 10, every=1)
    assert copies() == ""


def test_a_stack_with_a_wide_range_of_published_ports_starts(lab):
    """Dokploy#1884: a telephony service's range of media ports."""
    text = """
services:
  pbx: {image: IMAGE, init: true, command: sleep 600, ports: ["10000-20000:10000-20000/udp"]}
"""
    lab.deploy("s", text, "--detach")

    jobs.runs(lab, "s_pbx", 1, timeout=20)
