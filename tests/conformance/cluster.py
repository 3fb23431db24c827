"""Start a real cluster on loopback, of Roost or of Nomad, and drive it from outside.

TARGET picks which. ROOST and NOMAD name the two programs (default: this Python's Roost, and the
`nomad` on PATH). Run TARGET=nomad only inside tests/isolated.
"""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

NOMAD = os.environ.get("NOMAD", "nomad")
ROOST = shlex.split(os.environ.get("ROOST", "")) or [sys.executable, "-m", "roost"]
NOMAD_QUIET = Path(__file__).with_name("nomad-quiet.hcl")
# A Nomad agent that does not take itself for root leaves the machine's cgroups and mounts alone.
UNPRIVILEGED = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


class ApiError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body}")
        self.status, self.body = status, body


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait(check: Callable[[], T], what: str, timeout: float = 45, every: float = 0.1) -> T:
    """Return the first truthy result of `check`; fail with `what` after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last: Any = check()
            if last:
                return last
        except (OSError, ApiError) as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}; last saw {last!r}")
        time.sleep(every)


def holds(check: Callable[[], object], what: str, seconds: float = 3) -> None:
    """Fail if `check` is false at any moment of the next `seconds`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert check(), f"stopped being true: {what}"
        time.sleep(0.1)


def is_isolated() -> bool:
    """Whether this runs under tests/isolated, whose shell is then process 1."""
    return Path("/proc/1/cmdline").read_bytes().split(b"\0")[3:4] == [b"isolated"]


def check_isolation() -> None:
    assert os.geteuid() or is_isolated(), (
        "an agent run by root changes the network: use tests/isolated"
    )


def processes_in(folder: Path) -> list[psutil.Process]:
    """The processes that work in `folder`, or were given a path in it: keepers and tasks."""
    found = []
    for process in psutil.process_iter(["cwd", "cmdline", "status"]):
        places = [process.info["cwd"] or "", *(process.info["cmdline"] or [])]
        is_there = any(Path(place).is_relative_to(folder) for place in places)
        if is_there and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


def end_processes_in(folder: Path) -> None:
    """Keepers and tasks outlive their agent by design, and must not outlive a test."""
    for process in processes_in(folder):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


class Agent:
    """One server or node process. Killing or freezing it leaves its tasks running."""

    def __init__(self, name: str, home: Path, argv: list[str], env: dict[str, str]) -> None:
        self.name, self.home, self.argv, self.env = name, home, argv, env
        self.id = ""
        self.start()

    def start(self) -> None:
        with (self.home / "agent.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.argv, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def stop(self) -> None:
        """As a service manager would."""
        self.process.terminate()
        assert self.process.wait(30) == 0, f"{self.name} did not stop cleanly"

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)


