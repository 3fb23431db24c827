"""A cluster's daily work, given to Nomad and to Roost. Each scenario checks its result."""

from __future__ import annotations

import http.client
import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench.measure import PATIENCE, SHARE, Bench, now, pss_mb, total, until
from bench.scenarios import place_jobs
from tests.conformance import jobs
from tests.conformance.jobs import FOREVER, block, group, job, update
from tests.conformance.trio import Trio

SMALL_DISK = block("ephemeral_disk", size=10)
SMALL_LOGS = block("logs", max_files=1, max_file_size=1)


def median_seconds(work: Callable[[], object], times: int) -> float:
    samples = []
    for _ in range(times):
        start = now()
        work()
        samples.append(now() - start)
    return statistics.median(samples)


def queue(bench: Bench, count: int, script: str) -> None:
    """`count` dispatched jobs wait for a node that has room for four, until "hog" is stopped."""
    bench.start()
    bench.cluster.add_node("n1", memory=4500)
    bench.submit(bench.marking_job("hog", memory=4000))
    bench.await_tasks("hog")
    work = group("g", SMALL_DISK, script=script, memory=1000, task=SMALL_LOGS)
    bench.cluster.submit(block('job "crunch"', block("parameterized"), work, type="batch"))
    body = json.dumps({"JobID": "crunch"}).encode()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: bench.call("PUT", "/v1/job/crunch/dispatch", body), range(count)))
    time.sleep(3)


def batch_queue(bench: Bench) -> None:
    """From the release of room until the first 100 of 2,000 waiting jobs have run."""
    (done := bench.root / "done").mkdir()
    queue(bench, 2000, f": > {done}/$NOMAD_ALLOC_ID")
    with bench.timed():
        bench.call("DELETE", "/v1/job/hog")
        until(lambda: len(list(done.iterdir())) >= 100, "100 runs")
    assert len(list(done.iterdir())) < 2000


def beside_a_queue(bench: Bench) -> None:
    """From submitting a small service until it runs, while 2,000 waiting jobs take their turns."""
    (done := bench.root / "done").mkdir()
    queue(bench, 2000, f": > {done}/$NOMAD_ALLOC_ID")
    bodies = {name: bench.marking_job(name) for name in ("a", "b", "c")}
    bench.call("DELETE", "/v1/job/hog")
    until(lambda: any(done.iterdir()), "the queue to move")

    def start_one() -> None:
        name, body = bodies.popitem()
        bench.submit(body)
        bench.await_tasks(name)

    bench.figures["seconds"] = median_seconds(start_one, 3)


def ports_job(bench: Bench) -> None:
    """10,000 allocations with two dynamic ports, a service and a check, on 1,000 nodes."""
    bench.start(1000)
    ports = block("network", block('port "http"'), block('port "admin"'))
    check = block("check", type="http", path="/", interval="10s", timeout="2s")
    service = block("service", check, name="web", port="http", provider="nomad")
    bodies = bench.prepare(job("web", ports, service, count=10_000, **SHARE))
    with bench.timed():
        bench.place(bodies, 10_000)
    bench.verify(1, 10_000)


def preemption(bench: Bench) -> None:
    """A job of 200 evicts as many from 20 full nodes, which hold 2,000 of 200 other jobs."""
    bench.start(20)
    jobs.allow_preemption(bench.cluster)
    size = {"cpu": 80, "memory": 160, "task": SMALL_LOGS}
    low = job("low", SMALL_DISK, priority=10, count=10, **size)
    bench.place(bench.prepare(low, *(f"low{i}" for i in range(200))), 10, submitters=8)
    high = bench.prepare(job("high", SMALL_DISK, priority=90, count=200, **size))
    with bench.timed():
        bench.place(high, 200)
    found = bench.call("GET", "/v1/allocations?task_states=false")
    assert sum(a["DesiredStatus"] == "evict" for a in found) == 200


def event_readers(bench: Bench) -> None:
    """Until each of 100 readers of the event stream has heard of a job's 500 allocations."""
    bench.start(100)
    bodies = bench.prepare(job("loud", count=500, **SHARE))
    marks = (b'"Topic":"Allocation"', b'"Topic": "Allocation"')

    def connect() -> http.client.HTTPResponse:
        reader = http.client.HTTPConnection("127.0.0.1", bench.cluster.port, PATIENCE)
        path = "/v1/event/stream?topic=Allocation&topic=Job"
        reader.request("GET", path, headers={"X-Nomad-Token": bench.cluster.token})
        return reader.getresponse()

    def listen(stream: http.client.HTTPResponse) -> None:
        heard = 0
        while heard < 500:
            line = stream.readline()
            assert line, "the stream ended"
            heard += sum(map(line.count, marks))

    bench.submit(bench.prepare(job("first", count=0))[0])  # Nomad answers with its first event.
    with ThreadPoolExecutor(100) as pool:
        streams = pool.map(lambda _: connect(), range(100))
        listening = [pool.submit(listen, each) for each in streams]
        with bench.timed():
            bench.submit(bodies[0])
            for each in listening:
                each.result()


