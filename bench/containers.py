"""How soon a container runs when its image is on the node. As root, from the top of the repository:

tests/isolated .venv/bin/python -m bench.containers
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.conformance import jobs
from tests.conformance.cluster import Cluster
from tests.images import Registry, busybox_image

STARTS = 21
TARGET_MS = 300


def start_ms(cluster, name, image, gate, network_mode):
    """From the request that registers the job until its program has opened a pipe of ours."""
    config = jobs.block(
        "config",
        image=image,
        args=["sh", "-c", "echo > /gate"],
        volumes=[f"{gate}:/gate"],
        network_mode=network_mode,
    )
    task = jobs.block('task "main"', config, driver="docker")
    hcl = jobs.block(f'job "{name}"', jobs.block('group "g"', task), type="batch")
    job = cluster.put("/v1/jobs/parse", {"JobHCL": hcl, "Canonicalize": True})
    start = time.perf_counter()
    cluster.put("/v1/jobs", {"Job": job})
    with gate.open() as pipe:
        elapsed_ms = 1000 * (time.perf_counter() - start)
        pipe.read()
    jobs.becomes(cluster, cluster.allocations(name)[0], "complete")
    time.sleep(0.3)  # Its network is taken down meanwhile.
    return elapsed_ms


class WithGate(Cluster):
    def command(self, name, argv):
        return argv if name == "server" else [*argv, "--allow-host-path", f"{self.root}/gate"]


def main():
    with tempfile.TemporaryDirectory(prefix="bench-") as root:
        os.mkfifo(gate := Path(root, "gate"))
        cluster = WithGate(Path(root))
        try:
            cluster.add_node("n1")
            with Registry(Path(root, "registry")) as registry:
                image = registry.push("box:1", busybox_image())
                print(f"with the pull: {start_ms(cluster, 'first', image, gate, 'bridge'):.0f} ms")
            for mode in "bridge", "host":
                times = [start_ms(cluster, f"{mode}-{n}", image, gate, mode) for n in range(STARTS)]
                figures = f"{statistics.median(times):.0f} ms (worst {max(times):.0f} ms)"
                print(f"cached, {mode} network: {figures}; the target is {TARGET_MS} ms")
            jobs.reset(cluster)  # A namespace that is still mounted would keep its folder.
        finally:
            cluster.close()


if __name__ == "__main__":
    main()
