"""Losing a server loses nothing that was acknowledged."""

import itertools
import threading
from contextlib import suppress

from tests.conformance import jobs
from tests.conformance.cluster import ApiError, wait


def register(cluster, name, count=0, timeout=15):
    text = jobs.job(name, count=count)
    job = cluster.request("PUT", "/v1/jobs/parse", {"JobHCL": text, "Canonicalize": True}, timeout)
    return cluster.request("PUT", "/v1/jobs", {"Job": job}, timeout)


def names(cluster):
    return {job["ID"] for job in cluster.get("/v1/jobs")}


class Writer(threading.Thread):
    """Registers one job after another, and notes those that were acknowledged."""

    def __init__(self, cluster):
        super().__init__(daemon=True)
        self.cluster, self.acknowledged, self.done = cluster, [], threading.Event()

    def run(self):
        for number in itertools.count():
            if self.done.wait(0.01):
                return
            with suppress(OSError, ApiError):
                register(self.cluster, f"job-{number}")
                self.acknowledged.append(f"job-{number}")

    def makes_progress(self):
        so_far = len(self.acknowledged)
        wait(lambda: len(self.acknowledged) > so_far + 10, "writes to be acknowledged", timeout=30)

    def __enter__(self):
        self.start()
        self.makes_progress()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()


def test_a_single_server_killed_mid_write_keeps_what_it_acknowledged(cluster):
    with Writer(cluster) as writer:
        for _ in range(3):
            cluster.server.kill()
            cluster.server.start()
            writer.makes_progress()
    assert set(writer.acknowledged) <= names(cluster)
