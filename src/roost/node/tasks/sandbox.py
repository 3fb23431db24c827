"""An allocation's own network, as its tasks are given it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sandbox:
    netns: Path  # A file that the network namespace is mounted on.
    resolv_conf: Path
    hosts: Path
    hostname: str
    address: str

    @property
    def files(self) -> dict[str, Path]:
        """What a task finds in the place of the node's own files."""
        return {"/etc/resolv.conf": self.resolv_conf, "/etc/hosts": self.hosts}
