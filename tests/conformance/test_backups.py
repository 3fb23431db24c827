"""Backups to a folder, by real restic. test_real_moves.py has S3."""

import json
import os
import re
import subprocess
from contextlib import closing

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ApiError, Cluster, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS
from tests.conformance.volumes import fill_oddly, folder_of, picture, start_counter, volume_named

pytestmark = pytest.mark.needs("restic")

PASSPHRASE = "correct horse, battery staple"


@pytest.fixture
def pair(tmp_path):
    with closing(Cluster(tmp_path, "roost")) as cluster:
        cluster.add_nodes("a", "b")
        cluster.env["ROOST_BACKUP_PASSPHRASE"] = PASSPHRASE
        cluster.roost("backup", "setup", str(tmp_path / "repository"))
        yield cluster


def stored_bytes(cluster):
    return sum(each.stat().st_size for each in (cluster.root / "repository").rglob("*"))


def snapshots(cluster):
    argv = ["restic", "-r", cluster.root / "repository", "--no-cache", "snapshots", "--json"]
    env = os.environ | {"RESTIC_PASSWORD": PASSPHRASE}
    return json.loads(subprocess.check_output([*argv, "--no-lock"], env=env))


def restore_commands(cluster, name):
    said = " ".join(cluster.roost("why", name, exits=(0, 2)).split())
    return re.findall(r"`roost (backup restore [^`]*)`", said)


def test_a_volume_comes_back_whole_and_is_stored_once_and_encrypted(pair):
    fill_oddly(folder := start_counter(pair))
    (folder / "ballast").write_bytes(ballast := os.urandom(24 * 2**20))

    assert "files may be from different moments" in pair.roost("backup", "create", "--job", "db")
    once = stored_bytes(pair)
    pair.roost("backup", "create")
    pair.roost("backup", "restore", "--volume", "db", "--as", "again", "--to", "b")

    assert picture(folder_of(pair, "again")) == picture(folder)
    assert stored_bytes(pair) < 1.5 * once
    files = [each for each in pair.root.glob("[rs]e*/**/*") if each.is_file()]
    for secret in (ballast[:64], PASSPHRASE.encode()):
        assert not any(secret in each.read_bytes() for each in files)
    assert re.search(r"db .* ago", pair.roost("volume", "list"))
    assert "--replace" in pair.roost("backup", "restore", "--volume", "db", exits=(1,))


def test_a_dead_nodes_volume_is_restored_by_the_command_that_why_prints(pair):
    dump = ["/bin/sh", "-c", 'cd "$ROOST_VOLUME_data" && cp numbers dump']
    start_counter(pair, jobs.block("backup", command=dump))
    assert "after its job's command" in pair.roost("backup", "create", "--volume", "db")
    pair.roost("keyring", "rotate")

    pair.nodes["a"].kill()
    jobs.node_is(pair, "a", Status="down")
    [command] = restore_commands(pair, "db")
    pair.roost(*command.split())

    wait(lambda: pair.running("db", NodeName="b"), "db to run on b")
    folder = folder_of(pair, "db")
    assert (folder / "numbers").read_text().startswith((folder / "dump").read_text())


def test_a_schedule_runs_and_prunes_and_a_failing_command_needs_attention(pair):
    flag = pair.root / "broken"
    check = ["/bin/sh", "-c", f"! cat {flag} >&2 2>/dev/null"]
    start_counter(pair, jobs.block("backup", schedule="*/3 * * * * * *", keep=1, command=check))
    first = wait(lambda: [b for b in pair.get("/v1/backups") if b["Status"] == "done"], "a backup")
    wait(lambda: first[0]["ID"] not in str(pair.get("/v1/backups")), "it to be pruned", 90)
    assert first[0]["ID"] not in str(snapshots(pair))

    flag.write_text("the dump has failed")

    wait(lambda: any(e["Trouble"] for e in pair.get("/v1/backups/status")["Schedules"]), "trouble")
    assert "its command exited with 1" in pair.roost("backup", "status", exits=(2,))
    assert "the dump has failed" in (pair.server.home / "agent.log").read_text()
    assert "the dump has failed" not in str(pair.get("/v1/backups"))
    gauges = pair.get("/v1/metrics")["Gauges"]
    ailing = [g["Labels"]["job"] for g in gauges if g["Name"].endswith("attention") and g["Value"]]
    assert ailing == ["db"]
    assert any(each["Status"] == "done" for each in pair.get("/v1/backups"))


