"""Real etcd members on loopback, which a test can kill, freeze and restart.

`ETCD` in the environment names another build of the program.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, suppress
from itertools import count

import pytest

from roost.journal.etcd.config import EtcdConfig

PROGRAM = os.environ.get("ETCD", "etcd")


def _free_addresses(wanted):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(wanted)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in held]


class EtcdMember:
    def __init__(self, folder, endpoint, arguments, trust):
        self.endpoint = endpoint
        self.url = f"{'https' if trust else 'http'}://{endpoint}"
        self.log = folder.with_suffix(".log")
        self.process = None
        self._command = [PROGRAM, f"--name={folder.name}", f"--data-dir={folder}", *arguments]
        self._command += [f"--{each}-client-urls={self.url}" for each in ("listen", "advertise")]
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )

    def start(self):
        """Does not wait: see `Etcd.wait`."""
        if self.process is None:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=_env())

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self):
        self.kill()
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def ask(self, path, timeout=5, **request):
        """One request to the JSON gateway."""
        body = json.dumps(request).encode()
        with self._opener.open(f"{self.url}/v3/{path}", body, timeout) as reply:
            return json.load(reply)


def _env():
    return {name: value for name, value in os.environ.items() if not name.startswith("ETCD")}


class Etcd:
    """Started and ready when made. With `trust`, an SSL context, `flags` must set up TLS."""

    def __init__(self, folder, size=1, flags=(), trust=None):
        if shutil.which(PROGRAM) is None:
            pytest.skip("needs `etcd` on PATH")
        folder.mkdir(parents=True, exist_ok=True)
        addresses = _free_addresses(2 * size)
        peers = {f"etcd{at}": f"http://{each}" for at, each in enumerate(addresses[size:])}
        shared = ["--initial-cluster=" + ",".join(f"{name}={url}" for name, url in peers.items())]
        if size == 1:  # It has only itself to elect.
            shared += ["--heartbeat-interval=20", "--election-timeout=100"]
        self.endpoints = tuple(addresses[:size])
        self.members = []
        self._prefixes = count(1)
        for endpoint, (name, url) in zip(self.endpoints, peers.items(), strict=True):
            own = [f"--listen-peer-urls={url}", f"--initial-advertise-peer-urls={url}"]
            self.members.append(EtcdMember(folder / name, endpoint, [*own, *shared, *flags], trust))
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def store(self, prefix="/roost"):
        """For `roost server --store`."""
        return f"etcd://{','.join(self.endpoints)}{prefix}"

    def config(self, **settings):
        """Each call gives a prefix that is not in use."""
        fresh = {"endpoints": self.endpoints, "prefix": f"/test{next(self._prefixes)}"}
        return EtcdConfig(**fresh | settings)

    def start(self):
        """Start those that are not running, and wait for all."""
        for member in self.members:
            member.start()
        self.wait()

    def wait(self, timeout=30):
        """Until every running member knows a leader. Thaw the frozen first."""
        deadline = time.monotonic() + timeout
        for member in self.members:
            while member.process and not _status(member).get("leader"):
                if member.process.poll() is not None or time.monotonic() > deadline:
                    raise AssertionError(f"etcd is not ready:\n{member.log.read_text()[-2000:]}")
                time.sleep(0.03)

    def leader(self, timeout=30):
        """The member that leads etcd itself."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            for member in self.members:
                status = _status(member)
                if status and status.get("leader") == status["header"]["member_id"]:
                    return member
            time.sleep(0.05)
        raise AssertionError("etcd has no leader")

    def close(self):
        for member in self.members:
            member.kill()


def _status(member):
    with suppress(OSError):
        return member.ask("maintenance/status", timeout=1)
    return {}
