"""A small cluster with something to show on every page, and a browser to look at it with.

As a program it saves a picture of each page in both themes, and on a phone:

    tests/isolated .venv/bin/python -m tests.ui.scene FOLDER
"""

import asyncio
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import aiohttp
import msgspec
from playwright.sync_api import sync_playwright

from roost.model.encryption import stand_in_key
from roost.model.messages import LINK_PATH, PROTOCOL_VERSION, Hello
from roost.model.node import DriverStatus, Fingerprint
from roost.model.resources import Resources
from tests.conformance import jobs
from tests.conformance.cluster import ROOST, Agent, Cluster, wait
from tests.conformance.jobs import block, job

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TALKS = 'while :; do echo "$(date +%T) GET /health 200"; sleep 0.3; done'
SIMULATED = jobs.constraint("${node.unique.name}", "regexp", "^sim-")
AT_ONCE = jobs.update(min_healthy_time="10ms", max_parallel=100)
# The rack r1 has only simulated nodes, which pull no image.
STACK = """
services:
  front:
    image: front
    network_mode: host
    deploy: {replicas: 3, placement: {constraints: [node.labels.rack == r1]}}
"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--no-proxy-server"]
        with closing(playwright.chromium.launch(executable_path=CHROMIUM, args=flags)) as browser:
            yield browser


class Scene(Cluster):
    """The real node n1, and simulated ones. No node is ever given up for its silence."""

    def __init__(self, root):
        super().__init__(root, "roost", heartbeat_timeout=3600)
        self.fleets = []

    def add_fleet(self, count, *flags):
        home = self.root / f"fleet{len(self.fleets)}"
        home.mkdir()
        size = ["--cpu", "8000", "--memory", "16384", "--racks", "3"]
        argv = [*ROOST, "fleet", "--count", str(count), *size, *flags]
        self.fleets.append(Agent("fleet", home, argv, self.env))
        wait(
            lambda: sum(n["Name"][:4] == "sim-" for n in self.get("/v1/nodes")) == count, "a fleet"
        )

    def add_overlay_node(self, name):
        """One that only registers, which takes no root: what is placed on it holds addresses."""
        node = Fingerprint(
            id=name,
            name=name,
            datacenter="dc1",
            address="192.0.2.1",
            capacity=Resources(4000, 4096, 100_000),
            drivers={"raw_exec": DriverStatus(True, True, "")},
            attributes={"kernel.name": "linux"},
            meta={},
            bridge=True,
            overlay=True,
            wireguard_key=stand_in_key(name),
        )

        async def register():
            async with (
                aiohttp.ClientSession(headers={"X-Nomad-Token": self.token}) as http,
                http.ws_connect(self.address + LINK_PATH) as link,
            ):
                await link.send_bytes(
                    msgspec.msgpack.encode(Hello(PROTOCOL_VERSION, node, "", True))
                )
                await link.receive()

        with ThreadPoolExecutor(1) as pool:  # Playwright keeps a loop running in this thread.
            pool.submit(asyncio.run, register()).result()

    def node_id(self, name):
        return next(each["ID"] for each in self.get("/v1/nodes") if each["Name"] == name)

    def client_token(self, name, rules):
        self.put(f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
        token = {"Name": name, "Type": "client", "Policies": [name]}
        return self.put("/v1/acl/token", token)["SecretID"]

    def fill(self):
        self.add_node("n1", cpu=8000, memory=8192, meta={"rack": "r0"}, ready=False)
        self.add_fleet(9)
        self.wait_for_nodes()
        self.add_overlay_node("edge")
        self.put("/v1/network/back", {"Subnet": "10.9.0.0/29"})
        self.put(
            "/v1/volume/host/create", {"Volume": {"Name": "data", "NodeID": self.node_id("sim-8")}}
        )
        apart = block("spread", attribute="${node.unique.name}")
        overlay = block("network", mode="overlay/back")
        trial = jobs.update(min_healthy_time="10ms", canary=2, max_parallel=2)
        for hcl in (
            job("api", jobs.on("n1"), AT_ONCE, count=2, script=TALKS, cpu=900, memory=900),
            job("db", jobs.volume("data", sticky=True), AT_ONCE, cpu=3000, memory=8192),
            job("metrics", SIMULATED, AT_ONCE, type="system", cpu=400, memory=768),
            job("web", SIMULATED, apart, trial, count=8, cpu=1500, memory=2048),
            job("workers", SIMULATED, AT_ONCE, count=14, cpu=1000, memory=3000),
            job(
                "mesh",
                jobs.on("edge"),
                overlay,
                block("update", max_parallel=0),
                count=3,
                cpu=600,
                memory=512,
            ),
            job("training", cpu=4000, memory=65536),
        ):
            self.submit(hcl)
        (self.root / "compose.yaml").write_text(STACK)
        self.roost("stack", "deploy", "--detach", "--name", "shop", str(self.root / "compose.yaml"))
        jobs.deployment(self, "web", 0)
        self.submit(job("web", SIMULATED, apart, trial, count=8, cpu=1500, memory=2048, release=2))
        jobs.canaries(self, "web", 1, 2)
        jobs.runs(self, "api", 2)

    def pages(self):
        """Each page's address, and a text that it shows once it has loaded."""
        return {
            "overview": ("", "awaits promotion"),
            "jobs": ("jobs", "workers"),
            "job": ("jobs/web@default", "2 of 8 healthy on version 1"),
            "editor": ("run", "Hello from"),
            "stacks": ("stacks", "shop"),
            "stack": ("stacks/shop@default", "shop_front"),
            "allocations": ("allocations", "api.g[1]"),
            "allocation": (f"allocations/{self.running('api')[0]['ID']}", "GET /health 200"),
            "nodes": ("nodes", "sim-8"),
            "node": (f"nodes/{self.node_id('n1')}", "api.g[0]"),
            "networks": ("networks", "10.9.0.0/29"),
            "network": ("networks/back", "mesh.g[2]"),
            "volumes": ("volumes", "db.g[0]"),
            "what-if": ("what-if", "Ask"),
        }

    def close(self):
        super().close()
        for fleet in self.fleets:
            fleet.kill()


def photograph(folder):
    with (
        tempfile.TemporaryDirectory() as root,
        closing(Scene(Path(root))) as scene,
        chromium() as browser,
    ):
        scene.fill()
        page = browser.new_page()
        page.set_default_timeout(10_000)
        page.goto(f"{scene.address}/ui/#token={scene.token}")
        for name, (address, text) in scene.pages().items():
            page.goto(f"{scene.address}/ui/{address}")
            page.get_by_text(text).first.wait_for()
            page.wait_for_timeout(500)
            for look, theme, width in (
                ("light", "light", 1280),
                ("dark", "dark", 1280),
                ("phone", "light", 390),
            ):
                page.emulate_media(color_scheme=theme)
                page.set_viewport_size({"width": width, "height": 800})
                page.screenshot(path=folder / f"{name}-{look}.png", full_page=True)


if __name__ == "__main__":
    photograph(Path(sys.argv[1]))
