import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from roost.keeper import wire
from tests.node.samples import alive, until

LAUNCH = "import sys; from roost.keeper.main import main; main(sys.argv[1])"


class Keeper:
    """A real keeper, with the test in the agent's place."""

    def __init__(self, home):
        self.home, self.folder = home, home / "keeper"
        self.launch()
        self.connect()

    def launch(self, check=True):
        # With SIGINT and SIGHUP ignored, as under nohup in a script.
        argv = ["sh", "-c", 'trap "" INT HUP; exec "$@"', "sh", sys.executable, "-c", LAUNCH]
        return subprocess.run([*argv, self.folder], check=check, stderr=subprocess.PIPE, text=True)

    def connect(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(20)
        handle = os.open(self.folder, os.O_PATH)
        self.socket.connect(f"/proc/self/fd/{handle}/{wire.SOCKET_NAME}")
        os.close(handle)
        self._lines = self.socket.makefile("rb")
        self.pid, self.statuses = self._receive().pid, {}
        while isinstance(message := self._receive(), wire.Status):
            self.statuses[message.run] = message

    def hang_up(self):
        self._lines.close()
        self.socket.close()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        until(lambda: not alive(self.pid))
        self.hang_up()

    def replace(self):
        self.launch()
        self.connect()

    def send(self, message):
        self.socket.sendall(wire.encode(message))

    def start(self, script, run="r", **changes):
        argv, env = ["sh", "-c", script], {"PATH": os.environ["PATH"]}
        start = wire.Start(
            run, "/bin/sh", argv, env, str(self.home), str(self.home / run), 3, 2**20
        )
        self.send(start._replace(**changes))
        return self.reaches("running", "ended", "failed", run=run)

    def reaches(self, *states, run="r"):
        while run not in self.statuses or self.statuses[run].state not in states:
            status = self._receive()
            self.statuses[status.run] = status
        return self.statuses[run]

    def _receive(self):
        return wire.decode(self._lines.readline())


def running_keeper(home):
    keeper = Keeper(home)
    yield keeper
    crashes = (keeper.folder / "crash.log").read_text() if keeper.folder.exists() else ""
    shutil.rmtree(keeper.folder, ignore_errors=True)
    keeper.hang_up()
    until(lambda: not alive(keeper.pid))
    assert crashes == ""


@pytest.fixture
def keeper(tmp_path):
    yield from running_keeper(tmp_path)


@pytest.fixture
def second_keeper(tmp_path_factory):
    yield from running_keeper(tmp_path_factory.mktemp("second"))
