"""One run of a benchmark: a cluster, the calls to it, the clocks, and the checks of the result.

It finds a node's helpers by looking at every process, so it runs only inside tests/isolated.
"""

from __future__ import annotations

import http.client
import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from tests.conformance.cluster import ROOST, Agent, ApiError, Cluster, free_port, is_isolated, wait
from tests.conformance.jobs import FOREVER, Json, ids, job
from tests.etcd import Etcd

Figures = dict[str, float]

PATIENCE = 900  # Seconds that any one step may take.
RACKS = 10
NODE_CPU, NODE_MEMORY = 8000, 16384
ALLOCATIONS_PER_NODE = 16  # Of the size that simulated nodes are given.
SHARE = {"cpu": NODE_CPU // ALLOCATIONS_PER_NODE, "memory": NODE_MEMORY // ALLOCATIONS_PER_NODE}

now = time.perf_counter


def until(check: Callable[[], object], what: str) -> None:
    """Poll at 1% of the time waited so far: as exact as that, and hardly any load."""
    start = now()
    while True:
        with suppress(OSError, ApiError):
            if check():
                return
        assert now() - start < PATIENCE, f"timed out waiting for {what}"
        time.sleep(max(0.002, (now() - start) / 100))


def tree(agent: Agent) -> list[psutil.Process]:
    top = psutil.Process(agent.process.pid)
    return [top, *top.children(recursive=True)]


def total(measure: Callable[[psutil.Process], float], processes: Iterable[psutil.Process]) -> float:
    result = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            result += measure(process)
    return result


def cpu_seconds(process: psutil.Process) -> float:
    """Its own and its ended children's. Its own is read from its clock, as /proc counts 10 ms."""
    times = process.cpu_times()
    try:
        own = time.clock_gettime(~process.pid << 3 | 2)  # As clock_getcpuclockid(3) gives on Linux.
    except OSError:
        raise psutil.NoSuchProcess(process.pid) from None
    return own + times.children_user + times.children_system


def pss_mb(process: psutil.Process) -> float:
    return process.memory_full_info().pss / 2**20


def is_task(process: psutil.Process) -> bool:
    return process.cmdline() == FOREVER.split()[1:]


class OnEtcd(Cluster):
    """One Roost server that keeps its state in one etcd member."""

    def start_servers(self) -> None:
        store = ["--store", Etcd(self.root / "etcd").store()]
        self.server = self._server("server", (self.port, self.rpc_port, free_port()), store)


class Bench:
    """A cluster, calls to it over kept-alive connections, and the figures so far.

    The `system` is "nomad", "roost", or "etcd" for Roost on etcd.
    """

    cluster: Cluster

    def __init__(self, root: Path, system: str = "roost") -> None:
        assert is_isolated(), "a benchmark runs inside tests/isolated"
        self.root, self.system = root, system
        self.target = "nomad" if system == "nomad" else "roost"
        self.figures: Figures = {}
        self.local = threading.local()

    def start(self, simulated: int = 0, passive: bool = True) -> None:
        # Nomad slows heartbeats to 50 a second in all; this lets Roost's be about as rare.
        timeout = max(60, 3 * simulated // 50)
        kind = OnEtcd if self.system == "etcd" else Cluster
        self.cluster = kind(self.root, self.target, timeout)
        if not simulated:
            return
        if self.target == "roost":
            argv = [*ROOST, "fleet", "--server", self.cluster.address]
            argv += ["--passive"] if passive else []
        else:
            argv = [sys.executable, "-m", "bench.nomad_fleet"]
            argv += ["--rpc-port", str(self.cluster.rpc_port)]
        argv += ["--count", str(simulated), "--racks", str(RACKS)]
        argv += ["--cpu", str(NODE_CPU), "--memory", str(NODE_MEMORY)]
        (self.root / "fleet").mkdir()
        fleet = Agent("fleet", self.root / "fleet", argv, self.cluster.env)

        def joined() -> bool:
            assert fleet.process.poll() is None, "the fleet ended"
            return len(self.ready_nodes()) == simulated

        wait(joined, "the fleet to join", PATIENCE, every=1)

    def call(self, method: str, path: str, body: bytes | None = None) -> Any:
        if not hasattr(self.local, "http"):
            self.local.http = http.client.HTTPConnection("127.0.0.1", self.cluster.port, PATIENCE)
        try:
            self.local.http.request(method, path, body, {"X-Nomad-Token": self.cluster.token})
            reply = self.local.http.getresponse()
            text = reply.read()
        except OSError:
            self.local.http.close()  # The next request opens it again.
            raise
        if reply.status != 200:
            raise ApiError(reply.status, text.decode())
        return json.loads(text)

    def prepare(self, hcl: str, *names: str) -> list[bytes]:
        """A request body for each name, so that parsing is no part of what is timed."""
        parsed = self.cluster.put("/v1/jobs/parse", {"JobHCL": hcl, "Canonicalize": True})
        names = names or (parsed["ID"],)
        return [json.dumps({"Job": parsed | {"ID": n, "Name": n}}).encode() for n in names]

    def submit(self, body: bytes) -> None:
        self.call("PUT", "/v1/jobs", body)

    def count(self, name: str, state: str) -> int:
        """How many of the job's allocations its summary has as Starting, Running or Queued."""
        return self.call("GET", f"/v1/job/{name}/summary")["Summary"]["g"][state]

    def count_all(self, state: str) -> int:
        return sum(j["JobSummary"]["Summary"]["g"][state] for j in self.call("GET", "/v1/jobs"))

    def ready_nodes(self) -> set[str]:
        return {n["ID"] for n in self.cluster.get("/v1/nodes") if n["Status"] == "ready"}

    def node_side(self) -> list[psutil.Process]:
        """The node and its helpers, detached or not: all here but the server, tasks and us."""
        me = psutil.Process()
        others = {me, *me.parents(), *tree(self.cluster.server)}
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.NoSuchProcess):
                if process not in others and not is_task(process):
                    found.append(process)
        return found

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Record the block's seconds, and the server's CPU seconds and peak memory during it."""
        server, done = self.cluster.server, threading.Event()

        def peak_memory() -> float:
            peak = 0.0
            while not done.wait(0.25):
                peak = max(peak, total(pss_mb, tree(server)))
            return max(peak, total(pss_mb, tree(server)))

        with ThreadPoolExecutor(1) as pool:
            peak = pool.submit(peak_memory)
            cpu, start = total(cpu_seconds, tree(server)), now()
            try:
                yield
                self.figures["seconds"] = now() - start
                self.figures["server_cpu_s"] = total(cpu_seconds, tree(server)) - cpu
            finally:
                done.set()
        self.figures["server_peak_mb"] = peak.result()

    def place(self, bodies: list[bytes], each: int, submitters: int = 1) -> None:
        """Submit the jobs, and return when every one has `each` allocations."""
        last = json.loads(bodies[-1])["Job"]["ID"]
        with ThreadPoolExecutor(submitters) as pool:
            list(pool.map(self.submit, bodies))
        until(lambda: self.count(last, "Starting") >= each, f"{last} to be placed")
        if len(bodies) > 1:  # The list is dearer than a summary, so it is polled only at the end.
            until(lambda: self.count_all("Starting") >= each * len(bodies), "every placement")

    def verify(self, jobs: int, each: int, per_node: int = ALLOCATIONS_PER_NODE) -> list[Json]:
        """Check that exactly the wanted allocations exist, on ready nodes that they fit on."""
        found = self.call("GET", "/v1/allocations?task_states=false")
        states = Counter((a["DesiredStatus"], a["ClientStatus"]) for a in found)
        assert states == {("run", "pending"): jobs * each}, f"allocations are {states}"
        assert len(ids(found)) == len(found), "allocations share an id"
        assert set(Counter(a["JobID"] for a in found).values()) == {each}, "a job has too many"
        load = Counter(a["NodeID"] for a in found)
        assert load.keys() <= self.ready_nodes(), "allocations are on nodes that are not ready"
        assert max(load.values()) <= per_node, f"a node has {max(load.values())} allocations"
        return found

    def marking_job(self, name: str, **options: Any) -> bytes:
        """A job whose tasks each leave a file in the folder `name` once they really run."""
        (self.root / name).mkdir()
        script = f": > {self.root / name}/$NOMAD_ALLOC_INDEX; {FOREVER}"
        return self.prepare(job(name, script=script, **options))[0]

    def await_tasks(self, name: str, count: int = 1) -> None:
        folder = self.root / name
        until(lambda: len(list(folder.iterdir())) == count, f"{name} to run")
        until(lambda: self.count(name, "Running") == count, f"{name} to be reported running")

    def tasks_alive(self) -> int:
        return int(total(is_task, psutil.process_iter()))

    def close(self) -> None:
        """Stop real tasks in good order, for their cgroups' sake; `isolated` ends the rest."""
        if self.cluster.nodes:
            for each in self.cluster.get("/v1/jobs"):
                self.cluster.delete(f"/v1/job/{each['ID']}?purge=true")
            wait(lambda: not self.tasks_alive(), "the tasks to stop", 120, every=0.5)
            self.cluster.close()
