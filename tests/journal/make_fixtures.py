"""Writes a journal and a snapshot that hold a row of every table, for test_fixtures.py.

    python -m tests.journal.make_fixtures NEW_FOLDER

Run it at a release that adds a table or a format. It replaces no files: they stand for users'.
"""

import asyncio
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from roost.api.router_job import router_job
from roost.journal import snapshot_file
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.model import commands
from roost.model.acl import PolicySpec, PutPolicy, PutRole, RoleSpec, Rules, Workload
from roost.model.backup import Archive, Listed, Outcome, PutRepository, RestoreBackup, Scope
from roost.model.built_image import Blob, PutImage
from roost.model.content import Content
from roost.model.controller_error import ControllerError
from roost.model.restart import RestartSpec
from roost.model.routing.records import EnableRouting, PutCertificate, RoutingSpec
from roost.model.stack_records import StackSpec
from roost.model.volume import VolumeSpec
from roost.server import x509
from roost.server.auth import digest
from roost.server.certificates.keys import new_keys
from roost.server.certificates.keys import sealed as sealed_certificate
from roost.server.restore import Restoration, snapshot_of
from roost.state import codec
from roost.state.committed import Committed
from tests.core.network.lab import create, tenant
from tests.core.world import World, job, volume
from tests.server.keys import derived_keyring

FOLDER = Path(__file__).with_name("format-1")
# The release that wrote FOLDER had none of these.
LATER_TABLES = {"contents", "disks", "errors", "restarts", "stacks", "stack_revisions"}
LATER_TABLES |= {"volume_moves", "repositories", "backups", "restores"}
LATER_TABLES |= {"images", "routings", "hosts", "certificates"}
TOKEN, PASSPHRASE, ITEMS = "the fixtures' token", b"the fixtures' passphrase", b'{"word":"hush"}'


def full_world(data_dir):
    world = World(commands.BeginTerm(digest(TOKEN)))
    world.add_nodes("n1", "n2", bridge=True, overlay=True, copies_as="root", has_rsync=True)
    world.acknowledge()
    create(world)
    world.deploy(tenant(service="web", ingress=80))
    world.add_volume("n1")
    world.crash(*world.deploy(job("db", Volumes=volume())))
    idle = world.add_volume("n2", "idle")
    world.deploy(job("cache", EphemeralDisk={"Sticky": True}))
    world.do(commands.RestartJob("default/cache", "restart", RestartSpec()))
    world.do(commands.ApplyStack("default", "shop", StackSpec()))

    work = world.core.work
    chunk = Content(namespace="default", path="digest", key_id="", sealed=b"", **work.birth())
    work.put(work.contents, chunk)
    work.put(work.errors, ControllerError(id="nodes:gone", text="a bug", **work.birth()))

    archive = Archive(spec=VolumeSpec(name="lost"), lineage="v", node_id="n1", snapshot_id="s")
    found = Listed("backup", Scope("cluster"), "", Outcome(archives=(archive,), snapshot_id="s"))
    keyring = derived_keyring(data_dir, world.state.cluster, TOKEN)
    key = keyring.new_key()
    private, chain = x509.new_authority(world.state.cluster.id, datetime.now(UTC))
    sealed = x509.sealed_key_pem(private, keyring.unwrap(key).hex().encode())
    world.do(
        commands.AddKey(key),
        commands.PutVariable("default", "a", key.id, keyring.seal(key, "default", "a", ITEMS)),
        commands.FoundAuthority(x509.certificates_pem(chain).decode(), key.id, sealed),
        PutRepository("/backups", key.id, keyring.seal(key, "", "backups", b"{}"), None, (found,)),
        RestoreBackup(id="restore", backup_id="backup", node_id="n2"),
        commands.MoveVolume("move", idle, "n1"),
        commands.Invite("invitation", digest("invitation"), 2**62),
        commands.AdmitNode("n3", digest("credential"), "invitation"),
        PutPolicy(PolicySpec("readers", "", Rules(), workload=Workload("default", "web"))),
        PutRole("role", RoleSpec("staff", ("readers",)), is_new=True),
        PutImage("default", (Blob(f"sha256:{'0' * 64}", 1),)),
    )
    spec = RoutingSpec(issuer="cluster", image="traefik", http_port=8080)
    own = x509.issue(x509.Identity(private, chain), ["a.test"], datetime.now(UTC), timedelta(1))
    world.do(
        EnableRouting(spec, router_job(spec), new_keys(keyring, key, "cluster")),
        PutCertificate(sealed_certificate(keyring, key, own, "")),
    )
    world.submit(job("site", Services=[{"Name": "site", "Tags": ["roost.route=a.test"]}]))
    return world, keyring


async def flowing(chunks):
    for chunk in chunks:
        yield chunk


async def write_journal(path, world, keyring):
    """With all that a journal can hold: a snapshot, commits and a restore."""
    journal, state = SqliteJournal(path), Committed()
    history = History(journal)
    await history.restore()
    for number, entry in enumerate(world.journal):
        state.apply(batch := codec.decode(entry, state))
        await history.commit(batch)
        if number == len(world.journal) // 2:
            await history.save_snapshot(state.snapshot())
    restoration = await Restoration.read(flowing(snapshot_of(state, keyring)()))
    await history.replace(restoration.over(state, keyring, None, force=True))
    await journal.close()


def write_files(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as name:
        world, keyring = full_world(scratch := Path(name))
        asyncio.run(write_journal(scratch / "journal.db", world, keyring))
        shutil.copyfile(scratch / "journal.db", folder / "journal.db")
    plain = b"".join(snapshot_of(world.state, keyring)())
    frames = snapshot_file.read([plain], snapshot_file.Reader())
    (folder / "plain.snap").write_bytes(plain)
    (folder / "encrypted.snap").write_bytes(b"".join(snapshot_file.written(frames, PASSPHRASE)))


if __name__ == "__main__":
    write_files(Path(sys.argv[1]))
