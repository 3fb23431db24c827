"""The cluster whose data folders are kept. Its paths, addresses and token are the same anywhere."""

import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from tests.conformance.cluster import ROOST, is_isolated
from tests.conformance.container_lab import ContainerLab

ROOT = Path("/var/opt")
NODE = "kept"


class Site(ContainerLab):
    def start_servers(self):
        self.port, self.token = 4646, "the-token-of-a-kept-cluster"
        self.address = f"http://{self.host}:{self.port}"
        self.env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "ROOST_ADDR": self.address,
            "ROOST_TOKEN": self.token,
        }
        super().start_servers()

    def start_node(self, *flags):
        """It gets no ROOST_TOKEN. Its image has no program, to be small, so it lends busybox."""
        self.disk_of(NODE).mkdir(parents=True)
        shutil.copy(shutil.which("busybox"), self.disk_of(NODE))
        self.node_flags += flags
        own, self.env = self.env, {"PATH": self.env["PATH"]}
        self.add_node(NODE, ready=False)
        self.env = own
        self.wait_for_nodes()


@contextmanager
def site_in(folder, program=ROOST):
    """Meanwhile `folder` is seen at ROOT, since the stored records hold absolute paths."""
    assert is_isolated(), "use tests/isolated"
    subprocess.run(["mount", "--bind", folder, ROOT], check=True)
    try:
        with closing(Site(ROOT, heartbeat_timeout=30, program=program)) as site:
            yield site
    finally:
        subprocess.run(["umount", "--lazy", ROOT], check=True)
