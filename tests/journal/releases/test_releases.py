"""What each release stored on a node and in etcd still opens whole. make.py made the files."""

import asyncio
import gzip
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from roost.keeper.records import Records
from roost.node.store.database import opened_store
from tests.conformance import jobs
from tests.conformance.container_lab import NEEDS_CONTAINERS
from tests.conformance.everyday import prints
from tests.etcd import Etcd
from tests.journal.etcd.kit import Store
from tests.journal.releases.etcd_journal import LAST_INDEX, LOG, PREFIX, SNAPSHOT
from tests.journal.releases.site import NODE, site_in

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*/"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def unpack(release, folder):
    subprocess.run(["tar", "-xf", release / "data-folders.tar.xz", "-C", folder], check=True)
    return folder / NODE / "data"


def found_at_start(number):
    """What the container prints: it has four kinds of storage."""
    return "password image key" + " start" * 4 * number + "\n"


def test_no_record_of_the_agent_or_the_keeper_is_dropped_as_unreadable(release, tmp_path, caplog):
    data = unpack(release, tmp_path)

    with opened_store(data / "node.db") as store:
        stored = {each.id for each in store.allocations}
        assert store.overlay is not None
    runs = Records(data / "keeper/runs")
    starts = [runs.read(each.status.run)[1] for each in runs.load()]

    assert stored == {each.name for each in (data / "alloc").iterdir()}
    assert (len(stored), len(starts)) == (3, 2)
    assert caplog.messages == []


@NEEDS_CONTAINERS
def test_a_node_boots_with_its_identity_work_image_and_data(release, tmp_path):
    unpack(release, tmp_path)
    age_s = int(time.time() - (tmp_path / "server/data/journal.db").stat().st_mtime) - 60
    program = [sys.executable, "-P", str(Path(__file__).with_name("back_then.py")), str(age_s)]
    with site_in(tmp_path, program) as site:
        (node,) = site.get("/v1/nodes")
        (db,), (process,) = site.running("db"), site.running("process")
        (finished,) = site.allocations("finished")
        site.registry.close()

        site.start_node()

        prints(site, db, found_at_start(1) + found_at_start(2))
        prints(site, process, "start\nstart start\n")
        assert prints(site, finished, "done") == "done\n"
        assert jobs.ids(site.get("/v1/allocations")) == jobs.ids([db, process, finished])
        assert [each["ID"] for each in site.get("/v1/nodes")] == [node["ID"]]
        assert site.get(f"/v1/client/metadata?node_id={node['ID']}")["Dynamic"] == {"rack": "7"}

        site.put(f"/v1/allocation/{db['ID']}/stop")
        prints(site, jobs.replacement(site, db), found_at_start(3))
        assert "Traceback" not in (site.nodes[NODE].home / "agent.log").read_text()


def test_the_journal_in_etcd_opens_whole_and_takes_another_commit(release, tmp_path):
    async def load_and_append(config):
        async with Store(config) as store:
            journal = await store.leader()
            await journal.append(LAST_INDEX + 1, b"a new commit")
            return await store.journal().load()

    with Etcd(tmp_path) as etcd:
        for row in json.loads(gzip.decompress((release / "etcd.json.gz").read_bytes())):
            etcd.members[0].ask("kv/put", **row)
        contents = asyncio.run(load_and_append(etcd.config(prefix=PREFIX)))

    assert (contents.snapshot, contents.log) == (SNAPSHOT, [*LOG, b"a new commit"])
