import asyncio
import subprocess
from contextlib import suppress

import pytest
from msgspec.structs import replace

from roost.model.job import EphemeralDisk, Template, Wait
from roost.model.messages import Heartbeat
from roost.node.config import NodeConfig
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.trash import Trash
from roost.node.volumes import disk_watch
from roost.runner import disk as policy
from roost.runner.ended import StickyDiskDeleted
from tests.node.samples import FOREVER, lines, shell_job, until
from tests.runner.test_disk import ended, live

pytestmark = pytest.mark.needs_root


@pytest.fixture
def disk(mount_disk, agent):
    folder = mount_disk(40)
    agent.data_dir = folder / "node"
    return folder


def sized(job, megabytes=1):
    disk = EphemeralDisk(size_mb=megabytes)
    return replace(job, groups=(replace(job.groups[0], ephemeral_disk=disk),))


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


def pressure(server):
    beats = (each.fingerprint for each in server.heard if isinstance(each, Heartbeat))
    return [server.hellos[-1].fingerprint, *filter(None, beats)][-1].disk_pressure


def test_a_render_waits_for_room_and_its_task_runs_on(agent, server, disk):
    data = '{{ with nomadVar "nomad/jobs/web" }}{{ .text }}{{ end }}'
    wait = Wait(min_ns=0, max_ns=0)
    template = Template(data=data, destination="local/t", change_mode="noop", wait=wait)
    agent.start()
    server.set_variable(text="first")
    server.assign(sized(shell_job(templates=(template,))))
    server.sees("running")
    fill(disk)
    assert "until its disk has 4 MB free" in until(lambda: pressure(server))
    until(lambda: not (agent.data_dir / "reserve").exists())
    fill(disk)

    server.set_variable(text="second")

    until(lambda: "Waiting for room" in server.sees("running").events[-1].message)
    rendered = agent.data_dir / "alloc/a/main/local/t"
    assert lines(rendered) == ["first"]
    (disk / "filler").unlink()
    until(lambda: lines(rendered) == ["second"] and not pressure(server))
    assert server.sees("running").restarts == 0


def test_an_agent_starts_on_a_full_disk_and_can_stop_its_tasks(agent, server, disk):
    agent.start()
    server.assign(job := sized(shell_job()))
    server.sees("running")
    agent.stop()
    fill(disk)
    assert agent.start().fingerprint.disk_pressure
    server.assign(job, order="stop")
    assert server.sees("complete").restarts == 0


def test_a_lack_of_inodes_is_pressure_too_and_ended_files_make_room(agent, server, disk):
    subprocess.run(["mount", "-oremount,nr_inodes=1000", disk], check=True)
    agent.start()
    script = "for n in $(seq 1000); do true > local/$n || break; done"
    server.assign(job := sized(shell_job(f"{script}; {FOREVER}")))
    assert "100 inodes" in until(lambda: pressure(server))
    server.assign(job, order="stop")
    until(lambda: not pressure(server))
    assert not (agent.data_dir / "alloc/a/main/local").exists()


def test_a_sticky_disk_goes_last_of_all(mount_disk, monkeypatch):
    disk, told = mount_disk(40), []
    folders = AllocationFolders(disk)
    records = [ended("plain", 2)[0], ended("sticky", 1, sticky=1)[0], live("runs", slot=1)[0]]
    for record in records:
        (own := folders.of_task(record.id, "main")).make(None)
        (own.logs / "main.stdout.0").write_bytes(bytes(2**20))
        (own.local / "data").write_bytes(bytes(8 * 2**20))
    data = {each.id: folders.of_task(each.id, "main").local / "data" for each in records}
    fill(disk)
    monkeypatch.setattr(disk_watch, "_LOOK_S", 0.01)
    monkeypatch.setattr(policy, "PATIENCE_NS", 0)

    async def watch_until(is_done):
        trash, images = Trash(folders), ImageHolds(NodeConfig("", "", disk))
        by_id = {each.id: each for each in records}
        watch = disk_watch.DiskWatch(disk, folders, trash, images, by_id, told.append)
        chores = asyncio.gather(trash.keep_empty(), watch.keep_room(lambda: None))
        await asyncio.to_thread(until, lambda: is_done() and not watch.facts.pressure)
        chores.cancel()

    asyncio.run(watch_until(lambda: not data["plain"].exists()))
    assert (data["sticky"].exists(), told) == (True, [])
    fill(disk)
    asyncio.run(watch_until(lambda: not data["sticky"].exists()))
    assert (data["runs"].exists(), told) == (True, [StickyDiskDeleted("sticky")])
