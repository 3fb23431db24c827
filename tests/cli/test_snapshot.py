"""Backups and moves, with real servers, nodes and etcd."""

import shutil

import pytest

from roost.server.restore import snapshot_of
from tests.api.calls import ask, document, receive, refusal, send
from tests.conformance import jobs
from tests.conformance.cluster import holds, processes_in, wait
from tests.conformance.secured import Secured
from tests.conformance.trio import Trio
from tests.journal.make_fixtures import FOLDER, PASSPHRASE, full_world

ROUTE = "/v1/operator/snapshot"


def put(cluster, path, word):
    return cluster.put(f"/v1/var/{path}", {"Items": {"word": word}})


def word_at(cluster, path):
    return cluster.get(f"/v1/var/{path}")["Items"]["word"]


def life_of(cluster, job):
    return {each["ID"]: each["TaskStates"]["main"]["StartedAt"] for each in cluster.running(job)}


def test_inspect_takes_a_passphrase_from_a_file_or_the_environment(terminal, tmp_path):
    file, word = FOLDER / "encrypted.snap", PASSPHRASE.decode()
    assert "needs its passphrase; give" in terminal("snapshot", "inspect", file, exits=1).err
    (tmp_path / "word").write_text(f"{word}\n")
    facts = terminal.json("snapshot", "inspect", file, "--passphrase-file", "word")
    assert (facts["Encrypted"], facts["Records"]["claims"]) == (True, 1)
    wrong = terminal.with_env(ROOST_SNAPSHOT_PASSPHRASE="wrong")
    assert f"{file} was encrypted with another" in wrong("snapshot", "inspect", file, exits=1).err


def test_a_failed_save_leaves_the_last_backup(roost, tmp_path):
    (tmp_path / "backup").write_text("earlier")
    roost.with_env(ROOST_TOKEN="wrong")("snapshot", "save", "backup", exits=1)
    empty = roost.with_env(ROOST_SNAPSHOT_PASSPHRASE="")
    assert "must be 1 to" in empty("snapshot", "save", "backup", exits=1).err
    assert (tmp_path / "backup").read_text() == "earlier"
    assert not list(tmp_path.glob(".roost-snapshot-*"))


def test_the_server_refuses_a_bad_file_by_name_and_changes_nothing(one_node):
    put(one_node, "kept", "yes")
    whole = (FOLDER / "plain.snap").read_bytes()
    for data, complaint in [
        (whole[:-1], "is cut off"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "fails its SHA-256"),
        (b"{}", "is not one that Roost wrote"),
        ((FOLDER / "encrypted.snap").read_bytes(), "is encrypted"),
    ]:
        assert complaint in refusal(one_node, "PUT", f"{ROUTE}?force=true", data)
    assert "force=true" in refusal(one_node, "PUT", ROUTE, whole, status=409)
    assert word_at(one_node, "kept") == "yes"


def test_a_restore_turns_time_back_but_no_index_and_restarts_no_task(roost, one_node, tmp_path):
    one_node.submit(jobs.job("app"))
    jobs.runs(one_node, "app", 1)
    before = life_of(one_node, "app")
    put(one_node, "a", "old")
    roost = roost.with_env(ROOST_SNAPSHOT_PASSPHRASE="hush")
    roost("snapshot", "save", "backup")
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
    assert b"raw_exec" not in (tmp_path / "backup").read_bytes()

    index = put(one_node, "a", "new")["ModifyIndex"]
    one_node.put("/v1/jobs", document("later", count=0))
    token = one_node.put("/v1/acl/token", {"Type": "management"})["SecretID"]
    assert "add --yes" in roost("snapshot", "restore", "backup", exits=1).err
    blocked = send(one_node, "GET", f"/v1/var/a?index={index}&wait=25s")
    events = send(one_node, "GET", "/v1/event/stream")
    roost.with_env(ROOST_TOKEN=token)("snapshot", "restore", "--yes", "backup")

    woken = receive(blocked)
    assert (woken.json["Items"], woken.index > index) == ({"word": "old"}, True)
    assert "Error" in receive(events).text.splitlines()[-1]
    assert ask(one_node, "GET", "/v1/job/later", headers={"X-Nomad-Token": token}).status == 404
    one_node.submit(jobs.job("after"))
    jobs.runs(one_node, "after", 1)
    assert life_of(one_node, "app") == before


@pytest.mark.needs_nomad
def test_nomads_command_line_saves_a_snapshot_too(roost, one_node, tmp_path):
    one_node.nomad("operator", "snapshot", "save", str(tmp_path / "backup"))
    assert roost.json("snapshot", "inspect", "backup")["Records"]["clusters"] == 1


def test_another_clusters_snapshot_brings_its_authority_and_stops_no_task_here(tmp_path):
    world, keyring = full_world(tmp_path)
    (tmp_path / "backup").write_bytes(b"".join(snapshot_of(world.state, keyring)()))
    [authority] = world.state.authorities
    secured = Secured(tmp_path, heartbeat_timeout=20)
    try:
        node = secured.add_node("here")
        secured.submit(jobs.job("app"))
        [task] = wait(lambda: [p for p in processes_in(node.home) if p.name() == "sleep"], "a task")
        secured.roost("snapshot", "restore", "--yes", str(tmp_path / "backup"))
        wait(lambda: secured.authority_file.read_text() == authority.certificate, "the authority")
        assert wait(lambda: word_at(secured, "a"), "the variable") == "hush"
        holds(task.is_running, "the replaced cluster's task runs on", seconds=2)
    finally:
        secured.close()


def test_a_cluster_moves_to_etcd_through_a_standby_and_back(cluster, tmp_path):
    backup = str(tmp_path / "backup")
    node = cluster.add_node("n1")
    cluster.submit(jobs.job("app"))
    jobs.runs(cluster, "app", 1)
    before = life_of(cluster, "app")
    for number in range(280):  # More than a request's body may hold.
        put(cluster, f"big/{number}", "x" * 63_000)
    put(cluster, "a", "hush")
    cluster.roost("snapshot", "save", backup)
    cluster.server.kill()
    trio = Trio(tmp_path / "trio", heartbeat_timeout=20)
    try:
        trio.use(standby := trio.followers()[0])
        node.kill()
        node.argv[node.argv.index("--server") + 1] = trio.address
        node.start()
        trio.roost("snapshot", "restore", backup)
        trio.submit(jobs.job("there"))
        jobs.runs(trio, "there", 1)

        standby.kill()
        shutil.rmtree(standby.home / "data")
        standby.start()  # It must derive the key that the others have.
        wait(lambda: word_at(trio, "a") == "hush", "the variable")
        trio.leader().kill()
        wait(lambda: life_of(trio, "app") == before, "the next leader to have the same task")
        trio.roost("snapshot", "save", backup)
    finally:
        for agent in [*trio.servers, *trio.etcd]:
            agent.kill()

    cluster.server.start()
    cluster.wait_for_leader()
    cluster.roost("snapshot", "restore", "--yes", backup)
    assert word_at(cluster, "a") == "hush"
    assert (life_of(cluster, "app"), len(cluster.running("there"))) == (before, 1)
