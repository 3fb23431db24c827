"""What a team does to a running stack each day, on two hosts. The tests share one stack."""

import json
import re
import socket
import subprocess
from contextlib import closing, contextmanager

import pytest

from tests.conformance.cluster import wait
from tests.conformance.container_lab import NEEDS_CONTAINERS, ContainerLab

pytestmark = NEEDS_CONTAINERS

SHOP = """
x-quick: &quick {image: IMAGE, init: true, stop_grace_period: 2s}
services:
  web:
    <<: *quick
    entrypoint: [env, WRAPPED=yes]
    command: sh -c 'echo out RELEASE; sleep 0.1; echo err RELEASE >&2; exec sleep 1d'
    environment: {COLOUR: blue}
    secrets: [key]
    deploy: {replicas: 2, update_config: {monitor: 1s}}
  db:
    <<: *quick
    command: sh -c 'echo rows > /data/index.html; seq 5000; exec httpd -f -p 5432 -h /data'
    volumes: ["data:/data"]
    deploy: {update_config: {monitor: 1s}}
volumes: {data: {}}
secrets: {key: {environment: PATH}}
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with closing(ContainerLab(tmp_path_factory.mktemp("daily"))) as lab:
        lab.add_nodes("a", "b")
        lab.deploy("shop", SHOP.replace("RELEASE", "1"))
        yield lab


def stack(lab, line, *words, **options):
    return lab.roost("stack", *line.split(), *words, **options).strip()


def logged(lab, flags):
    return [json.loads(each) for each in stack(lab, f"logs --json {flags}").splitlines()]


@contextmanager
def in_background(lab, line):
    """Yields what reads its output so far."""
    with (file := lab.root / "background.out").open("w") as output:
        argv = [*lab.program, "stack", *line.split()]
        process = subprocess.Popen(argv, env=lab.env, stdin=subprocess.PIPE, stdout=output)
    with process:
        try:
            yield file.read_text
        finally:
            process.kill()


def test_logs_merge_both_streams_of_all_replicas_by_time(lab):
    lines = logged(lab, "shop")
    assert [each["Time"] for each in lines] == sorted(each["Time"] for each in lines)
    assert [each["Text"] for each in lines if each["Task"] == "db"] == [*map(str, range(1, 5001))]
    for slot in (0, 1):
        own = [(e["Stream"], e["Text"]) for e in lines if (e["Task"], e["Slot"]) == ("web", slot)]
        assert own == [("stdout", "out 1"), ("stderr", "err 1")]
    assert re.fullmatch(r"\S+ \S+ db\.1 \w{8} \| 5000", stack(lab, "logs --tail 1 shop db"))
    assert "| 4999" in lab.roost("job", "logs", "--tail", "2", "shop_db")


def test_logs_can_be_narrowed(lab):
    assert [each["Text"] for each in logged(lab, "--grep ^1.$ --tail 2 shop")] == ["18", "19"]
    assert logged(lab, "--since 1ms shop") == []
    assert len(logged(lab, "--since 1h shop web")) == 4
    assert "not a regular expression" in stack(lab, "logs --grep ( shop", exits=(1,))


def test_logs_are_followed_through_an_update_and_a_new_server(lab):
    with in_background(lab, "logs --follow --tail 1 shop web") as said:
        wait(lambda: said().count("err 1") == 2, "the tails")
        lab.server.kill()
        lab.server.start()
        lab.wait_for_leader()
        lab.deploy("shop", SHOP.replace("RELEASE", "2"))
        wait(lambda: said().count("err 2") == 2, "the new replicas' lines")
        texts = sorted(each.partition("| ")[2] for each in said().splitlines())
    assert texts == ["err 1", "err 1", "err 2", "err 2", "out 2", "out 2"]


def test_exec_takes_a_replica_and_a_user(lab):
    script = "echo $NOMAD_ALLOC_INDEX $(id -u):$(id -g) $(grep CapEff /proc/self/status); exit 3"
    said = stack(lab, "exec --replica 2 --user 7:8 shop web sh -c", script, exits=(3,))
    assert said == f"1 7:8 CapEff: {'0' * 16}"
    assert 'no user "nobody2"' in stack(lab, "exec --user nobody2 shop web id", exits=(1,))
    assert 'replica 3 of service "web"' in stack(lab, "exec --replica 3 shop web id", exits=(1,))


def test_run_has_the_services_settings_and_network_and_exits_as_its_command(lab):
    script = "echo $WRAPPED $COLOUR $(cat) $(wget -qO- db:5432) $(ls /run/secrets); exit 5"
    said = stack(lab, "run shop web sh -c", script, stdin="piped", exits=(5,))
    assert said == "yes blue piped rows key"
    assert stack(lab, "run shop db cat /data/index.html") == "rows"
    wait(lambda: len(lab.get("/v1/jobs")) == 2, "its job to go")


def test_a_one_off_container_takes_no_traffic_and_goes_with_its_caller(lab):
    with in_background(lab, "run shop db sh -c hostname;cat") as said:
        wait(said, "its start")
        assert len(re.findall(r"Address.*10\.", stack(lab, "exec shop web nslookup tasks.db"))) == 1
    wait(lambda: len(lab.get("/v1/jobs")) == 2, "its job to go")


def test_files_are_copied_in_and_out(lab, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/a b").write_bytes(content := bytes(range(256)) * 4000)
    stack(lab, f"cp shop {tmp_path}/in db:/data")
    stack(lab, f"cp shop db:/data/in {tmp_path}/out")
    assert (tmp_path / "out/deep/a b").read_bytes() == content
    stack(lab, "cp shop", f"{tmp_path}/in/deep/a b", "db:/data/renamed")
    stack(lab, f"cp shop db:/data/renamed {tmp_path}")
    assert (tmp_path / "renamed").read_bytes() == content
    assert "No such file" in stack(lab, f"cp shop db:/none {tmp_path}", exits=(1,))


def test_a_private_port_is_forwarded(lab):
    with in_background(lab, "forward shop db 0:5432") as said:
        port = int(wait(lambda: re.search(r"1:(\d+)", said()), "its port")[1])
        for _ in range(2):
            with socket.create_connection(("127.0.0.1", port), 10) as line:
                line.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert line.makefile("rb").read().endswith(b"rows\n")


def test_top_lists_processes_and_restart_replaces_them(lab):
    def processes():
        listed = json.loads(stack(lab, "top --json shop"))
        return {(e["Service"], e["Replica"]): e["PID"] for e in listed if "1d" in e["Command"]}

    assert (before := processes()).keys() == {("web", 1), ("web", 2)}
    assert 'Service "web" is restarted, in 2 replicas.' in stack(lab, "restart shop web")
    assert not {*before.values()} & {*processes().values()}


SHARING = """
x-quick: &quick
  {image: IMAGE, init: true, command: sleep 1d, deploy: {update_config: {monitor: 1s}}}
