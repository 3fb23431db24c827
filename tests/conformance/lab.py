"""A Roost cluster whose nodes each have a host of their own: a network namespace on one bridge."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path

from tests.conformance.cluster import ROOST, Cluster, is_isolated, wait


def shell(script: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True)


class Hosts:
    """The bridge at 10.99.0.1, and the hosts on it. Needs tests/isolated."""

    gateway = "10.99.0.1"

    def __init__(self) -> None:
        assert is_isolated(), "use tests/isolated"
        self.addresses: dict[str, str] = {}
        self.holders: dict[str, subprocess.Popen[bytes]] = {}
        shell(f"""ip link add lab type bridge
                  ip addr add {self.gateway}/24 dev lab
                  ip link set lab up""")

    def add(self, name: str) -> None:
        """A host that was removed gets its address back."""
        address = self.addresses.setdefault(name, f"10.99.0.{len(self.addresses) + 11}")
        holder = self.holders[name] = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        theirs, ours = Path(f"/proc/{holder.pid}/ns/net"), Path("/proc/self/ns/net")
        wait(lambda: theirs.readlink() != ours.readlink(), f"the namespace of {name}", every=0.01)
        there = " ".join(self.enter(name))
        shell(f"""ip link add to-{name} type veth peer name uplink netns {holder.pid}
                  ip link set to-{name} master lab up
                  {there} ip link set lo up
                  {there} ip addr add {address}/24 dev uplink
                  {there} ip link set uplink up
                  {there} ip route add default via {self.gateway}""")

    def enter(self, name: str) -> list[str]:
        return ["nsenter", f"--net=/proc/{self.holders[name].pid}/ns/net"]

    def run(self, name: str, *argv: str) -> str:
        return subprocess.check_output([*self.enter(name), *argv], text=True)

    def remove(self, name: str) -> None:
        shell(f"ip link del to-{name}")
        holder = self.holders.pop(name)
        holder.kill()
        holder.wait()

    def close(self) -> None:
        for name in list(self.holders):
            self.remove(name)
        shell("ip link del lab")


class Lab(Cluster):
    host = Hosts.gateway

    def __init__(
        self, root: Path, heartbeat_timeout: int = 4, program: Sequence[str] = ROOST
    ) -> None:
        self.hosts = Hosts()
        super().__init__(root, "roost", heartbeat_timeout, program)

    def command(self, name: str, argv: list[str]) -> list[str]:
        if name == "server":
            return [*argv, "--no-tls"]
        self.hosts.add(name)
        return [*self.hosts.enter(name), *argv, "--advertise", self.hosts.addresses[name]]

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.hosts.close()
