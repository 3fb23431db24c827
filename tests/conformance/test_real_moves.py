"""A real PostgreSQL changes hosts, and then clusters, and has every row that it confirmed."""

import itertools
import shutil
from contextlib import closing, contextmanager

import pytest

from tests import seaweed
from tests.conformance.container_lab import NEEDS_CONTAINERS, ContainerLab
from tests.conformance.shop import images
from tests.conformance.test_real_stack import Shop
from tests.conformance.volumes import folder_of

pytestmark = [NEEDS_CONTAINERS, pytest.mark.needs_root(*images.PROGRAMS, "rsync")]


def open_shop(lab):
    shop = Shop(lab)
    shop.text = shop.text.replace("${DISK}/postgres", "tables")
    shop.text = shop.text.replace("\nvolumes:\n", "\nvolumes:\n  tables:\n")
    backup = "x-roost-backup: {command: pg_dump -U shop -f /var/lib/postgresql/data/dump.sql}"
    shop.text = shop.text.replace("  db:\n    image", f"  db:\n    {backup}\n    image")
    return shop


@contextmanager
def running_shop(folder):
    folder.mkdir()
    with closing(ContainerLab(folder, heartbeat_timeout=20)) as lab:
        lab.add_nodes("a", "b", "c")
        shop = open_shop(lab)
        shop.deploy(RELEASE="1", CONNECTIONS="100")
        shop.serves_every_row()
        yield shop


@pytest.fixture
def shop(tmp_path):
    with running_shop(tmp_path / "shop") as shop:
        yield shop


def test_it_moves_to_another_host_and_back_and_a_drain_takes_it_along(shop):
    home = shop.node_of("shop_db")
    for node in (min({"a", "b", "c"} - {home}), home):
        with shop.taking_orders():
            shop.lab.roost("volume", "move", "shop_tables", "--to", node, "--limit", "20M")
            shop.serves_every_row()
        assert shop.node_of("shop_db") == node
        shop.serves_every_row()

    with shop.taking_orders():
        shop.lab.roost("node", "drain", home, "--move-volumes", timeout=240)
    shop.serves_every_row()
    assert home not in (shop.node_of("shop_db"), shop.node_of("shop_cache"))


@pytest.mark.needs("restic", seaweed.PROGRAM)
def test_a_new_cluster_on_empty_hosts_gets_the_stack_and_its_data_from_s3_alone(tmp_path):
    secrets = seaweed.KEYS | {"ROOST_BACKUP_PASSPHRASE": "only the team knows it"}
    with closing(seaweed.S3(tmp_path / "s3")) as s3:
        with running_shop(tmp_path / "old") as shop:
            shop.lab.env |= secrets
            shop.lab.roost("backup", "setup", s3.location("backups"))
            assert "after its job's command" in shop.lab.roost("backup", "create", timeout=240)
        # The images are in a registry, which is no part of the cluster.
        (tmp_path / "new").mkdir()
        (tmp_path / "old/registry").rename(tmp_path / "new/registry")
        shutil.rmtree(tmp_path / "old")

        with closing(ContainerLab(tmp_path / "new", heartbeat_timeout=20)) as lab:
            lab.env |= secrets
            assert "which has 1 backup" in lab.roost("backup", "setup", s3.location("backups"))
            lab.roost("backup", "snapshot", str(tmp_path / "cluster.snap"))
            lab.roost("snapshot", "restore", str(tmp_path / "cluster.snap"))
            lab.add_nodes("x", "y")
            [backup] = lab.get("/v1/backups")
            lab.roost("backup", "restore", backup["ID"], "--replace", timeout=240)

            shop.lab, shop.hosts = lab, itertools.cycle(lab.hosts.addresses.values())
            shop.serves_every_row()
            dump = folder_of(lab, "shop_tables") / "dump.sql"
            assert "COPY public.orders" in dump.read_text()