class Cluster:
    """One server, and the nodes that a test adds. A silent node is down within about 5 s."""

    host = "127.0.0.1"

    def __init__(
        self,
        root: Path,
        target: str | None = None,
        heartbeat_timeout: int = 4,
        program: Sequence[str] = ROOST,
    ) -> None:
        self.root = root
        self.program = list(program)
        self.target = target or os.environ.get("TARGET", "roost")
        self.port, self.rpc_port = free_port(), free_port()
        self.address = f"http://{self.host}:{self.port}"
        self.token = str(uuid.uuid4())
        self.env = os.environ | {
            "NOMAD_ADDR": self.address,
            "NOMAD_TOKEN": self.token,
            "NOMAD_CLI_NO_COLOR": "1",
            "NOMAD_CLI_SHOW_HINTS": "false",
            "ROOST_ADDR": self.address,
            "ROOST_TOKEN": self.token,
        }
        self.nodes: dict[str, Agent] = {}
        self.heartbeat_timeout = heartbeat_timeout
        self.start_servers()
        try:
            self.wait_for_leader()
        except BaseException:
            self.close()
            raise

    def start_servers(self) -> None:
        self.server = self._server("server", (self.port, self.rpc_port, free_port()))

    def _server(
        self,
        name: str,
        ports: tuple[int, int, int],
        roost: Sequence[str] = (),
        nomad: str = "bootstrap_expect = 1",
    ) -> Agent:
        http, rpc, serf = ports
        timeout = f"{self.heartbeat_timeout}s"
        return self._agent(
            name,
            roost=[
                "server",
                "--bind",
                f"{self.host}:{http}",
                "--heartbeat-timeout",
                timeout,
                *roost,
            ],
            nomad=f"""
                ports {{
                  http = {http}
                  rpc  = {rpc}
                  serf = {serf}
                }}
                limits {{
                  http_max_conns_per_client = 0
                  rpc_max_conns_per_client  = 0
                }}
                server {{
                  enabled                = true
                  min_heartbeat_ttl      = "1s"
                  heartbeat_grace        = "{self.heartbeat_timeout - 1}s"
                  failover_heartbeat_ttl = "30s"
                  {nomad}
                }}""",
        )

    def _agent(self, name: str, roost: list[str], nomad: str) -> Agent:
        home = self.root / name
        home.mkdir(parents=True, exist_ok=True)
        if self.target == "roost":
            argv = self.command(name, [*self.program, *roost, "--data-dir", str(home / "data")])
            return Agent(name, home, argv, self.env)
        (home / "agent.hcl").write_text(f"""
            name      = "{name}"
            data_dir  = "{home / "data"}"
            bind_addr = "127.0.0.1"
            advertise {{
              http = "127.0.0.1"
              rpc  = "127.0.0.1"
              serf = "127.0.0.1"
            }}
            {nomad}""")
        argv = [NOMAD, "agent", f"-config={NOMAD_QUIET}", f"-config={home / 'agent.hcl'}"]
        return Agent(name, home, [*UNPRIVILEGED, *argv] if os.geteuid() == 0 else argv, self.env)

    def command(self, name: str, argv: list[str]) -> list[str]:
        """The command line of the Roost agent `name`, for a subclass to change."""
        return argv

    def wait_for_leader(self) -> None:
        wait(lambda: self.get("/v1/status/leader"), "a leader", every=0.02)

    def add_node(
        self,
        name: str,
        *,
        meta: dict[str, str] | None = None,
        datacenter: str = "dc1",
        cpu: int = 4000,
        memory: int = 4096,
        ready: bool = True,
    ) -> Agent:
        """Start a node with the raw_exec driver enabled."""
        check_isolation()
        meta = meta or {}
        self.nodes[name] = self._agent(
            name,
            roost=["node", "--server", self.address, "--name", name, "--datacenter", datacenter]
            + ["--cpu", str(cpu), "--memory", str(memory), "--enable-raw-exec"]
            + [word for key, value in meta.items() for word in ("--meta", f"{key}={value}")],
            nomad=f"""
                datacenter = "{datacenter}"
                ports {{ http = {free_port()} }}
                plugin "raw_exec" {{
                  config {{ enabled = true }}
                }}
                client {{
                  enabled           = true
                  servers           = ["127.0.0.1:{self.rpc_port}"]
                  network_interface = "lo"
                  cpu_total_compute = {cpu}
                  memory_total_mb   = {memory}
                  gc_max_allocs     = 10000
                  gc_disk_usage_threshold = 100
                  meta {{ {" ".join(f'"{key}" = "{value}"' for key, value in meta.items())} }}
                }}""",
        )
        if ready:
            self.wait_for_nodes()
        return self.nodes[name]

    def add_nodes(self, *names: str, **options: Any) -> list[Agent]:
        agents = [self.add_node(name, ready=False, **options) for name in names]
        self.wait_for_nodes()
        return agents

    def wait_for_nodes(self) -> None:
        """Wait until every node that has not joined yet is ready, and note its id."""
        for agent in self.nodes.values():
            agent.id = agent.id or wait(
                lambda name=agent.name: next(
                    (
                        node["ID"]
                        for node in self.get("/v1/nodes")
                        if node["Name"] == name and node["Status"] == "ready"
                    ),
                    "",
                ),
                f"node {agent.name} to be ready",
                every=0.02,
            )

    def request(self, method: str, path: str, body: Any = None, timeout: float = 60) -> Any:
        data = None if body is None else json.dumps(body).encode()
        call = urllib.request.Request(
            self.address + path, data, {"X-Nomad-Token": self.token}, method=method
        )
        try:
            with urllib.request.urlopen(call, timeout=timeout) as reply:
                text = reply.read()
        except urllib.error.HTTPError as error:
            raise ApiError(error.code, error.read().decode()) from None
        return json.loads(text) if text.strip() else None

    def get(self, path: str) -> Any:
        return self.request("GET", path)

    def put(self, path: str, body: Any = None) -> Any:
        return self.request("PUT", path, body)

    def delete(self, path: str) -> Any:
        return self.request("DELETE", path)

    def nomad(
        self, *args: str, stdin: str = "", exits: tuple[int, ...] = (0,), timeout: float = 90
    ) -> str:
        """Run the real `nomad` command line against this cluster and return what it printed."""
        return self._run([NOMAD, *args], stdin, exits, timeout)

    def roost(
        self, *args: str, stdin: str = "", exits: tuple[int, ...] = (0,), timeout: float = 90
    ) -> str:
        return self._run([*self.program, *args], stdin, exits, timeout)

    def _run(self, argv: list[str], stdin: str, exits: tuple[int, ...], timeout: float) -> str:
        done = subprocess.run(
            argv,
            input=stdin,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        output = done.stdout + done.stderr
        assert done.returncode in exits, f"{shlex.join(argv)} exited {done.returncode}:\n{output}"
        return output

    def submit(self, hcl: str) -> Any:
        """Register a job file without waiting for it."""
        job = self.put("/v1/jobs/parse", {"JobHCL": hcl, "Canonicalize": True})
        return self.put("/v1/jobs", {"Job": job})

    def allocations(self, job: str, **match: object) -> list[dict[str, Any]]:
        """The job's allocations whose fields equal `match`, such as ClientStatus="running"."""
        found = self.get(f"/v1/job/{job}/allocations")
        return [a for a in found if all(a[key] == value for key, value in match.items())]

    def running(self, job: str, **match: object) -> list[dict[str, Any]]:
        return self.allocations(job, ClientStatus="running", DesiredStatus="run", **match)

    def close(self) -> None:
        """Purge every job, give the nodes a moment to stop its tasks, and end the agents."""
        try:
            for agent in self.nodes.values():
                if agent.process.poll() is None:
                    agent.thaw()
            for job in self.get("/v1/jobs?namespace=*"):
                job_id = urllib.parse.quote(job["ID"], safe="")
                self.delete(f"/v1/job/{job_id}?purge=true&namespace={job['Namespace']}")
            time.sleep(1)
        except (OSError, ApiError):
            pass
        for agent in [*self.nodes.values(), self.server]:
            agent.kill()
            end_processes_in(agent.home)
