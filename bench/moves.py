"""Moves a volume of 2 GB that a task is writing to, and sets that beside plain rsync.

Two nodes and a server are hosts on one bridge, and speak TLS. Plain rsync pulls the same files from
its daemon between the same hosts, unencrypted, and the disk is flushed after either. Needs root.

usage: tests/isolated python -m bench.moves [--rate RATE] [CASE...]
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from tests.conformance import jobs
from tests.conformance.cluster import free_port, wait
from tests.conformance.lab import Hosts, shell
from tests.conformance.secured import Secured
from tests.conformance.volumes import folder_of, start_counter, volume_named

VOLUME_BYTES = 2 * 10**9
# How many files there are, and to how many of them the task writes.
CASES = {"one_file": (1, 1), "segments": (128, 4), "small_files": (100_000, 100_000)}
# A hundred times a second it notes the time outside the volume and, until it moves, writes a page.
WRITER = """
import os, random, sys, time
os.chdir(os.environ["ROOST_VOLUME_data"])
with open(sys.argv[1], "a", buffering=1) as beats:
    while True:
        number = random.randrange(int(sys.argv[2]))
        if os.path.exists("full") and os.environ["NODE"] == "a":
            with open(f"{number // 1000}/{number}", "r+b") as file:
                file.seek(random.randrange(os.fstat(file.fileno()).st_size - 8192))
                file.write(os.urandom(8192))
        print(time.time(), file=beats)
        time.sleep(0.01)
"""


class Wired(Secured):
    """Each node's link carries at most `rate` in each direction, in tc's words."""

    host = Hosts.gateway

    def __init__(self, root: Path, rate: str) -> None:
        self.hosts, self._rate = Hosts(), rate
        super().__init__(root, target="roost", heartbeat_timeout=20)

    def command(self, name: str, argv: list[str]) -> list[str]:
        if name == "server":
            return super().command(name, argv)
        self.hosts.add(name)
        if self._rate != "unlimited":
            limit = f"root tbf rate {self._rate} burst 1m latency 20ms"
            shell(f"tc qdisc add dev to-{name} {limit}")
            self.hosts.run(name, *f"tc qdisc add dev uplink {limit}".split())
        return [*self.hosts.enter(name), *argv]

    def close(self) -> None:
        super().close()
        self.hosts.close()


def fill(folder: Path, files: int) -> None:
    size = VOLUME_BYTES // files
    for number in range(files):
        (home := folder / str(number // 1000)).mkdir(exist_ok=True)
        with (home / str(number)).open("wb") as file:
            while left := size - file.tell():
                file.write(os.urandom(min(left, 2**24)))
    (folder / "full").touch()
    os.sync()


def plain_rsync_s(hosts: Hosts, folder: Path, root: Path) -> float:
    port, config = free_port(), root / "rsyncd.conf"
    owner = f"uid = {os.getuid()}\ngid = {os.getgid()}"
    module = f"[v]\npath = {folder}\nuse chroot = no\n{owner}\n"
    config.write_text(f"log file = /dev/null\nreverse lookup = no\n{module}")
    argv = ["rsync", "--daemon", "--no-detach", f"--config={config}", f"--port={port}"]
    with subprocess.Popen([*hosts.enter("a"), *argv], stdin=subprocess.DEVNULL) as daemon:
        try:
            url = f"rsync://{hosts.addresses['a']}:{port}/"
            wait(lambda: subprocess.run(["rsync", url], capture_output=True).stdout, "rsync")
            began_s = time.monotonic()
            hosts.run("b", "rsync", "-aHAX", f"{url}v/", f"{root}/plain/")
            os.sync()
            return time.monotonic() - began_s
        finally:
            daemon.terminate()
            shutil.rmtree(root / "plain")
            os.sync()


def downtime_s(beats: Path, since_s: float) -> float:
    """The longest gap in the task's writing, once it writes again."""
    now_s = time.time()
    wait(lambda: float(beats.read_text().split()[-1]) > now_s + 0.5, "the task to write")
    times = [each for each in map(float, beats.read_text().split()) if each > since_s - 1]
    return max(later - earlier for earlier, later in pairwise(times))


def measure(case: str, rate: str, root: Path) -> str:
    (files, hot), beats = CASES[case], root / "beats"
    (root / "writer.py").write_text(WRITER)
    with closing(Wired(root, rate)) as cluster:
        for name in "ab":
            cluster.join(name, cluster.put("/v1/join-token", {})["Token"])
        script = f"exec {sys.executable} -IS {root}/writer.py {beats} {hot}"
        fill(folder := start_counter(cluster, script=script), files)
        plain_s = plain_rsync_s(cluster.hosts, folder, root)

        since_s, [old] = time.time(), cluster.running("db")
        cluster.put(f"/v1/allocation/{old['ID']}/stop")
        jobs.replacement(cluster, old)
        own_s = downtime_s(beats, since_s)

        def move() -> jobs.Json:
            return cluster.get("/v1/volumes/moves")[0]

        since_s, path = time.time(), f"/v1/volume/host/{volume_named(cluster, 'db')['ID']}/move"
        cluster.put(path, {"NodeID": cluster.nodes["b"].id})
        wait(lambda: move()["Passes"], "the first pass", 600)
        copy_s = time.time() - since_s
        wait(lambda: cluster.running("db", NodeName="b"), "the move", 900)
        down_s = downtime_s(beats, since_s)
        subprocess.run(["diff", "-rq", folder, folder_of(cluster, "db")], check=True)
        return (
            f"{case}: first pass {copy_s:.1f} s, plain rsync {plain_s:.1f} s "
            f"({copy_s / plain_s:.2f} times); down {down_s:.2f} s, of which its own stop and start "
            f"{own_s:.2f} s; stop, copy and start {(own_s + plain_s) / down_s:.1f} times as long; "
            f"{move()['Passes']} passes"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {', '.join(CASES)}")
    parser.add_argument("--rate", default="1gbit", help="of a node's link, or unlimited")
    asked = parser.parse_args()
    for case in asked.cases or CASES:
        with tempfile.TemporaryDirectory(prefix="moves-") as root:
            print(measure(case, asked.rate, Path(root)), flush=True)