def test_a_wrong_passphrase_and_a_damaged_repository_are_named_and_change_nothing(pair):
    (start_counter(pair) / "ballast").write_bytes(os.urandom(4 * 2**20))
    pair.roost("backup", "create", "--volume", "db")
    before = volume_named(pair, "db")["ID"], jobs.ids(pair.running("db"))

    pair.env["ROOST_BACKUP_PASSPHRASE"] = "another"
    said = pair.roost("backup", "setup", str(pair.root / "repository"), exits=(1,))
    assert "the passphrase is wrong for the repository" in said

    packs = (each for each in (pair.root / "repository/data").rglob("*") if each.is_file())
    largest = max(packs, key=lambda each: each.stat().st_size)
    largest.chmod(0o600)
    with largest.open("r+b") as file:
        file.seek(3 * 2**20)
        file.write(b"rot")
    said = pair.roost("backup", "restore", "--volume", "db", "--replace", exits=(1,))

    assert "repository is damaged" in said
    assert (volume_named(pair, "db")["ID"], jobs.ids(pair.running("db"))) == before


def test_a_backup_that_its_servers_death_cuts_off_is_taken_again_whole(pair):
    (folder := start_counter(pair)).joinpath("ballast").write_bytes(os.urandom(150 * 2**20))
    pair.roost("backup", "create", "--volume", "db", "--detach")
    wait(lambda: stored_bytes(pair) > 10 * 2**20, "the backup to be under way", every=0.01)

    pair.server.kill()
    pair.server.start()

    wait(lambda: pair.get("/v1/backups")[0]["Status"] == "done", "the backup", 90)
    pair.roost("backup", "restore", "--volume", "db", "--as", "again")
    assert picture(folder_of(pair, "again")) == picture(folder)


def test_a_token_sees_and_restores_only_its_own_namespaces_volumes(pair):
    pair.put("/v1/namespace/other", {"Name": "other"})
    pair.roost("volume", "create", "theirs")
    pair.roost("volume", "create", "ours", "-n", "other")
    pair.roost("backup", "create")
    pair.put("/v1/acl/policy/p", {"Name": "p", "Rules": 'namespace "other" { policy = "write" }'})
    pair.token = pair.put("/v1/acl/token", {"Type": "client", "Policies": ["p"]})["SecretID"]

    [backup] = pair.get("/v1/backups?namespace=*")
    assert "theirs" not in str(backup)
    path = f"/v1/backup/{backup['ID']}"
    for method, route, body in [
        ("PUT", f"{path}/restore", {"NewName": "x"}),
        ("PUT", f"{path}/restore?namespace=*", {"NewName": "x"}),
        ("GET", f"{path}/snapshot?namespace=other", None),
        ("DELETE", f"{path}?namespace=other", None),
        ("PUT", "/v1/backups?namespace=other", {"Kind": "cluster"}),
    ]:
        with pytest.raises(ApiError, match="Permission denied"):
            pair.request(method, route, body)
    with pytest.raises(ApiError, match="has no volume named"):
        pair.put(f"{path}/restore?namespace=other", {"Volume": "theirs", "NewName": "x"})
    pair.put(f"{path}/restore?namespace=other", {"Volume": "ours", "NewName": "x"})


FOLDERS = """
services:
  app:
    image: IMAGE
    command: sh -c 'echo row >> /data/rows; echo row >> /notes.txt; exec sleep 1d'
    init: true
    volumes: ["./data:/data", "./notes.txt:/notes.txt"]
    deploy: {update_config: {monitor: 1s}}
    x-roost-backup: {command: cp /data/rows /data/dump}
"""


def start_with_folders(lab):
    (lab.project("shop") / "data").mkdir()
    (lab.project("shop") / "notes.txt").write_text("seed\n")
    lab.deploy("shop", FOLDERS)
    return lab.running("shop_app")[0]["NodeName"]


def project_files(lab, rows):
    """Once the service has started that many times."""
    folder = folder_of(lab, "project:shop") / "files/shop"
    wait(lambda: (folder / "notes.txt").read_text().count("row") == rows, "its start")
    return {each.name: each.read_text() for each in folder.rglob("*") if each.is_file()}


@NEEDS_CONTAINERS
@pytest.mark.needs("rsync")
def test_a_projects_folder_goes_along_with_a_drain(container_lab):
    lab = container_lab
    home = start_with_folders(lab)

    lab.roost("node", "drain", home, "--move-volumes", "--yes")

    assert project_files(lab, 2) == {"rows": "row\nrow\n", "notes.txt": "seed\nrow\nrow\n"}
    assert wait(lambda: lab.running("shop_app"), "its start")[0]["NodeName"] != home


@NEEDS_CONTAINERS
def test_a_projects_folder_comes_back_from_its_backup_by_the_command_that_why_gives(container_lab):
    lab = container_lab
    home = start_with_folders(lab)
    lab.env["ROOST_BACKUP_PASSPHRASE"] = PASSPHRASE
    lab.roost("backup", "setup", str(lab.root / "repository"))
    lab.roost("backup", "create")

    lab.nodes[home].kill()
    jobs.node_is(lab, home, Status="down")
    [command] = restore_commands(lab, "shop")
    lab.roost(*command.split())

    rows = "row\nrow\n"
    assert project_files(lab, 2) == {"rows": rows, "dump": "row\n", "notes.txt": f"seed\n{rows}"}
