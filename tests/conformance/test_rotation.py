"""The root key and the authority are replaced under constant writes, on real servers and nodes."""

import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from roost.journal.sealing import JournalKey, Sealer
from roost.server import x509
from roost.server.authority import OwnAuthority
from roost.server.tls import serving_context
from roost.state.codec import Unreadable
from tests.conformance import jobs
from tests.conformance.cluster import ROOST, ApiError, wait
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE, upgrade
from tests.conformance.secured import Secured
from tests.conformance.test_tls import SecuredTrio
from tests.server.keys import root_key, stored_state

pytestmark = pytest.mark.beyond_nomad("these are Roost's own commands")

HELD = (3,)
ROTATION = "/v1/operator/keyring/rotation"
TEMPLATE = jobs.block(
    "template",
    data='{{ with nomadVar "nomad/jobs/web" }}{{ .password }}{{ end }}',
    destination="local/password",
)


@contextmanager
def constant_writes(cluster, may_fail=False):
    """Each that was acknowledged must be there afterwards."""
    written, failures, stop = [], [], threading.Event()

    def write():
        while not stop.wait(0.02):
            number = str(len(written) + len(failures))
            try:
                cluster.put(f"/v1/var/load/{number}", {"Items": {"n": number}})
                written.append(number)
            except (OSError, ApiError) as error:
                failures.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()
    assert may_fail or not failures
    assert {f"load/{each}" for each in written} <= {v["Path"] for v in cluster.get("/v1/vars")}
    for number in (*written[:: len(written) // 20 + 1], written[-1]):
        assert cluster.get(f"/v1/var/load/{number}")["Items"] == {"n": number}


def folder(agent):
    return agent.home / "data"


def log(agent):
    return (agent.home / "agent.log").read_text()


def join(cluster, name):
    return cluster.join(name, cluster.roost("join-token", "create").split()[0])


def run_web(cluster):
    """Returns a check that its task has run on, undisturbed, and that its node answers."""

    def starts():
        return {a["ID"]: a["TaskStates"]["main"]["StartedAt"] for a in cluster.running("web")}

    def check():
        assert wait(starts, "the task") == before
        reading = ("alloc", "fs", *before, "main/local/password")
        wait(lambda: "hush" in cluster.roost(*reading, exits=(0, 1)), "the node to answer")

    cluster.put("/v1/var/nomad/jobs/web", {"Items": {"password": "hush"}})
    cluster.submit(jobs.job("web", task=TEMPLATE))
    before = wait(starts, "the task")
    return check


@contextmanager
def trusting(cluster, authority):
    """The command lines have this copy of ca.pem."""
    usual, cluster.env = cluster.env, cluster.env | {"NOMAD_CACERT": str(authority)}
    yield
    cluster.env = usual


def copy_of_authority(cluster, name):
    return shutil.copy(cluster.authority_file, cluster.root / name)


def test_after_a_rotation_neither_the_old_key_nor_the_token_opens_anything(tmp_path):
    with closing(Secured(tmp_path / "cluster", heartbeat_timeout=20)) as cluster:
        data, snapshot = folder(cluster.server), str(tmp_path / "snapshot")
        join(cluster, "n1")
        runs_on = run_web(cluster)
        cluster.roost("snapshot", "save", snapshot)
        old_key, (old_id,) = (data / "root-key").read_bytes(), keys_in_use(cluster)

        with constant_writes(cluster):
            assert "The root key is replaced" in cluster.roost("keyring", "rotate")
        assert old_id not in keys_in_use(cluster)

        cluster.server.stop()
        assert [each.name for each in data.glob("root-key*")] == ["root-key"]
        assert old_key not in b"".join(each.read_bytes() for each in data.iterdir())
        assert not entries_opened_by(old_key.strip(), data / "journal.db")
        assert entries_opened_by((data / "root-key").read_bytes().strip(), data / "journal.db")
        cluster.server.start()  # It is given the first token, and must not prefer that one's key.
        cluster.wait_for_leader()
        runs_on()

        new_key = (data / "root-key").read_bytes()
        cluster.roost("snapshot", "restore", "--yes", snapshot)
        wait(lambda: old_id not in keys_in_use(cluster), "the snapshot's data key to be given up")
        assert (data / "root-key").read_bytes() == new_key
        assert cluster.get("/v1/var/nomad/jobs/web")["Items"] == {"password": "hush"}
        runs_on()


def keys_in_use(cluster):
    return {each["KeyID"] for each in cluster.get(ROTATION)["Keys"] if each["Values"]}


def entries_opened_by(secret, journal):
    class Only:
        def find(self, salt, fits):
            return JournalKey(salt, secret)

    with closing(sqlite3.connect(journal)) as database:
        rows = database.execute("SELECT data FROM log UNION SELECT data FROM snapshot").fetchall()
    opened = []
    for (entry,) in rows:
        with suppress(Unreadable):
            opened.append(Sealer(Only()).unseal(entry))
    return opened


class Rotating(SecuredTrio):
    def use(self, server):
        super().use(server)
        self.address, self.server = self.address.replace("http:", "https:"), server
        self.authority_file = folder(server) / "ca.pem"
        addresses = dict.fromkeys(("NOMAD_ADDR", "ROOST_ADDR"), self.address)
        self.env = self.env | addresses | {"NOMAD_CACERT": str(self.authority_file)}

    def kill(self, server):
        server.kill()
        wait(lambda: str(self.ports[server][0]) not in str(self.get("/v1/status/peers")), "a lapse")

    def root_keys(self):
        return {(folder(each) / "root-key").read_text() for each in self.servers}

    def await_one_new_key(self, old):
        wait(lambda: self.get(ROTATION)["Stage"] == "done", "the rotation to finish")
        wait(lambda: len(keys := self.root_keys()) == 1 and keys != old, "all to have the new key")
        wait(lambda: self.read_through_each("/v1/namespace/default"), "all three to answer")


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    with closing(Rotating(tmp_path_factory.mktemp("trio"), heartbeat_timeout=20)) as trio:
        wait(lambda: trio.read_through_each("/v1/namespace/default"), "all three to answer")
        yield trio


def test_three_servers_rotate_both_without_failing_a_write(trio):
    trio.use(trio.followers()[0])
    join(trio, "n1")
    runs_on, old_keys, old_authorities = run_web(trio), trio.root_keys(), trio.authorities()
    with constant_writes(trio):
        trio.roost("keyring", "rotate")
        assert "No node trusts the old one" in trio.roost("authority", "rotate")
        trio.await_one_new_key(old_keys)
        trio.roost("authority", "retire")
    assert len(trio.authorities() - old_authorities) == 1
    runs_on()


def test_a_rotation_waits_for_a_standby_that_is_down_and_outlives_its_leader(trio):
    leader, (absent, other), old_keys = trio.leader(), trio.followers(), trio.root_keys()
    trio.use(other)
    with constant_writes(trio, may_fail=True):
        trio.kill(absent)
        said = trio.roost("keyring", "rotate", "--wait", "100ms", exits=HELD)
        assert f":{trio.ports[absent][0]} lacks the new key: it is down" in said
        trio.roost("authority", "rotate")

        trio.kill(leader)
        absent.start()
        held_by = f":{trio.ports[leader][0]} lacks the new key: it is down"
        wait(lambda: held_by in trio.roost("keyring", "list", exits=(0, 1)), "the next obstacle")
        assert trio.root_keys() == old_keys
        leader.start()
        trio.await_one_new_key(old_keys)
    assert len(trio.authorities()) == 1


def test_a_server_that_was_left_behind_is_shut_out_until_it_is_given_the_key(trio):
    leader, (absent, _), old_keys = trio.leader(), trio.followers(), trio.root_keys()
    trio.use(leader)
    trio.kill(absent)
    trio.roost("keyring", "rotate", "--force")

    absent.start()
    assert absent.process.wait(60) == 1
    assert "After a rotation only the new key will do" in log(absent)
    shutil.copy(folder(leader) / "root-key", folder(absent))
    absent.start()
    trio.await_one_new_key(old_keys)


@pytest.mark.needs_nomad
def test_nodes_and_clients_follow_the_authority_even_if_they_were_away(tmp_path):
    with closing(Secured(tmp_path / "cluster", heartbeat_timeout=20)) as cluster:
        by_file = cluster.add_node("by-file", ready=False)
        by_file.kill()
        by_file.argv += ["--ca-file", str(copy_of_authority(cluster, "node.pem"))]
        by_file.start()
        cluster.wait_for_nodes()
        runs_on, away = run_web(cluster), join(cluster, "away")
        own, others = (copy_of_authority(cluster, name) for name in ("own.pem", "others.pem"))
        cluster.roost("snapshot", "save", snapshot := str(tmp_path / "snapshot"))
        away.stop()

        with constant_writes(cluster), trusting(cluster, own):
            said = cluster.roost("authority", "rotate", "--wait", "100ms", exits=HELD)
            assert "Revoked 1 join token" in said
            assert f"away ({away.id[:8]})" in said
            cluster.roost("authority", "rotate", "--wait", "100ms", exits=HELD)
        assert own.read_text() == cluster.authority_file.read_text()
        assert "would shut out the node" in cluster.roost("authority", "retire", exits=(1,))
        with trusting(cluster, others):
            cluster.nomad("job", "status", "web")

        away.start()
        wait(lambda: not cluster.get("/v1/operator/authority/nodes"), "the nodes to follow")
        cluster.roost("authority", "retire")
        with trusting(cluster, others):
            assert "cannot trust the server" in cluster.roost("job", "status", exits=(1,))
        by_file.stop()
        by_file.start()
        runs_on()

        cluster.roost("snapshot", "restore", "--yes", snapshot)
        wait(lambda: not cluster.get("/v1/operator/authority/nodes"), "the nodes to come back")
        assert cluster.authority_file.read_text() == own.read_text()
        assert not cluster.get("/v1/join-tokens")
        runs_on()
        join(cluster, "later")


@contextmanager
def server_with_old_authority(cluster, issuer, pem):
    """In the stopped server's place. Yields the paths that it is asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(pem)

    identity = x509.issue(issuer, ["127.0.0.1"], datetime.now(UTC), timedelta(days=1))
    with HTTPServer(("127.0.0.1", cluster.port), Handler) as server:
        context = serving_context(identity, cluster.root)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield asked
        finally:
            server.shutdown()


def test_a_node_refuses_the_old_authority_though_its_flags_still_name_it(tmp_path):
    with closing(Secured(tmp_path / "cluster", heartbeat_timeout=20)) as cluster:
        node, pem = join(cluster, "n1"), cluster.authority_file.read_bytes()
        node.argv += ["--ca-file", str(copy_of_authority(cluster, "node.pem"))]
        state = stored_state(folder(cluster.server), tmp_path)
        keyring = root_key(folder(cluster.server)).keyring(state.cluster)
        old = OwnAuthority(SimpleNamespace(state=state), keyring).issuer(*state.authorities)
        cluster.roost("authority", "rotate")
        node.stop()
        cluster.server.stop()

        with server_with_old_authority(cluster, old, pem) as asked:
            node.start()
            wait(lambda: "pins an authority that has been replaced" in log(node), "its refusal")
        assert "does not trust the certificate" in log(node)
        assert not asked


@NEEDS_LAST_RELEASE
@pytest.mark.needs_nomad
def test_a_cluster_of_the_last_release_rotates_both_and_names_its_old_node(tmp_path):
    with closing(Secured(tmp_path, heartbeat_timeout=20, program=LAST_RELEASE)) as cluster:
        node = cluster.add_node("old", ready=False)
        node.kill()
        node.argv += ["--ca-file", str(copy_of_authority(cluster, "node.pem"))]
        node.start()
        cluster.wait_for_nodes()
        runs_on, copy = run_web(cluster), copy_of_authority(cluster, "copy.pem")
        cluster.program = ROOST
        upgrade(cluster.server)
        cluster.wait_for_leader()

        with constant_writes(cluster), trusting(cluster, copy):
            cluster.roost("keyring", "rotate")
            assert "programs in Go" in cluster.roost("authority", "rotate", exits=HELD)
            handed_out = copy_of_authority(cluster, "handed-out.pem")
            cluster.roost("keyring", "rotate")
            said = cluster.roost("authority", "rotate", "--wait", "1s", exits=HELD)
        assert f"old ({node.id[:8]}) has not stored the new one; upgrade its agent" in said
        with trusting(cluster, handed_out):
            cluster.nomad("job", "status", "web")
        runs_on()

        upgrade(node)
        wait(lambda: not cluster.get("/v1/operator/authority/nodes"), "the node to follow")
        runs_on()
