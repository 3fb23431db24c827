"""Starting, stopping, and a disk that fills."""

import os
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.api.calls import ask, document, log_of, send
from tests.conformance.cluster import Cluster, free_port, wait


def refusal(cluster, folder, bind=None):
    bind = bind or f"127.0.0.1:{free_port()}"
    said = cluster.roost(
        "server", "--bind", bind, "--data-dir", str(folder), exits=(1,), timeout=20
    )
    (sentence,) = said.splitlines()
    return sentence


def test_a_server_that_cannot_start_says_why_in_one_sentence(cluster, tmp_path):
    new, broken, file = tmp_path / "new", tmp_path / "broken", tmp_path / "file"
    broken.mkdir()
    (broken / "journal.db").write_text("junk" * 1000)
    file.touch()
    assert "already in use" in refusal(cluster, new, f"127.0.0.1:{cluster.port}")
    assert "is locked" in refusal(cluster, cluster.server.home / "data")
    assert "is not a folder" in refusal(cluster, file / "data")
    assert "is damaged" in refusal(cluster, broken)


def test_sigterm_ends_it_cleanly_despite_links_and_blocking_queries(cluster):
    cluster.add_node("n1")
    cluster.put("/v1/jobs", document("web"))
    (allocation,) = wait(lambda: cluster.running("web"), "web to run")
    logs = f"/v1/client/fs/logs/{allocation['ID']}?task=main&type=stdout&follow=true"
    with (
        closing(send(cluster, "GET", "/v1/nodes?index=999999")),
        closing(send(cluster, "GET", logs)) as following,
    ):
        assert following.getresponse().status == 200
        cluster.server.process.terminate()
        assert cluster.server.process.wait(15) == 0
    assert "Traceback" not in log_of(cluster)
    cluster.server.start()
    cluster.wait_for_leader()
    assert [each["ID"] for each in cluster.running("web")] == [allocation["ID"]]


class OnSmallDisk(Cluster):
    """Its server's data folder is a tmpfs, in the mount namespace of the process `holder`."""

    def __init__(self, root, holder):
        self.enter = ["nsenter", f"--target={holder}", "--mount"]
        self.enter += ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.filler = Path(f"/proc/{holder}/root{root}/disk/filler")
        super().__init__(root)

    def command(self, name, argv):
        return [*self.enter, *argv[:-1], str(self.root / "disk")] if name == "server" else argv


@pytest.fixture
def small(tmp_path):
    (tmp_path / "disk").mkdir()
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    script = 'mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && read _'
    argv = [*unshare, "sh", "-c", script, tmp_path / "disk"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs root, or user namespaces, to mount a small disk")
        with closing(OnSmallDisk(tmp_path, holder.pid)) as cluster:
            yield cluster


def test_a_full_disk_refuses_writes_serves_reads_loses_nothing_and_recovers(small):
    def names():
        return [each["ID"] for each in small.get("/v1/jobs")]

    small.add_node("n1")
    small.put("/v1/jobs", document("before"))
    (allocation,) = wait(lambda: small.running("before"), "the job to run")
    with suppress(OSError):
        small.filler.write_bytes(bytes(4 * 2**20))
    large = document("during", count=0) | {"Submission": {"Source": "#" * 900_000}}
    answer = ask(small, "PUT", "/v1/jobs", large)
    assert (answer.status, answer.text) == (
        503,
        f"the disk that holds the journal {small.root}/disk/journal.db is full",
    )
    assert names() == ["before"]

    def is_unwell_after_a_write():
        ask(small, "PUT", "/v1/jobs", large)
        return "takes no writes" in ask(small, "GET", "/v1/agent/health", headers={}).text

    wait(is_unwell_after_a_write, "the health route to tell of the journal")

    small.filler.unlink()
    wait(lambda: small.put("/v1/jobs", document("later")), "writes to be taken again")
    wait(lambda: small.running("later"), "the node to be back")
    small.server.kill()
    small.server.start()
    small.wait_for_leader()
    assert names() == ["before", "later"]
    assert [each["ID"] for each in small.running("before")] == [allocation["ID"]]
    assert "Traceback" not in log_of(small)


def test_an_unwritable_folder_gets_one_sentence(small):
    folder = small.root / "disk"
    small.server.kill()
    subprocess.run([*small.enter, "mount", "-o", "remount,bind,ro", folder], check=True, timeout=20)
    said = len(log_of(small))
    small.server.start()
    assert small.server.process.wait(20) == 1
    (sentence,) = log_of(small)[said:].splitlines()
    assert f"cannot write to the data folder {folder}: Read-only" in sentence
