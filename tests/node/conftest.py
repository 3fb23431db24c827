import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.node.samples import until
from tests.node.scripted_server import TOKEN, scripted_server


class Agent:
    def __init__(self, server, home):
        self.server, self.process = server, None
        self.data_dir = home / ("too-long-for-a-socket-address-" * 4)
        self._log = home / "agent.log"

    def launch(self, **settings):
        defaults = {"server": self.server.url, "token": TOKEN, "enable_raw_exec": True}
        config = json.dumps(defaults | {"data_dir": str(self.data_dir)} | settings)
        argv = [sys.executable, "-P", Path(__file__).with_name("agent_process.py"), config]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                argv, env=os.environ | {"ROOST_TOKEN": TOKEN}, stderr=log
            )

    def start(self, **settings):
        joined = len(self.server.hellos)
        self.launch(**settings)
        return until(lambda: self.server.hellos[joined:])[0]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    @property
    def keeper(self):
        folder = str(self.data_dir / "keeper")
        found = psutil.process_iter(["cmdline"])
        return next((each for each in found if folder in (each.info["cmdline"] or ())), None)


@pytest.fixture
def server():
    with scripted_server() as server:
        yield server


@pytest.fixture
def agent(server, tmp_path):
    agent = Agent(server, tmp_path)
    yield agent
    agent.kill()
    shutil.rmtree(agent.data_dir, ignore_errors=True)  # Its keeper then ends the tasks, and exits.
    assert "Traceback" not in agent.log
