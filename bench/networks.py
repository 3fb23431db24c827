"""What overlay networks cost. As root, from the top of the repository:

tests/isolated .venv/bin/python -m bench.networks
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from roost.model import commands
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.lab import Lab
from tests.core.network.lab import create, tenant
from tests.core.world import World

CYCLES = 200
HANDOVERS = 15
TRANSFERS = 3
SECONDS_PER_TRANSFER = 3

SINK = """
import socket
listener, buffer = socket.create_server(("", 9000)), bytearray(2**20)
while True:
    connection, _ = listener.accept()
    while connection.recv_into(buffer):
        pass
"""
SOURCE = """
import socket, sys, time
connection, block, sent = socket.create_connection((sys.argv[1], 9000)), bytes(2**20), 0
start = time.perf_counter()
while time.perf_counter() - start < float(sys.argv[2]):
    connection.sendall(block)
    sent += len(block)
print(8 * sent / (time.perf_counter() - start) / 1e9)
"""


def cycle_ms(subnet, addresses):
    """The core's time to place one allocation and to free its address, with two to spare."""
    world = World()
    roomy = {"cpu": 10**9, "memory": 10**9, "disk": 10**9, "bridge": True, "overlay": True}
    world.add_nodes(*(f"n{number}" for number in range(1000)), **roomy)
    create(world, subnet=subnet)
    for number, start in enumerate(range(0, addresses - 2, 10_000)):
        spread = [{"Attribute": "${node.unique.name}"}]
        count = min(10_000, addresses - 2 - start)
        world.submit(tenant(f"filler-{number}", count=count, Spreads=spread))
    spec, samples = tenant(), []
    for _ in range(CYCLES):
        start = time.process_time()
        world.submit(spec)
        (allocation,) = world.live()
        world.do(commands.StopJob("default/web", True), world.report_of(allocation, "complete"))
        samples.append(time.process_time() - start)
    return 1000 * statistics.median(samples)


def joins(network):
    return jobs.block("network", mode=f"overlay/{network}") if network else ""


def handover_ms(lab, folder):
    """From the holder's last instruction to the waiter's first, on another host."""
    lab.put("/v1/network/tiny", {"Subnet": "10.201.0.0/30"})
    lab.submit(jobs.job("resident", joins("tiny")))
    jobs.runs(lab, "resident", 1)

    def submit(number):
        os.mkfifo(gate := folder / f"gate-{number}")
        stamp = f"date +%s%N > {folder}"
        script = f"{stamp}/start-{number}; read _ < {gate}; {stamp}/end-{number}"
        where = jobs.on("ab"[number % 2])
        lab.submit(jobs.job(f"turn-{number}", joins("tiny"), where, type="batch", script=script))

    def stamp(name):
        return int(wait(lambda: (folder / name).read_text(), name))

    submit(0)
    samples = []
    for number in range(1, HANDOVERS + 1):
        submit(number)
        jobs.blocked(lab, f"turn-{number}")
        time.sleep(0.5)
        (folder / f"gate-{number - 1}").write_text("\n")
        time.sleep(0.5)
        samples.append((stamp(f"start-{number}") - stamp(f"end-{number - 1}")) / 1e6)
    return statistics.median(samples), max(samples)


def gigabits(lab, folder, network):
    """One TCP stream from a task on one host to a task on another."""
    (folder / "sink.py").write_text(SINK)
    (folder / "source.py").write_text(SOURCE)
    name, python = f"sink-{network or 'host'}", f"exec {sys.executable} {folder}"
    lab.submit(jobs.job(name, joins(network), jobs.on("a"), script=f"{python}/sink.py"))
    (sink,) = jobs.runs(lab, name, 1)
    address = lab.hosts.addresses["a"]
    if network:
        address = lab.get(f"/v1/allocation/{sink['ID']}")["NetworkStatus"]["Address"]
    time.sleep(1)
    samples = []
    for number in range(TRANSFERS):
        result = folder / f"{name}-{number}"
        script = f"{python}/source.py {address} {SECONDS_PER_TRANSFER} > {result}"
        lab.submit(jobs.job(result.name, joins(network), jobs.on("b"), type="batch", script=script))
        samples.append(float(wait(result.read_text, "the transfer", every=0.5)))
    return statistics.median(samples)


def main():
    for subnet, addresses in ("10.200.0.0/24", 254), ("10.200.0.0/16", 65_534):
        print(f"take and release in a nearly full {subnet}: {cycle_ms(subnet, addresses):.2f} ms")
    with tempfile.TemporaryDirectory(prefix="bench-") as root:
        folder, lab = Path(root), Lab(Path(root))
        try:
            lab.add_nodes("a", "b")
            print(f"host networking: {gigabits(lab, folder, ''):.1f} Gbit/s")
            lab.put("/v1/network/app", {"Subnet": "10.200.0.0/24"})
            print(f"overlay: {gigabits(lab, folder, 'app'):.1f} Gbit/s")
            median, worst = handover_ms(lab, folder)
            print(f"holder's exit to waiter's start: {median:.0f} ms (worst {worst:.0f} ms)")
            jobs.reset(lab)  # A namespace that is still mounted would keep its folder.
        finally:
            lab.close()


if __name__ == "__main__":
    main()
