"""Where each allocation's namespace is mounted, beside the files that its tasks see in /etc."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from roost.node.network import netns


@dataclass(frozen=True)
class NamespaceFolders:
    data_dir: Path

    def of(self, allocation_id: str) -> Path:
        return self._root / allocation_id

    def namespace(self, allocation_id: str) -> Path:
        return self.of(allocation_id) / "netns"

    def listed(self) -> list[str]:
        return sorted(each.name for each in self._root.iterdir()) if self._root.is_dir() else []

    def is_mounted(self, allocation_id: str) -> bool:
        return netns.exists(self.namespace(allocation_id))

    def make(self, allocation_id: str) -> None:
        if not self.is_mounted(allocation_id):
            self.of(allocation_id).mkdir(parents=True, exist_ok=True)
            netns.make(self.namespace(allocation_id))

    def remove(self, allocation_id: str) -> None:
        netns.release(self.namespace(allocation_id))
        shutil.rmtree(self.of(allocation_id))

    @property
    def _root(self) -> Path:
        return self.data_dir / "network"
