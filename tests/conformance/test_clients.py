"""Programs written for Nomad's HTTP API: python-nomad, Traefik, watchers and Prometheus."""

import base64
import json
import os
import re
import time
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import nomad
import pytest
from nomad.api import exceptions

from tests.api.tenants import rule, token
from tests.conformance.cluster import free_port, holds, wait
from tests.conformance.everyday import (
    HTTP_PORT,
    WEB,
    background,
    ended,
    fetch,
    prints,
    service,
    start,
    text,
)
from tests.conformance.jobs import FOREVER, block, deployment, group, ids, job, runs, scale, update

TRAEFIK = os.environ.get("TRAEFIK", "traefik")


@pytest.fixture
def client(one_node):
    return nomad.Nomad(address=one_node.address, token=one_node.token, timeout=30)


def connect(cluster, path):
    call = urllib.request.Request(cluster.address + path, headers={"X-Nomad-Token": cluster.token})
    return urllib.request.urlopen(call, timeout=30)


def query(cluster, path):
    """GET a route: the body and the headers."""
    with connect(cluster, path) as reply:
        return json.load(reply), reply.headers


def events(stream, last):
    """Read an event stream up to and including the first event for which `last` is true."""
    seen, deadline = [], time.monotonic() + 30
    for line in stream:
        for event in json.loads(line).get("Events", []):
            seen.append(event)
            if last(event):
                return seen
        assert time.monotonic() < deadline, f"the awaited event is not among {seen}"
    raise AssertionError(f"the stream ended after {seen}")


def test_python_nomad_registers_a_minimal_json_job_reads_it_and_removes_it(one_node, client):
    config = {"command": "/bin/sh", "args": ["-c", f"echo hi; {FOREVER}"]}
    task = {"Name": "main", "Driver": "raw_exec", "Config": config}
    spec = {"Job": {"ID": "py", "TaskGroups": [{"Name": "g", "Tasks": [task]}]}}
    plan = client.job.plan_job("py", spec, diff=True)
    assert plan["Annotations"]["DesiredTGUpdates"]["g"]["Place"] == 1
    evaluation = client.job.register_job("py", spec)["EvalID"]
    wait(lambda: client.evaluation.get_evaluation(evaluation)["Status"] == "complete", "placement")
    [allocation] = runs(one_node, "py", 1)
    assert ids(client.job.get_allocations("py")) == {allocation["ID"]}
    assert client.job.get_summary("py")["Summary"]["g"]["Running"] == 1
    assert client.node.get_node(allocation["NodeID"])["Name"] == "n1"
    stored = client.job.get_job("py")
    assert (stored["Name"], stored["Type"], stored["Priority"]) == ("py", "service", 50)
    logs = client.client.stream_logs
    frame = json.loads(wait(lambda: logs.stream(allocation["ID"], "main", "stdout"), "a frame"))
    assert base64.b64decode(frame["Data"]) == b"hi\n"
    client.job.deregister_job("py", purge=True)
    with pytest.raises(exceptions.URLNotFoundNomadException):
        client.job.get_job("py")


def test_python_nomad_parses_a_job_file_and_dispatches_it(one_node, client):
    work = group("g", script="cat local/in", task=block("dispatch_payload", file="in"))
    hcl = block('job "worker"', block("parameterized"), work, type="batch")
    client.jobs.register_job({"Job": client.jobs.parse(hcl)})
    payload = base64.b64encode(b"work\n").decode()
    first = client.job.dispatch_job("worker", payload=payload, idempotency_token="order-1")
    assert prints(one_node, ended(one_node, first["DispatchedJobID"]), "\n") == "work\n"
    with pytest.raises(exceptions.BadRequestNomadException):
        client.jobs.parse('job "unclosed" {')


def test_python_nomad_can_tell_a_conflict_from_a_missing_variable(client):
    created = client.variable.create_variable("py/flag", {"Items": {"on": "yes"}}, cas=0)
    with pytest.raises(exceptions.VariableConflict):
        client.variable.create_variable("py/flag", {"Items": {"on": "no"}}, cas=0)
    assert client.variable.get_variable("py/flag")["Items"] == {"on": "yes"}
    client.variable.delete_variable("py/flag", cas=created["ModifyIndex"])
    with pytest.raises(exceptions.URLNotFoundNomadException):
        client.variable.get_variable("py/flag")


def test_a_blocking_query_sleeps_until_its_own_subject_changes(one_node):
    def put(path, value):
        one_node.put(f"/v1/var/{path}", {"Items": {"v": value}})

    put("watched", "old")
    index = int(query(one_node, "/v1/var/watched")[1]["X-Nomad-Index"])
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(query, one_node, f"/v1/var/watched?index={index}&wait=25s")
        put("unrelated", "noise")
        holds(lambda: not reply.done(), "the query waits", 1)
        put("watched", "new")
        body, headers = reply.result(timeout=10)
    assert body["Items"] == {"v": "new"}
    assert int(headers["X-Nomad-Index"]) > index


def test_a_blocking_query_ends_after_wait_and_an_old_index_does_not_block(one_node):
    one_node.submit(job("watched", count=0))
    one_node.submit(job("watched", count=0, release=2))
    wait(lambda: one_node.get("/v1/job/watched")["Version"] == 1, "the second version")

    def timed(parameters):
        began = time.monotonic()
        body, headers = query(one_node, f"/v1/job/watched?{parameters}")
        assert body["Version"] == 1
        assert headers["X-Nomad-KnownLeader"] == "true"
        assert int(headers["X-Nomad-LastContact"]) >= 0
        return time.monotonic() - began, int(headers["X-Nomad-Index"])

    seconds, _ = timed("index=1&wait=25s")
    assert seconds < 10
    wait(lambda: 1 <= timed(f"index={timed('')[1]}&wait=1000ms")[0] < 10, "a wait of a second", 15)


