"""A server as a service: readiness, its log, and stopping."""

import json
import logging
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException
from itertools import count

from roost.cli.daemon.log import Lines, secrets_among
from tests.api.calls import ask, log_of
from tests.conformance.cluster import Cluster, wait


class Managed(Cluster):
    def command(self, name, argv):
        (self.root / "roost.toml").write_text('log-format = "json"\nlog-level = "debug"\n')
        manager = f"NOTIFY_SOCKET=@{self.token}"
        return ["env", manager, *argv, "--config", str(self.root / "roost.toml")]

    def start_servers(self):
        self.manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.manager.settimeout(30)
        self.manager.bind(f"\0{self.token}")
        super().start_servers()


def test_it_tells_its_manager_logs_json_and_answers_every_write_that_it_commits(tmp_path):
    acknowledged = set()

    def write(writer):
        for path in (f"{writer}/{number}" for number in count()):
            try:
                answer = ask(cluster, "PUT", f"/v1/var/{path}", {"Items": {"key": "s3cret-value"}})
            except (OSError, HTTPException):
                return
            assert answer.status == 200, answer.text
            acknowledged.add(path)

    with closing(Managed(tmp_path)) as cluster, cluster.manager, ThreadPoolExecutor(8) as pool:
        assert cluster.manager.recv(99) == b"READY=1"
        writers = pool.map(write, range(8))
        try:
            wait(lambda: len(acknowledged) > 50, "writes")
        finally:
            cluster.server.process.terminate()
        assert cluster.server.process.wait(30) == 0
        assert cluster.manager.recv(99) == b"STOPPING=1"
        list(writers)

        log = log_of(cluster)
        lines = [json.loads(line) for line in log.splitlines()]
        assert {line["level"] for line in lines} == {"debug", "info"}
        assert any(line.get("method") == "PUT" and line["status"] == 200 for line in lines)
        assert cluster.token not in log
        assert "s3cret" not in log

        cluster.server.start()
        cluster.wait_for_leader()
        assert {each["Path"] for each in cluster.get("/v1/vars")} == acknowledged

        # A write whose body never comes holds a graceful stop up, but not a second signal.
        with socket.create_connection((cluster.host, cluster.port)) as stuck:
            head = f"PUT /v1/jobs HTTP/1.1\r\nHost: h\r\nX-Nomad-Token: {cluster.token}\r\n"
            stuck.sendall(f"{head}Content-Length: 9\r\n\r\n".encode())
            cluster.server.process.terminate()
            assert [cluster.manager.recv(99) for _ in range(2)] == [b"READY=1", b"STOPPING=1"]
            cluster.server.process.send_signal(signal.SIGINT)
            assert cluster.server.process.wait(30) == 128 + signal.SIGINT


def test_a_node_that_has_joined_is_ready_although_no_server_answers(tmp_path):
    with closing(Managed(tmp_path)) as cluster, cluster.manager:
        node = cluster.add_node("n1")
        node.stop()
        cluster.server.stop()
        assert [cluster.manager.recv(99) for _ in range(4)] == [b"READY=1"] * 2 + [
            b"STOPPING=1"
        ] * 2
        node.start()
        assert cluster.manager.recv(99) == b"READY=1"


def test_a_secret_that_an_error_quotes_is_hidden():
    secrets = secrets_among({"ROOST_TOKEN": "open-sesame", "HOME": "/home/someone"})
    error = ValueError("open-sesame {'X-Nomad-Token': 'abc'}")
    text = "/home/someone etcd://me:p@ss@host:1/x"
    record = logging.makeLogRecord({"msg": text, "exc_info": (ValueError, error, None)})
    line = json.loads(Lines("json", secrets).format(record))
    assert line["message"] == "/home/someone etcd://me:[hidden]@host:1/x"
    assert line["traceback"] == "ValueError: [hidden] {'X-Nomad-Token': '[hidden]'}"


def test_a_users_text_cannot_forge_a_line():
    record = logging.makeLogRecord({"msg": "job a\nERROR \x1b[2J"})
    assert Lines("text", []).format(record).endswith(r"job a\nERROR \x1b[2J")
