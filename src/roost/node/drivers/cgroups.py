"""How this machine's cgroups are laid out, and what a container's has counted."""

from dataclasses import dataclass
from pathlib import Path

from roost.keeper.wire import CGROUP_PARENT

_CONTROLLERS = ("cpu", "memory", "pids")


@dataclass(frozen=True)
class Counters:
    cpu_ns: int
    rss_bytes: int


@dataclass(frozen=True)
class Cgroups:
    root: Path = Path("/sys/fs/cgroup")

    @property
    def v2(self) -> bool:
        return (self.root / "cgroup.controllers").exists()

    @property
    def hybrid(self) -> bool:
        """Whether some controllers are on v1 and others on v2."""
        listed = self.root / "unified" / "cgroup.controllers"
        return listed.exists() and bool(listed.read_text().strip())

    @property
    def limits_swap(self) -> bool:
        """On v1 a runtime fails to set a limit that the kernel lacks. On v2 it does without."""
        return self.v2 or (self.root / "memory" / "memory.memsw.limit_in_bytes").exists()

    def hierarchy(self, controller: str) -> Path:
        return self.root if self.v2 else self.root / controller

    def mount_points(self) -> list[Path]:
        return [self.root] if self.v2 else [self.root, *sorted(self.root.iterdir())]

    def missing_controllers(self) -> list[str]:
        if self.v2:
            present = (self.root / "cgroup.controllers").read_text().split()
            return [name for name in _CONTROLLERS if name not in present]
        return [name for name in _CONTROLLERS if not (self.root / name / "tasks").exists()]

    def container_of(self, membership: str) -> str | None:
        """The path of a container's cgroup, from the text of a process's /proc/PID/cgroup."""
        for line in membership.splitlines():
            _, controllers, path = line.split(":", 2)
            counts = not controllers if self.v2 else "memory" in controllers.split(",")
            if counts and path.startswith(f"/{CGROUP_PARENT}/"):
                return path.removeprefix("/")
        return None

    def counters(self, path: str) -> Counters:
        """Raises OSError once the cgroup is gone."""
        memory = _table(self.hierarchy("memory") / path / "memory.stat")
        if self.v2:
            cpu_ns = _table(self.root / path / "cpu.stat")["usage_usec"] * 1000
            return Counters(cpu_ns, memory["anon"] + memory["file_mapped"])
        cpu_ns = int((self.root / "cpuacct" / path / "cpuacct.usage").read_text())
        return Counters(cpu_ns, memory["total_rss"] + memory["total_mapped_file"])


def _table(file: Path) -> dict[str, int]:
    return {name: int(count) for name, count in map(str.split, file.read_text().splitlines())}