def test_lists_can_be_paged_narrowed_by_prefix_and_filtered(one_node):
    names = [f"page-{n}" for n in range(5)]
    for name in ["other", *reversed(names)]:
        one_node.submit(job(name, count=0, priority=70 if name == "page-3" else 50))
    pages, token = [], ""
    while not pages or token:
        parameters = urllib.parse.urlencode({"prefix": "page-", "per_page": 2, "next_token": token})
        body, headers = query(one_node, f"/v1/jobs?{parameters}")
        pages.append([each["ID"] for each in body])
        token = headers["X-Nomad-NextToken"]
        assert len(pages) <= 3
    assert pages == [names[:2], names[2:4], names[4:]]
    wanted = urllib.parse.urlencode({"filter": 'Priority == 70 and Name matches "^page"'})
    assert ids(one_node.get(f"/v1/jobs?{wanted}")) == {"page-3"}
    assert one_node.get("/v1/jobs?prefix=nothing") == []


def test_the_event_stream_sends_only_the_topics_and_keys_asked_for(one_node):
    def running(event):
        return event["Payload"].get("Allocation", {}).get("ClientStatus") == "running"

    with connect(one_node, "/v1/event/stream?topic=Job:loud&topic=Allocation:loud") as stream:
        start(one_node, "quiet", job("quiet"))
        allocation = start(one_node, "loud", job("loud"))
        seen = events(stream, running)
    assert (seen[0]["Type"], seen[0]["Payload"]["Job"]["ID"]) == ("JobRegistered", "loud")
    subjects = {(event["Topic"], event["Key"]) for event in seen}
    assert subjects == {("Job", "loud"), ("Allocation", allocation["ID"])}
    assert [event["Index"] for event in seen] == sorted(event["Index"] for event in seen)


def test_a_reader_that_resumes_from_an_index_gets_what_it_missed(one_node):
    def submitted(name):
        return one_node.submit(job(name, count=0))["JobModifyIndex"]

    submitted("seen-1")
    submitted("seen-2")
    index = submitted("missed-1")
    submitted("missed-2")
    with connect(one_node, f"/v1/event/stream?topic=Job&index={index}") as stream:
        submitted("live")
        seen = events(stream, lambda event: event["Key"] == "live")
    assert min(event["Index"] for event in seen) >= index
    new = [
        event["Key"] for event in seen if event["Index"] == event["Payload"]["Job"]["CreateIndex"]
    ]
    assert new == ["missed-1", "missed-2", "live"]


@pytest.mark.needs(TRAEFIK)
@pytest.mark.parametrize("mode", ["refreshInterval=1s", "watch=true"], ids=["polling", "watching"])
def test_traefik_routes_to_a_job_and_follows_its_scale(one_node, tmp_path, mode):
    name, port = f"shop-{mode[0]}", free_port()
    tags = ["traefik.enable=true", f"traefik.http.routers.{name}.rule=Host(`{name}.test`)"]
    one_node.submit(job(name, HTTP_PORT, service(name, tags=tags), update(), script=WEB))
    reader = token(one_node, rule("default", "read-job"))
    argv = [
        TRAEFIK,
        "--global.checkNewVersion=false",
        "--global.sendAnonymousUsage=false",
        f"--entryPoints.web.address=127.0.0.1:{port}",
        "--providers.providersThrottleDuration=100ms",
        "--providers.nomad.exposedByDefault=false",
        f"--providers.nomad.endpoint.address={one_node.address}",
        f"--providers.nomad.endpoint.token={reader.secret}",
        f"--providers.nomad.{mode}",
    ]

    def answers_come_from(allocations):
        def answering():
            url = f"http://127.0.0.1:{port}/"
            return {fetch(url, Host=f"{name}.test").strip() for _ in range(9)}

        wait(lambda: answering() == ids(allocations), f"answers from {len(allocations)} copies")

    with background(argv, tmp_path / "traefik.log", one_node.env):
        answers_come_from(runs(one_node, name, 1))
        for count in (3, 2):
            deployment(one_node, name, one_node.get(f"/v1/job/{name}")["Version"])
            scale(one_node, name, count)
            answers_come_from(runs(one_node, name, count))


def test_prometheus_can_scrape_how_many_copies_of_a_job_run(cluster):
    if cluster.target == "nomad":  # Nomad serves this format only when it is configured to.
        with (cluster.server.home / "agent.hcl").open("a") as config:
            config.write("\n" + block("telemetry", prometheus_metrics=True))
        cluster.server.kill()
        cluster.server.start()
        cluster.wait_for_leader()
    cluster.add_node("n1")
    cluster.submit(job("measured", count=2))
    sample = r'^nomad_nomad_job_summary_running\{.*job="measured".*\} 2$'

    def scrape():
        page = text(cluster, "/v1/metrics?format=prometheus")
        return re.search(sample, page, re.MULTILINE) and page

    for line in wait(scrape, "the gauge to reach 2").splitlines():
        assert re.fullmatch(r"#.*|[a-zA-Z_:][\w:]*(\{.*\})? \S+( \d+)?|", line)
