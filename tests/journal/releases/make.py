"""Keeps what the last release stores on a node and in etcd, in a folder named for its version.

    PATH="$PWD/.venv/bin:$PATH" tests/isolated unshare --uts python -m tests.journal.releases.make

Run it as root, once for each release, after `make last-release`.
"""

import gzip
import json
import os
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.everyday import prints
from tests.conformance.jobs import block
from tests.conformance.releases import LAST_RELEASE
from tests.etcd import Etcd
from tests.images import PATH, BuiltImage, files_layer
from tests.journal.releases import etcd_journal
from tests.journal.releases.site import NODE, ROOT, site_in

HERE = Path(__file__).parent
INSTALLATION = Path(LAST_RELEASE[0]).resolve().parents[1]

# Each start adds a word to every kind of storage, and prints all that it finds.
CONTAINER = """
for place in /volume /image-volume /alloc/data /local; do echo start >> $place/starts; done
busybox cat /of-the-image /secrets/key /volume/starts /image-volume/starts /alloc/data/starts \
  /local/starts | busybox xargs echo $PASSWORD
exec busybox sleep 600
"""
PROCESS = "echo start >> local/starts; echo $(cat local/starts); exec sleep 600"


def database(site):
    layers = [files_layer({"of-the-image": "image\n"})]
    config = {"Env": [PATH], "Volumes": {"/image-volume": {}}}
    image = site.registry.push("db:1", BuiltImage(layers, config))
    key = '{{ with nomadVar "nomad/jobs/db" }}{{ .key }}{{ end }}\n'
    task = block(
        'task "main"',
        block(
            "config",
            image=image,
            entrypoint=["busybox", "sh", "-c", CONTAINER],
            volumes=[f"{site.own_disk}/busybox:/bin/busybox:ro"],
        ),
        block("env", PASSWORD="password"),
        block("template", data=key, destination="secrets/key"),
        block("volume_mount", volume="data", destination="/volume"),
        driver="docker",
    )
    group = block(
        'group "g"',
        block("network", mode="overlay/back", aliases=["db"]),
        block('volume "data"', type="host", source="db", provision="per-slot"),
        block("ephemeral_disk", sticky=True),
        jobs.update(),
        task,
    )
    return block('job "db"', group)


def keep_data_folders(scratch, archive):
    """As a power cut leaves them. The server's is there to match the node's."""
    with site_in(scratch, LAST_RELEASE) as site:
        site.start_node("--join", site.put("/v1/join-token", {})["Token"])
        site.put(f"/v1/client/metadata?node_id={site.nodes[NODE].id}", {"Meta": {"rack": "7"}})
        site.put("/v1/network/back", {})
        site.put("/v1/var/nomad/jobs/db", {"Items": {"key": "key"}})
        site.submit(database(site))
        site.submit(jobs.job("process", jobs.update(), script=PROCESS))
        site.submit(jobs.job("finished", type="batch", script="echo done"))
        for name in ("db", "process"):
            jobs.deployment(site, name, 0)
            prints(site, site.running(name)[0], "start")
        wait(lambda: site.allocations("finished", ClientStatus="complete"), "the batch job")
        site.server.stop()
        site.power_off(NODE)
        with tarfile.open(archive, "w:xz") as tar:
            for name in ("server", NODE):
                tar.add(ROOT / name / "data", f"{name}/data")


def keep_etcd_journal(scratch, file):
    with Etcd(scratch) as etcd:
        argv = [INSTALLATION / "bin/python", "-P", etcd_journal.__file__, *etcd.endpoints]
        subprocess.run(argv, check=True)
        everything = etcd.members[0].ask("kv/range", key="AA==", range_end="AA==")["kvs"]
    rows = [{"key": row["key"], "value": row["value"]} for row in everything]
    file.write_bytes(gzip.compress(json.dumps(rows).encode(), mtime=0))


def check_lacks(archive, *words):
    with tarfile.open(archive) as tar:
        for member in tar:
            text = member.tobuf() + (tar.extractfile(member).read() if member.isfile() else b"")
            found = [word for word in words if os.fsencode(word) in text]
            assert not found, f"{member.name} holds {found}"


def main():
    own = Path("/proc/self/ns/uts").readlink() != Path("/proc/1/ns/uts").readlink()
    assert own, "use unshare --uts, so that this machine keeps its name"
    socket.sethostname("example")
    os.environ["no_proxy"] = "*"
    version = subprocess.check_output([*LAST_RELEASE, "--version"], text=True).split()[-1]
    (folder := HERE / version).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        keep_data_folders(Path(scratch), folder / "data-folders.tar.xz")
        keep_etcd_journal(Path(scratch, "etcd"), folder / "etcd.json.gz")
    check_lacks(folder / "data-folders.tar.xz", scratch, Path.cwd(), INSTALLATION)


if __name__ == "__main__":
    main()
