"""A task that keeps writing to a volume, and ways to look at volumes' files."""

import os
import stat
from pathlib import Path

from tests.conformance import jobs
from tests.conformance.cluster import wait

# Each number goes to the volume and then to a file outside it, as a database acknowledges a row.
COUNT = """
trap 'exit 0' INT TERM; cd "$ROOST_VOLUME_data"; n=$(tail -n 1 numbers 2>/dev/null || echo 0)
while true; do n=$((n + 1)); echo $n >> numbers; echo $n >> "$ACKED"; sleep 0.02; done
"""


def start_counter(cluster, *blocks, name="db", script=COUNT):
    """On node `a`. Returns its volume's folder."""
    data = jobs.block('volume "data"', type="host", source=name, provision="once")
    script = script.replace("$ACKED", str(cluster.root / f"{name}.acked"))
    fast = jobs.block("migrate", min_healthy_time="100ms"), jobs.update(min_healthy_time="100ms")
    cluster.submit(jobs.job(name, data, jobs.prefer("a"), *fast, *blocks, script=script))
    jobs.deployment(cluster, name, 0)
    return folder_of(cluster, name)


def volume_named(cluster, name):
    [found] = [each for each in cluster.get("/v1/volumes?type=host") if each["Name"] == name]
    return found


def folder_of(cluster, name):
    return Path(volume_named(cluster, name)["HostPath"])


def counts_on(cluster, node, name="db"):
    """It runs there, and every number that it ever acknowledged is in its volume, once."""
    wait(lambda: cluster.running(name, NodeName=node), f"{name} to run on {node}")
    acked, numbers = cluster.root / f"{name}.acked", folder_of(cluster, name) / "numbers"
    seen = len(acked.read_text().split())
    wait(lambda: len(acked.read_text().split()) > seen + 2, "more numbers")
    acknowledged, stored = acked.read_text().split(), numbers.read_text().split()
    assert stored == [str(each + 1) for each in range(len(stored))]
    assert set(acknowledged) <= set(stored)
    assert len(acknowledged) == len(set(acknowledged))
    assert numbers.is_relative_to(cluster.root / node)


def fill_oddly(folder):
    """With one of everything that a copy could lose."""
    (folder / "deep/er").mkdir(parents=True)
    for name in ("plain", "-dash", "a b\nc", os.fsdecode(b"\xff"), "deep/er/caf\xe9"):
        (folder / name).write_bytes(os.fsencode(name))
    (folder / "twin").hardlink_to(folder / "plain")
    (folder / "outward").symlink_to("/etc/passwd")
    (folder / "dangling").symlink_to("../../nowhere")
    os.mkfifo(folder / "pipe")
    with (folder / "holes").open("wb") as file:
        file.seek(50 * 2**20)
        file.write(b"end")
    os.setxattr(folder / "plain", "user.colour", b"blue")
    if os.geteuid() == 0:
        os.chown(folder / "plain", 999, 70)
        os.chown(folder / "deep", 4000, 4000)
    (folder / "plain").chmod(0o4751)
    (folder / "-dash").chmod(0o400)
    (folder / "deep").chmod(0o2750)
    os.utime(folder / "plain", ns=(1, 981_173_106_123_456_789))


def picture(folder, but=("numbers",)):
    """All that is to arrive, by path."""
    found = {}
    for path in (each for each in folder.rglob("*") if each.name not in but):
        about = path.lstat()
        facts = [about.st_mode, about.st_uid, about.st_gid, about.st_mtime_ns]
        if stat.S_ISLNK(about.st_mode):
            facts.append(path.readlink())
        elif stat.S_ISREG(about.st_mode):
            attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
            is_sparse = about.st_blocks * 512 < about.st_size // 2
            facts += [hash(path.read_bytes()), about.st_nlink, attributes, is_sparse]
        found[path.relative_to(folder)] = facts
    return found
