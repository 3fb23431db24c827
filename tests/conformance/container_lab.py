"""A lab whose nodes run containers, as separate machines would, with a registry on its bridge.

pytestmark = NEEDS_CONTAINERS

def test_a_service_runs(container_lab):
    container_lab.deploy("shop", "services: {web: {image: IMAGE, command: sleep 600}}")
    assert container_lab.inside("shop_web", "cat /release") == "1"
"""

from __future__ import annotations

import contextlib
import subprocess
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
import pytest

from tests.conformance.cluster import ROOST, processes_in, wait
from tests.conformance.jobs import Json
from tests.conformance.lab import Hosts, Lab
from tests.images import PROGRAMS, Registry, busybox_image

NEEDS_CONTAINERS = pytest.mark.needs_root(*PROGRAMS, "runc crun", "nft")
REGISTRY = f"{Hosts.gateway}:5000"
IMAGE = f"{REGISTRY}/box:1"


class ContainerLab(Lab):
    """Nodes see no project's folder, and at `own_disk` each sees a disk of its own.

    `node_flags` go to the nodes that are added from then on.
    """

    def __init__(
        self, root: Path, heartbeat_timeout: int = 10, program: Sequence[str] = ROOST
    ) -> None:
        self.own_disk, self._projects = root / "srv", root / "projects"
        self.own_disk.mkdir()
        self._projects.mkdir()
        self.node_flags = ["--insecure-registry", REGISTRY, "--allow-host-path", str(self.own_disk)]
        self._mount_holders: dict[str, subprocess.Popen[bytes]] = {}
        super().__init__(root, heartbeat_timeout, program)
        host, port = REGISTRY.split(":")
        self.registry = Registry(root / "registry", host=host, port=int(port))
        self.push("box:1")

    def command(self, name: str, argv: list[str]) -> list[str]:
        if name == "server":
            return super().command(name, argv)
        on_its_host = super().command(name, argv + self.node_flags)
        return [*self._hold_mounts(name), *on_its_host]

    def disk_of(self, node: str) -> Path:
        """What that node sees at `own_disk`."""
        return self.root / "disks" / node

    def push(self, name: str, release: str = "1") -> None:
        """Push busybox, with `release` in the file /release."""
        self.registry.push(name, busybox_image({"release": f"{release}\n"}))

    def project(self, stack: str) -> Path:
        (folder := self._projects / stack).mkdir(exist_ok=True)
        return folder

    def deploy(self, stack: str, text: str, *flags: str, **options: Any) -> str:
        """Write `text` as the project's Compose file, with IMAGE and REGISTRY filled in."""
        file = self.project(stack) / "compose.yaml"
        file.write_text(text.replace("IMAGE", IMAGE).replace("REGISTRY", REGISTRY))
        return self.roost("stack", "deploy", "--name", stack, *flags, str(file), **options)

    def log(self, allocation: Json) -> list[str]:
        return self.roost("alloc", "logs", allocation["ID"], exits=(0, 1)).split()

    def inside(self, job: str, script: str, exits: tuple[int, ...] = (0,)) -> str:
        allocation, *_ = wait(lambda: self.running(job), f"{job} to run")
        argv = ["alloc", "exec", allocation["ID"], "sh", "-c", script]
        return self.roost(*argv, exits=exits).strip()

    def power_off(self, node: str) -> None:
        """End the node's processes without warning. Only its disks are left."""
        agent = self.nodes[node]
        agent.kill()
        doomed = processes_in(agent.home)
        for parent in list(doomed):
            with contextlib.suppress(psutil.NoSuchProcess):
                doomed += parent.children(recursive=True)
        for process in doomed:  # Parents first, so that no keeper sees its task end.
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(doomed, timeout=30)
        self.hosts.remove(node)
        self._drop_mounts(node)

    def power_on(self, node: str) -> None:
        self.hosts.add(node)
        entry = [*self._hold_mounts(node), *self.hosts.enter(node)]
        self.nodes[node].argv[: len(entry)] = entry
        self.nodes[node].start()

    def close(self) -> None:
        try:
            self._reset_nodes()
        finally:
            super().close()
            self.registry.close()
            for name in list(self._mount_holders):
                self._drop_mounts(name)

    def _reset_nodes(self) -> None:
        """Containers and their cgroups would outlast their keeper."""
        resets = []
        for name in self.nodes.keys() & self._mount_holders.keys():
            self.nodes[name].kill()
            argv = [*self._enter_mounts(name), *self.hosts.enter(name), *self.program, "node"]
            argv += ["reset", "-y", "--data-dir", str(self.nodes[name].home / "data")]
            resets.append(subprocess.Popen(argv, env=self.env, stdout=subprocess.DEVNULL))
        for each in resets:
            each.wait(60)

    def _hold_mounts(self, name: str) -> list[str]:
        """One boot of a machine: its mounts outlast a restart of its agent."""
        self.disk_of(name).mkdir(parents=True, exist_ok=True)
        (boot_id := self.root / name / "boot_id").write_text(f"{uuid.uuid4()}\n")
        script = f"""mount --bind {self.disk_of(name)} {self.own_disk}
                     mount --bind {boot_id} /proc/sys/kernel/random/boot_id
                     mount -t tmpfs none {self._projects}
                     echo; exec sleep infinity"""
        argv = ["unshare", "--mount", "sh", "-ec", script]
        holder = self._mount_holders[name] = subprocess.Popen(argv, stdout=subprocess.PIPE)
        assert holder.stdout.readline(), f"the mounts of {name} failed"
        return self._enter_mounts(name)

    def _enter_mounts(self, name: str) -> list[str]:
        return ["nsenter", f"--mount=/proc/{self._mount_holders[name].pid}/ns/mnt"]

    def _drop_mounts(self, name: str) -> None:
        with self._mount_holders.pop(name) as holder:
            holder.kill()
