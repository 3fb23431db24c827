"""Real tasks, from the launcher through a real keeper, with the test in the agent's place."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from roost.model.messages import Assignment
from roost.node.config import NodeConfig
from roost.node.drivers import available_drivers
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.keeper_messages import run_event
from roost.node.tasks.launch import Launcher
from roost.node.tasks.sandbox import Sandbox
from roost.runner.events import RunFailed, StartRun
from tests.keeper.conftest import running_keeper
from tests.needs import require_root
from tests.node.samples import FOREVER, NODE, lines, shell_job, until


class Tasks:
    def __init__(self, keeper, launcher):
        self.keeper, self.launcher, self.run = keeper, launcher, ""
        self.folders = launcher.folders.of_task("a", "main")
        self._count = 0

    def prepare(self, script=FOREVER, volumes=(), sandbox=None, config=None, **settings):
        self._count += 1
        self.run = f"a.{self._count}"
        config = {"command": "sh", "args": ["-c", script]} | (config or {})
        job = shell_job(**{"driver": "exec", "config": config} | settings)
        assignment = Assignment(
            id="a", job_index=1, group="g", slot=0, order="run", volumes=volumes
        )
        start = StartRun(self.run, assignment, job, job.groups[0].tasks[0])
        return self.launcher.prepare(start, NODE, sandbox)

    def start(self, script=FOREVER, **settings):
        """Returns the keeper's status once the script has begun."""
        ready = self.folders.local / "ready"
        ready.unlink(missing_ok=True)
        self.keeper.send(self.prepare(f": > $NOMAD_TASK_DIR/ready; {script}", **settings))
        status = self.keeper.reaches("running", "ended", "failed", run=self.run)
        assert status.state != "failed", status.error
        until(ready.exists)
        return status

    def end(self):
        return run_event(self.keeper.reaches("ended", "failed", run=self.run))

    def finish(self, script="", **settings):
        prepared = self.prepare(script, **settings)
        if isinstance(prepared, RunFailed):
            return prepared
        self.keeper.send(prepared)
        return self.end()

    def output(self, script="", **settings):
        earlier = len(self.log("stdout"))
        end = self.finish(script, **settings)
        assert getattr(end, "exit_code", None) == 0, (end, self.log("stderr"))
        return self.log("stdout")[earlier:]

    def log(self, stream):
        return lines(self.folders.logs / f"main.{stream}.0")

    def leftovers(self):
        cgroups = Path("/sys/fs/cgroup")
        found = [*cgroups.glob(f"roost/{self.cgroup}"), *cgroups.glob(f"*/roost/{self.cgroup}")]
        return [*found, *self.keeper.folder.glob("runs/*.bundle")]

    @property
    def record(self):
        return self.keeper.folder / "runs" / f"{self.run}.json"

    @property
    def cgroup(self):
        return json.loads(self.record.read_text())["cgroup"]


@pytest.fixture
def tasks(tmp_path):
    require_root()
    data_dir = tmp_path / "data"
    data_dir.mkdir()
    config = NodeConfig("", "", data_dir, enable_raw_exec=True)
    drivers = available_drivers(config, ImageHolds(config))
    if not (status := drivers["exec"].status()).healthy:
        pytest.skip(f"exec is {status.description}")
    inherited = {"PATH": os.environ["PATH"], "OF_THE_AGENT": "1"}
    launcher = Launcher(drivers, AllocationFolders(data_dir), inherited)
    for keeper in running_keeper(data_dir):
        yield Tasks(keeper, launcher)


@pytest.fixture
def sandbox(tmp_path):
    require_root()
    resolv_conf, hosts = tmp_path / "resolv.conf", tmp_path / "hosts"
    resolv_conf.write_text("nameserver 127.0.0.11\n")
    hosts.write_text("10.9.0.2 box\n")
    argv = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield Sandbox(Path(f"/proc/{holder.pid}/ns/net"), resolv_conf, hosts, "box", "10.9.0.2")
