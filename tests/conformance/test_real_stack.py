"""nginx, a web app, PostgreSQL, Redis and a migration, on three hosts, lose no order.

The tests share one stack, and each leaves it serving.
"""

import itertools
import json
import shutil
import threading
import urllib.request
from contextlib import closing, contextmanager

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import holds, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS, ContainerLab
from tests.conformance.everyday import fetch
from tests.conformance.shop import images

pytestmark = [NEEDS_CONTAINERS, pytest.mark.needs_root(*images.PROGRAMS)]

REPLICAS = {"shop_proxy": 2, "shop_web": 2, "shop_db": 1, "shop_cache": 1}
PATIENCE_S = 120


class Shop:
    """The stack, and the orders that it has confirmed."""

    def __init__(self, lab):
        self.lab, self.confirmed = lab, set()
        self.text = (images.SOURCES / "compose.yaml").read_text()
        self._numbers = itertools.count(1)
        self.hosts = itertools.cycle(lab.hosts.addresses.values())
        self.settings = {"PASSWORD": "c0rrect-h0rse", "DISK": str(lab.own_disk)}
        for name in ("nginx.conf", "init.sql"):
            shutil.copy(images.SOURCES / name, lab.project("shop"))
        lab.registry.push("postgres:18", images.postgres())
        lab.registry.push("redis:8", images.redis())
        lab.registry.push("nginx:1", images.nginx())

    def deploy(self, exits=(0,), **settings):
        if release := settings.get("RELEASE"):
            self.lab.registry.push(f"shop:{release}", images.shop(release))
        self.lab.env |= self.settings | settings
        said = self.lab.deploy("shop", self.text, exits=exits, timeout=2 * PATIENCE_S)
        if exits == (0,):
            self.settings |= settings
        return said

    def reconfigure_stores(self):
        """PostgreSQL and Redis both get a new container."""
        self.deploy(CONNECTIONS=str(int(self.settings["CONNECTIONS"]) + 1))

    def order(self):
        """Through each host in turn. Returns the release that answered."""
        number = next(self._numbers)
        url = f"http://{next(self.hosts)}:8080/orders/{number}"
        with urllib.request.urlopen(url, data=b"", timeout=10) as reply:
            release = reply.read().decode()
        self.confirmed.add(number)
        return release

    @contextmanager
    def taking_orders(self):
        """Yields a list that gets the error of each order that fails."""
        errors, done = [], threading.Event()

        def keep_ordering():
            while not done.wait(0.2):
                try:
                    self.order()
                except OSError as error:
                    errors.append(repr(error))

        (customer := threading.Thread(target=keep_ordering)).start()
        try:
            yield errors
        finally:
            done.set()
            customer.join()

    def contents(self):
        return json.loads(fetch(f"http://{next(self.hosts)}:8080"))

    def node_of(self, job):
        return jobs.runs(self.lab, job, 1)[0]["NodeName"]

    def serves_every_row(self):
        for job, count in REPLICAS.items():
            jobs.runs(self.lab, job, count, timeout=PATIENCE_S)

        def orders_get_through():
            return {self.order() for _ in range(12)} == {self.settings["RELEASE"]}

        wait(orders_get_through, "every host to take orders", PATIENCE_S, every=0.5)
        found = self.contents()
        assert found["products"] == ["egg", "feather"]
        assert self.confirmed - set(found["orders"]) == set()
        assert self.confirmed - set(found["cached"]) == set()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with closing(ContainerLab(tmp_path_factory.mktemp("shop"), heartbeat_timeout=20)) as lab:
        lab.add_nodes("a", "b", "c")
        shop = Shop(lab)
        shop.deploy(RELEASE="1", CONNECTIONS="100")
        shop.serves_every_row()
        assert shop.contents()["migrations"] == ["1"]
        yield shop


def test_an_update_of_the_app_migrates_once_and_drops_no_order(shop):
    migrations, db = shop.contents()["migrations"], shop.lab.running("shop_db")

    with shop.taking_orders() as errors:
        shop.deploy(RELEASE="2")

    assert errors == []
    shop.serves_every_row()
    assert shop.contents()["migrations"] == [*migrations, "2"]
    assert jobs.ids(shop.lab.running("shop_db")) == jobs.ids(db)


def test_a_release_that_cannot_start_is_rolled_back_and_drops_no_order(shop):
    def image():
        return shop.lab.get("/v1/job/shop_web")["TaskGroups"][0]["Tasks"][0]["Config"]["image"]

    stable = image()

    with shop.taking_orders() as errors:
        said = shop.deploy(RELEASE="broken", exits=(1,))
        wait(lambda: image() == stable, "the rollback")
        version = shop.lab.get("/v1/job/shop_web")["Version"]
        jobs.deployment(shop.lab, "shop_web", version)

    assert "this release cannot start" in said
    assert errors == []
    shop.serves_every_row()


def test_an_update_of_the_database_and_the_cache_keeps_their_rows(shop):
    before = {job: jobs.ids(shop.lab.running(job)) for job in ("shop_db", "shop_cache")}

    with shop.taking_orders():
        shop.reconfigure_stores()

    shop.serves_every_row()
    assert all(jobs.ids(shop.lab.running(job)) != old for job, old in before.items())


def test_the_database_waits_for_its_drained_node_and_comes_back_with_its_rows(shop):
    lab, node = shop.lab, shop.node_of("shop_db")
    (db,) = lab.running("shop_db")

    with shop.taking_orders():
        jobs.drain(lab, node, deadline=5)
        jobs.becomes(lab, db, "complete")
        jobs.node_is(lab, node, DrainStrategy=None)
        try:
            holds(lambda: not jobs.live(lab, "shop_db"), "the database starts nowhere else")
        finally:
            jobs.set_eligible(lab, node, True)
        shop.serves_every_row()

    assert shop.node_of("shop_db") == node


def test_the_rows_survive_a_reboot_of_the_nodes_that_hold_them(shop):
    migrations = shop.contents()["migrations"]
    stores = [*shop.lab.running("shop_db"), *shop.lab.running("shop_cache")]
    nodes = set(jobs.nodes(stores))

    with shop.taking_orders():
        for node in nodes:
            shop.lab.power_off(node)
        for node in nodes:
            shop.lab.power_on(node)
        shop.serves_every_row()

    recovery = shop.lab.roost("alloc", "logs", "--stderr", stores[0]["ID"])
    assert "automatic recovery in progress" in recovery
    assert shop.contents()["migrations"] == migrations


def test_a_new_server_that_is_given_an_older_snapshot_keeps_the_later_rows(shop, tmp_path):
    lab, snapshot = shop.lab, str(tmp_path / "backup.snap")
    stores = [*lab.running("shop_db"), *lab.running("shop_cache")]
    lab.roost("snapshot", "save", snapshot)
    shop.reconfigure_stores()
    shop.serves_every_row()
    migrations = shop.contents()["migrations"]

    with shop.taking_orders():
        lab.server.kill()
        shutil.rmtree(lab.server.home / "data")
        lab.server.start()
        lab.wait_for_leader()
        lab.roost("snapshot", "restore", snapshot)
        for ended_since in stores:
            jobs.replacement(lab, ended_since)
        shop.serves_every_row()

    assert shop.contents()["migrations"] == migrations
