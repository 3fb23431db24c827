"""What an operator does all day: write tasks, run them, read their output, call their ports."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from tests.conformance.cluster import NOMAD, Cluster, wait
from tests.conformance.jobs import FOREVER, Json, block, runs

HTTP_PORT = block("network", block('port "http"'))

# Serves the task's own directory on the port "http"; the front page is the allocation's id.
WEB = (
    "echo $NOMAD_ALLOC_ID > $NOMAD_TASK_DIR/index.html; "
    f"exec {sys.executable} -m http.server -b $NOMAD_IP_http -d $NOMAD_TASK_DIR $NOMAD_PORT_http"
)

# Ends a script that has set traps: stays alive, and lets the shell act on signals at once.
LISTEN = "echo listening; while :; do sleep 1 & wait $!; done"

QUICK_RESTART = block("restart", attempts=5, interval="10m", delay="200ms", mode="fail")


def task(name: str, *blocks: str, script: str = FOREVER, **attributes: object) -> str:
    """A further shell task, to go in a group beside "main"."""
    config = block("config", command="/bin/sh", args=["-c", script])
    resources = block("resources", cpu=20, memory=32)
    return block(f'task "{name}"', config, resources, *blocks, driver="raw_exec", **attributes)


def service(name: str, *checks: str, **attributes: object) -> str:
    return block("service", *checks, name=name, provider="nomad", port="http", **attributes)


def check(type: str, *blocks: str, **attributes: object) -> str:
    return block("check", *blocks, type=type, interval="1s", timeout="1s", **attributes)


def template(data: str, destination: str = "local/rendered", **attributes: object) -> str:
    """A template that reacts to changes without the default pauses."""
    prompt = block("wait", min="100ms", max="200ms")
    return block("template", prompt, data=data, destination=destination, splay="0s", **attributes)


def run(cluster: Cluster, hcl: str, *flags: str, exits: tuple[int, ...] = (0,)) -> str:
    return cluster.nomad("job", "run", *flags, "-", stdin=hcl, exits=exits)


def start(cluster: Cluster, name: str, hcl: str) -> Json:
    """Submit a job of one allocation, and return that allocation once it runs."""
    cluster.submit(hcl)
    return runs(cluster, name, 1)[0]


def ended(cluster: Cluster, name: str, how: str = "complete") -> Json:
    """Wait for one of the job's allocations to be `how`, and return it."""
    return wait(lambda: cluster.allocations(name, ClientStatus=how), f"{name} to be {how}")[0]


def task_state(cluster: Cluster, allocation: Json, name: str = "main") -> Json:
    return (cluster.get(f"/v1/allocation/{allocation['ID']}")["TaskStates"] or {}).get(name, {})


def fetch(url: str, **headers: str) -> str:
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=5) as reply:
        return reply.read().decode()


def text(cluster: Cluster, path: str) -> str:
    """GET a route that does not answer in JSON."""
    return fetch(cluster.address + path, **{"X-Nomad-Token": cluster.token})


def cat(cluster: Cluster, allocation: Json, path: str) -> str:
    return text(cluster, f"/v1/client/fs/cat/{allocation['ID']}?path={path}")


def stdout(cluster: Cluster, allocation: Json, name: str = "main") -> str:
    query = f"task={name}&type=stdout&origin=start&plain=true"
    return text(cluster, f"/v1/client/fs/logs/{allocation['ID']}?{query}")


def prints(cluster: Cluster, allocation: Json, expected: str, name: str = "main") -> str:
    """Wait until the task has printed `expected`; return all that it has printed."""
    seen = [""]

    def printed() -> bool:
        seen[0] = stdout(cluster, allocation, name)
        return expected in seen[0]

    try:
        wait(printed, f"{name} to print {expected!r}", 30)
    except AssertionError as error:
        raise AssertionError(f"{error}\nit printed {seen[0][-2000:]!r}") from None
    return seen[0]


def address(cluster: Cluster, allocation: Json, label: str = "http") -> str:
    ports = cluster.get(f"/v1/allocation/{allocation['ID']}")["AllocatedResources"]["Shared"]
    return next(f"{p['HostIP']}:{p['Value']}" for p in ports["Ports"] if p["Label"] == label)


def lines(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []


def alive(pid: int | str) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@contextlib.contextmanager
def background(argv: list[str], output: Path, env: dict[str, str]) -> Iterator[subprocess.Popen]:
    """Keep a program running, with what it prints in `output`."""
    with output.open("wb") as log:
        process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def watching(cluster: Cluster, output: Path, *args: str) -> contextlib.AbstractContextManager:
    """Keep a `nomad` command running, such as `alloc logs -f`."""
    return background([NOMAD, *args], output, cluster.env)