def lists(bench: Bench) -> None:
    """Fetching the lists of 10,000 allocations, 1,000 jobs and 1,000 nodes."""
    place_jobs(bench, nodes=1000, jobs=1000, each=10, submitters=8)
    connection = http.client.HTTPConnection("127.0.0.1", bench.cluster.port, PATIENCE)

    def fetch() -> None:
        for path in ("/v1/allocations", "/v1/jobs", "/v1/nodes"):
            connection.request("GET", path, headers={"X-Nomad-Token": bench.cluster.token})
            assert len(connection.getresponse().read()) > 100_000

    bench.figures = {"seconds": median_seconds(fetch, 5)}


def variables(bench: Bench) -> None:
    """Writing 3,000 variables from 8 clients, and reading them back."""
    bench.start()
    body = json.dumps({"Items": {"password": "x" * 200}}).encode()
    paths = [f"/v1/var/app/{i}" for i in range(3000)]
    until(lambda: bench.call("PUT", paths[0], body), "the keyring")
    with ThreadPoolExecutor(8) as pool, bench.timed():
        list(pool.map(lambda path: bench.call("PUT", path, body), paths))
        found = list(pool.map(lambda path: bench.call("GET", path), paths))
    assert all(each["Items"] == {"password": "x" * 200} for each in found)


def rollout(bench: Bench) -> None:
    """A rolling update of 60 real tasks, 10 at a time, until its deployment succeeds."""
    bench.start()
    bench.cluster.add_node("n1")
    policy = update(max_parallel=10, min_healthy_time="1ms")
    old, new = (bench.prepare(job("web", policy, count=60, release=n))[0] for n in (1, 2))

    def succeeded(version: int) -> bool:
        latest = bench.call("GET", "/v1/job/web/deployment") or {}
        return (latest.get("JobVersion"), latest.get("Status")) == (version, "successful")

    bench.submit(old)
    until(lambda: succeeded(0), "the first version")
    with bench.timed():
        bench.submit(new)
        until(lambda: succeeded(1), "the update")
    assert len(bench.cluster.running("web", JobVersion=1)) == 60


def templates(bench: Bench) -> None:
    """From changing a variable until 100 real tasks' templates have rendered it."""
    bench.start()
    node = bench.cluster.add_node("n1")

    def put(value: str) -> object:
        body = json.dumps({"Items": {"v": value}}).encode()
        return bench.call("PUT", "/v1/var/nomad/jobs/app", body)

    until(lambda: put("0"), "the keyring")
    template = block(
        "template",
        block("wait", min="1ms", max="10ms"),
        data='{{ with nomadVar "nomad/jobs/app" }}{{ .v }}{{ end }}',
        destination="local/value",
        change_mode="noop",
        splay="0s",
    )
    bench.submit(bench.marking_job("app", count=100, task=template))
    bench.await_tasks("app", 100)
    files = list(node.home.glob("data/alloc/*/main/local/value"))
    assert len(files) == 100
    values = iter("12345")

    def change() -> None:
        put(value := next(values))
        until(lambda: all(file.read_text() == value for file in files), "every file")

    bench.figures["seconds"] = median_seconds(change, 5)
    bench.figures["node_mb"] = total(pss_mb, bench.node_side())


def commands(bench: Bench) -> None:
    """Each product's own command line: a job's status, a task's log, and a command inside it."""
    bench.start()
    bench.cluster.add_node("n1")
    bench.cluster.submit(job("web", script=f"echo hello; {FOREVER}"))
    (allocation,) = jobs.runs(bench.cluster, "web", 1)
    run = getattr(bench.cluster, bench.target)
    cases = {
        "status_s": ("job", "status", "web"),
        "logs_s": ("alloc", "logs", allocation["ID"]),
        "exec_s": ("alloc", "exec", allocation["ID"], "/bin/echo", "hello"),
    }
    for figure, words in cases.items():
        assert ("web" if figure == "status_s" else "hello") in run(*words)
        bench.figures[figure] = median_seconds(lambda words=words: run(*words), 9)


def parse(bench: Bench) -> None:
    """The server's reading of a job file of 100 groups."""
    bench.start()
    ports = block("network", block('port "http"'))
    text = block('job "wide"', *(group(f"g{i}", ports, update()) for i in range(100)))
    body = json.dumps({"JobHCL": text, "Canonicalize": True}).encode()

    def read() -> None:
        assert len(bench.call("PUT", "/v1/jobs/parse", body)["TaskGroups"]) == 100

    read()
    bench.figures["seconds"] = median_seconds(read, 7)


def failover(bench: Bench) -> None:
    """From kill -9 of the leader of three servers until another has acknowledged a write."""
    trio = bench.cluster = Trio(bench.root, bench.target, heartbeat_timeout=60)
    body = {"Job": trio.put("/v1/jobs/parse", {"JobHCL": job("j", count=0), "Canonicalize": True})}
    trio.put("/v1/jobs", body)
    time.sleep(3)
    leader = trio.leader()
    trio.use(trio.followers()[0])
    start = now()
    leader.kill()
    until(lambda: trio.request("PUT", "/v1/jobs", body, timeout=0.25), "a write")
    bench.figures["seconds"] = now() - start


ON_SIMULATED_NODES = (ports_job, preemption, event_readers, lists, variables, parse, failover)
ON_A_REAL_NODE = (batch_queue, beside_a_queue, rollout, templates, commands)
