"""What overlay networks cost. It needs `wg`. As root, from the top of the repository:

tests/isolated .venv/bin/python -m bench.networks
"""

import os
import statistics
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from roost.model import commands
from roost.node.network.wireguard.support import wireguard_support
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.lab import Lab, shell
from tests.core.network.lab import create, tenant
from tests.core.world import World

CYCLES = 200
HANDOVERS = 15
TRANSFERS = 5
SECONDS_PER_TRANSFER = 3

SINK = """
import socket
listener, buffer = socket.create_server(("", 9000)), bytearray(2**20)
while True:
    connection, _ = listener.accept()
    while connection.recv_into(buffer):
        pass
    connection.close()
"""
SOURCE = """
import socket, sys, time
connection, block, sent = socket.create_connection((sys.argv[1], 9000)), bytes(2**20), 0
start = time.perf_counter()
while time.perf_counter() - start < float(sys.argv[2]):
    connection.sendall(block)
    sent += len(block)
connection.shutdown(socket.SHUT_WR)
connection.recv(1)  # The sink has it all.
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


def serve(lab, folder, network):
    """Starts a sink on the host a, and returns its address."""
    name = f"sink-{network or 'host'}"
    script = f"exec {sys.executable} {folder}/sink.py"
    lab.submit(jobs.job(name, joins(network), jobs.on("a"), script=script))
    (sink,) = jobs.runs(lab, name, 1)
    status = lab.get(f"/v1/allocation/{sink['ID']}")["NetworkStatus"]
    return status["Address"] if network else lab.hosts.addresses["a"]


def gigabits(lab, folder, network, address):
    """One TCP stream from a task on the host b to a sink."""
    result = folder / f"transfer-{uuid.uuid4().hex[:8]}"
    script = f"{sys.executable} {folder}/source.py {address} {SECONDS_PER_TRANSFER} > {result}"
    lab.submit(jobs.job(result.name, joins(network), jobs.on("b"), type="batch", script=script))
    time.sleep(SECONDS_PER_TRANSFER)
    return float(wait(result.read_text, "the transfer", every=0.5))


@contextmanager
def bare_wireguard(lab, folder):
    """A link between the hosts as `wg-quick` would make it. Gives the address of a's end."""
    hosts, name = lab.hosts, f"bare{os.getpid()}"
    in_kernel = wireguard_support().by == "kernel"
    for host in "ab":
        shell(f"umask 077; wg genkey | tee {folder}/{host}.key | wg pubkey > {folder}/{host}.pub")
    for host, peer in ("ab", "ba"):
        link, key = f"{name}{host}", (folder / f"{peer}.pub").read_text().strip()
        script = f"""
            {"ip link add type wireguard name" if in_kernel else "wireguard-go"} {link} 2> /dev/null
            wg set {link} private-key {folder}/{host}.key listen-port 51820 peer {key} \\
              allowed-ips 10.98.0.0/24 endpoint {hosts.addresses[peer]}:51820
            ip addr add 10.98.0.{"ab".index(host) + 1}/24 dev {link}
            ip link set {link} mtu 1420 up"""
        hosts.run(host, "sh", "-ec", script)
    try:
        yield "10.98.0.1"
    finally:
        for host in "ab":
            hosts.run(host, "ip", "link", "del", f"{name}{host}")


def throughputs(lab, folder):
    """The encrypted two take turns, so that other load on the machine meets both alike."""
    (folder / "sink.py").write_text(SINK)
    (folder / "source.py").write_text(SOURCE)
    lab.put("/v1/network/app", {"Subnet": "10.200.0.0/24"})
    host, overlay = serve(lab, folder, ""), serve(lab, folder, "app")
    samples = defaultdict(list)

    def measure(ways):
        for _ in range(TRANSFERS):
            for name, way in ways.items():
                samples[name].append(gigabits(lab, folder, *way))

    with bare_wireguard(lab, folder) as bare:
        measure({"bare WireGuard": ("", bare), "encrypted overlay": ("app", overlay)})
    lab.roost("network", "encryption", "off")
    measure({"plain overlay": ("app", overlay), "host networking": ("", host)})
    lab.roost("network", "encryption", "on")
    return {name: statistics.median(each) for name, each in samples.items()}


def main():
    for subnet, addresses in ("10.200.0.0/24", 254), ("10.200.0.0/16", 65_534):
        print(f"take and release in a nearly full {subnet}: {cycle_ms(subnet, addresses):.2f} ms")
    with tempfile.TemporaryDirectory(prefix="bench-") as root:
        folder, lab = Path(root), Lab(Path(root))
        try:
            lab.add_nodes("a", "b")
            found = throughputs(lab, folder)
            for name, rate in found.items():
                print(f"{name}: {rate:.2f} Gbit/s")
            share = found["encrypted overlay"] / found["bare WireGuard"]
            print(f"encrypted overlay to bare WireGuard ({wireguard_support().by}): {share:.0%}")
            median, worst = handover_ms(lab, folder)
            print(f"holder's exit to waiter's start: {median:.0f} ms (worst {worst:.0f} ms)")
            jobs.reset(lab)  # A namespace that is still mounted would keep its folder.
        finally:
            lab.close()


if __name__ == "__main__":
    main()