services:
  early: {<<: *quick}
  host:
    <<: *quick
    networks: {default: {ipv4_address: 10.77.0.1}}
    volumes: [/scratch, {type: volume, source: all, target: /part, volume: {subpath: a/b}}]
    environment: {RELEASE: NUMBER}
    post_start:
      - {command: sh -c 'echo $$WORD $$(id -u) > here', working_dir: /part, environment: {WORD: up}}
    pre_stop: [{command: sh -c 'sleep 0.5; echo down >> /part/log'}]
  guest:
    image: IMAGE
    init: true
    network_mode: service:host
    command: httpd -f -p 127.0.0.1:81 -h /run/secrets
    secrets: [key]
  reader: {<<: *quick, volumes_from: ["host:ro"], volumes: ["all:/all"], depends_on: [guest]}
networks: {default: {ipam: {config: [{subnet: 10.77.0.0/24}]}}}
volumes: {all: {}}
secrets: {key: {environment: KEY}}
"""


def test_services_share_a_network_and_volumes_keep_an_address_and_run_hooks(lab):
    lab.env["KEY"] = "sesame"
    for number in "12":
        lab.deploy("pod", SHARING.replace("NUMBER", number))
        assert "inet 10.77.0.1/" in stack(lab, "exec pod guest ip addr")
    assert stack(lab, "exec pod host wget -qO- 127.0.0.1:81/key") == "sesame"
    stack(lab, "exec pod host touch /scratch/mine")
    script = "cat /all/a/b/here /part/log; ls /scratch; touch /scratch/x 2>&- || echo read-only"
    said = stack(lab, "exec pod reader sh -c", script)
    assert said.split() == ["up", "0", "down", "mine", "read-only"]


def test_a_failing_hook_fails_the_deploy_with_its_output(lab):
    text = """services: {web: {image: IMAGE, command: sleep 1d, restart: "no",
        post_start: [{command: sh -c 'echo no such table; exit 1'}]}}"""
    assert "exited with 1: no such table" in lab.deploy("hook", text, exits=(1,))
