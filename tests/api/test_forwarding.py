"""What a standby passes on, and what it does when the leader goes."""

import gzip
import http.client
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ROOST, Agent, ApiError, free_port, wait
from tests.conformance.trio import Trio


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    trio = Trio(tmp_path_factory.mktemp("trio"), heartbeat_timeout=10)
    try:
        trio.use(trio.followers()[0])
        trio.add_node("n1")
        trio.submit(jobs.job("app", script=f"echo from the task; {jobs.FOREVER}"))
        jobs.runs(trio, "app", 1)
        yield trio
    finally:
        trio.close()


@pytest.fixture
def trio(shared):
    """Whole again, and asked through a standby."""
    for server in shared.servers:
        shared.use(server)
        wait(lambda: len(shared.get("/v1/status/peers")) == 3, "three servers")
    shared.use(shared.followers()[0])
    return shared


def ask(trio, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(trio.address).netloc, timeout=30)
    connection.request(method, path, body, {"X-Nomad-Token": trio.token, **headers})
    return connection.getresponse()


def test_a_refusal_arrives_as_the_leader_gave_it(trio):
    missing = ask(trio, "GET", "/v1/job/a%2Fb%20c")
    assert (missing.status, b'"a/b c"' in missing.read()) == (404, True)
    assert ask(trio, "GET", "/v1/jobs", **{"X-Nomad-Token": "wrong"}).status == 403


@pytest.mark.parametrize("how", ["plain", "chunked", "gzip"])
def test_a_body_arrives_however_it_is_sent(trio, how):
    body = json.dumps({"Items": {"how": how * 5000}}).encode()
    sent = {"plain": body, "chunked": iter([body[:9], body[9:]]), "gzip": gzip.compress(body)}[how]
    headers = {"Content-Encoding": "gzip"} if how == "gzip" else {}
    assert ask(trio, "PUT", "/v1/var/sent", sent, **headers).status == 200
    assert trio.get("/v1/var/sent")["Items"] == {"how": how * 5000}


def test_no_route_that_answers_anyone_names_the_servers(trio):
    assert ask(trio, "GET", "/v1/jobs").headers["X-Roost-Servers"].count(",") == 2
    for method, path, body in [
        ("GET", "/v1/agent/health", None),
        ("PUT", "/v1/acl/bootstrap", json.dumps({"BootstrapSecret": trio.token})),
    ]:
        answer = ask(trio, method, path, body)
        assert (answer.status, answer.headers["X-Roost-Servers"]) == (200, None)


@pytest.mark.needs_nomad
def test_logs_and_exec_go_through_a_standby(trio):
    (allocation,) = trio.running("app")
    assert "from the task" in trio.nomad("alloc", "logs", "-stdout", allocation["ID"])
    shell = ("alloc", "exec", "-t=false", allocation["ID"], "/bin/sh", "-c", "cat; exit 3")
    assert trio.nomad(*shell, stdin="there and back", exits=(3,)) == "there and back"


def test_events_stream_through_a_standby(trio):
    stream = ask(trio, "GET", "/v1/event/stream?topic=Job:later")
    trio.submit(jobs.job("later", count=0))
    assert any(b'"JobRegistered"' in stream.readline() for _ in range(3))


def test_a_blocking_query_outlasts_a_frozen_leader_and_a_write_is_told_the_truth(trio):
    leader, index = trio.leader(), trio.put("/v1/var/watched", {"Items": {"v": "1"}})["ModifyIndex"]
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(trio.get, f"/v1/var/watched?index={index}")
        time.sleep(0.2)
        leader.freeze()
        try:
            with pytest.raises(ApiError, match=r"503.*may or may not have taken effect"):
                trio.put("/v1/var/other", {"Items": {"v": "1"}})
            trio.put("/v1/var/watched", {"Items": {"v": "2"}})
            assert blocked.result()["Items"] == {"v": "2"}
            # It finds this request waiting when it wakes, and still believes that it leads.
            trio.use(leader)
            early = pool.submit(trio.get, "/v1/var/watched")
            time.sleep(0.2)
        finally:
            leader.thaw()
        assert early.result()["Items"] == {"v": "2"}


def test_a_leader_that_is_stopped_leaves_the_roll_before_it_exits(trio):
    leader = trio.leader()
    leader.process.send_signal(signal.SIGTERM)
    assert leader.process.wait(30) == 0
    trio.put("/v1/var/after", {"Items": {"v": "1"}})
    assert len(trio.get("/v1/status/peers")) == 2
    assert len(trio.get("/v1/agent/members")["Members"]) == 2
    leader.start()


def test_a_killed_server_is_listed_as_failed_until_it_is_removed(trio):
    def listed():
        return {each["Name"]: each["Status"] for each in trio.get("/v1/agent/members")["Members"]}

    standby, leader = trio.followers()[0], trio.leader()
    trio.use(leader)
    name = f"127.0.0.1:{trio.ports[standby][0]}"
    assert "stopping it removes it" in trio.roost("server", "remove", name, exits=(1,))
    standby.kill()
    try:
        wait(lambda: listed()[name] == "failed", "its lease to end")
        trio.roost("server", "remove", name)
        assert list(listed().values()) == ["alive", "alive"]
    finally:
        standby.start()


def test_a_cluster_on_an_operators_etcd_makes_no_token_for_a_server(trio):
    assert "--store" in trio.roost("join-token", "create", "--server", exits=(1,))


def test_a_standby_that_cannot_reach_its_leader_is_not_healthy(trio, tmp_path):
    def start(name, *flags):
        (tmp_path / name).mkdir()
        address = f"127.0.0.1:{free_port()}"
        argv = [*ROOST, "server", "--bind", address, "--data-dir", str(tmp_path / name / "data")]
        agent = Agent(name, tmp_path / name, [*argv, "--store", store, *flags], trio.env)
        agents.callback(agent.kill)
        return lambda: json.load(health_of(address))["server"]["message"]

    def health_of(address):
        connection = http.client.HTTPConnection(address, timeout=30)
        connection.request("GET", "/v1/agent/health")
        return connection.getresponse()

    store = trio.servers[0].argv[trio.servers[0].argv.index("--store") + 1] + "-apart"
    with ExitStack() as agents:
        leader = start("leader", "--advertise", f"127.0.0.1:{free_port()}")
        wait(lambda: leader() == "ok", "a leader")
        standby = start("standby")
        wait(lambda: standby() == "the leader cannot be reached", "the standby to say so")


def test_a_server_without_the_clusters_key_does_not_join(trio, tmp_path):
    argv = trio.servers[0].argv
    store = argv[argv.index("--store") + 1]
    trio.env, env = trio.env | {"ROOST_TOKEN": "of another cluster"}, trio.env
    try:
        flags = ("--bind", "127.0.0.1:0", "--data-dir", str(tmp_path), "--store", store)
        assert "lacks the key of cluster" in trio.roost("server", *flags, exits=(1,))
    finally:
        trio.env = env


def test_without_etcd_only_a_reader_that_asks_for_it_gets_an_old_answer(trio):
    for member in trio.etcd:
        member.kill()
    try:
        wait(lambda: ask(trio, "GET", "/v1/status/leader").status == 503, "the loss to be seen")
        assert trio.get("/v1/job/app?stale")["ID"] == "app"
        with pytest.raises(ApiError, match="503: No cluster leader"):
            trio.get("/v1/job/app")
    finally:
        for member in trio.etcd:
            member.start()
