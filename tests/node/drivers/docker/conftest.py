"""Real containers, from images in a registry on loopback."""

import asyncio
import json

import pytest

from roost.model.allowances import Allowances
from roost.model.messages import Assignment
from roost.node.config import NodeConfig
from roost.node.drivers import available_drivers
from roost.node.drivers.docker import image_request
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.launch import Launcher
from roost.runner.events import StartRun
from tests.images import PATH, Entry, Registry, busybox_image, folder, program, symlink
from tests.keeper.conftest import running_keeper
from tests.needs import require_root
from tests.node.drivers.conftest import Tasks
from tests.node.samples import FOREVER, NODE, shell_job

IMAGES = {
    "plain": lambda: busybox_image(),
    "app": lambda: busybox_image(
        {
            "entry": program('#!/bin/sh\necho "entry $*"\n'),
            "srv": folder(),
            "data": folder(0o750, owner=1000),
            "data/seed": Entry("from the image\n", 0o640, owner=1000),
            "data/link": symlink("/etc/passwd"),
        },
        Entrypoint=["/entry"],
        Cmd=["usual"],
        Env=[PATH, "FLAVOUR=image", "KEPT=image"],
        User="app",
        WorkingDir="/srv",
        Volumes={"/data": {}},
    ),
}


class Library:
    """One store for all tests, so that each image is unpacked once."""

    def __init__(self, registry, data_dir, runner):
        self._registry, self._run = registry, runner.run
        self.holds = ImageHolds(NodeConfig("", "", data_dir))
        self._names = {}

    def hold(self, image, allocation_id):
        if image not in self._names:
            self._names[image] = self._registry.push(f"{image}:1", IMAGES[image]())
        request = image_request({"image": self._names[image]}, None)
        self._run(self.holds.fetch(allocation_id, "main", request, lambda _: None))
        return self._names[image]


class Containers(Tasks):
    def __init__(self, keeper, library, data_dir):
        self._library, self.data_dir, self.id = library, data_dir, "a"
        self.allow()
        super().__init__(keeper, self.launcher)

    def allow(self, **allowed):
        config = NodeConfig("", "", self.data_dir, allowances=Allowances(**allowed))
        drivers = available_drivers(config, self._library.holds)
        self.launcher = Launcher(drivers, AllocationFolders(self.data_dir), {"OF_THE_AGENT": "1"})

    def succeed(self, id):
        """Later runs belong to another allocation."""
        self.id, self.folders = id, self.launcher.folders.of_task(id, "main")

    def prepare(
        self, script=FOREVER, image="plain", volumes=(), sandbox=None, inherits=(), **settings
    ):
        """Without a script, the image's own program runs."""
        self._count += 1
        self.run = f"{self.id}.{self._count}"
        config = {"image": self._library.hold(image, self.id)}
        config |= {"entrypoint": ["sh", "-ec", script]} if script else {}
        config |= settings.pop("config", {})
        job = shell_job(driver="docker", config=config, **settings)
        assignment = Assignment(
            id=self.id, job_index=1, group="g", slot=0, order="run", volumes=volumes
        )
        start = StartRun(self.run, assignment, job, job.groups[0].tasks[0], inherits=inherits)
        return self.launcher.prepare(start, NODE, sandbox)

    @property
    def spec(self):
        return json.loads(self.record.with_suffix(".start").read_text())["container"]


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    home = tmp_path_factory.mktemp("library")
    with Registry(home / "registry") as registry, asyncio.Runner() as runner:
        library = Library(registry, home, runner)
        yield library
        library.holds.close()


@pytest.fixture
def containers(tmp_path, request):
    require_root()
    data_dir = tmp_path / "data,with:odd signs"
    data_dir.mkdir()
    config = NodeConfig("", "", data_dir)
    if not (status := available_drivers(config, ImageHolds(config))["docker"].status()).healthy:
        pytest.skip(f"docker is {status.description}")
    library = request.getfixturevalue("library")
    for keeper in running_keeper(data_dir):
        yield Containers(keeper, library, data_dir)
