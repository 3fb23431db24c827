import asyncio
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import replace

from roost.model.job import Check, Service
from roost.model.messages import Assignment, ReadChecks
from roost.model.record import MILLISECOND, SECOND
from roost.model.resources import PortLease
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.probes import MAX_OUTPUT_BYTES, try_check
from roost.runner.events import Probe
from tests.node.samples import NODE, shell_job, until

SCOPE = Scope(replace(NODE, address="127.0.0.1"), {"WORD": "filled"})


class Handler(BaseHTTPRequestHandler):
    """/CODE/LOCATION answers with those two, and a failure with a body that never ends."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, body))
        self.send_response(code := int(self.path[1:4]))
        self.send_header("Location", self.path[5:] or self.path)
        self.end_headers()
        with suppress(OSError):
            while code >= 400:
                self.wfile.write(b"x" * 4096)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def web():
    with serving() as server:
        yield server


def probe(number, provider="nomad", **settings):
    check = Check(**{"type": "http", "timeout_ns": 20 * SECOND} | settings)
    ports = (PortLease("http", number),)
    assignment = Assignment(id="a", job_index=1, group="g", slot=0, order="run", ports=ports)
    service = Service(provider=provider, port="http")
    return asyncio.run(try_check(Probe(1, assignment, shell_job(), "", service, check), SCOPE))


@pytest.mark.parametrize(
    ("path", "code", "nomad", "consul"),
    [
        ("/204", 204, "passing", "passing"),
        ("/304", 304, "passing", "critical"),
        ("/429", 429, "critical", "warning"),
        ("/302//404", 404, "critical", "critical"),
        ("/302/http://127.0.0.2/", 302, "passing", "critical"),
        ("/302", 302, "critical", "critical"),
    ],
)
def test_which_answers_pass(web, path, code, nomad, consul):
    for provider, status in (("nomad", nomad), ("consul", consul)):
        outcome = probe(web.server_port, provider, path=path)
        assert (outcome.status, outcome.status_code) == (status, code)
        assert 0 < len(outcome.output) <= MAX_OUTPUT_BYTES


def test_a_request_is_filled_in_and_its_text_stays_text(web):
    header = {"Host": ("example.test",), "X-Word": ("${WORD}", "two")}
    probe(
        web.server_port, method="POST", path="200/a b\r\nX?q=${WORD}", header=header, body="${WORD}"
    )
    [(method, path, headers, body)] = web.seen
    assert (method, path, body) == ("POST", "/200/a%20b%0D%0AX?q=filled", b"filled")
    assert (headers["Host"], headers.get_all("X-Word")) == ("example.test", ["filled", "two"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"header": {"A": ("b\r\nC: d",)}}, 'header "A"'),
        ({"method": "GET / HTTP/1.1\r\n"}, "Method"),
        ({"protocol": "ftp"}, '"ftp"'),
        ({"port": "other"}, 'no port "other"'),
    ],
)
def test_a_check_that_cannot_be_sent_fails_and_says_why(web, settings, words):
    outcome = probe(web.server_port, path="/200", **settings)
    assert (outcome.status, words in outcome.output, web.seen) == ("critical", True, [])


def test_a_port_that_is_closed_or_silent():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for type in ("tcp", "http"):
            assert probe(port, type=type).output.endswith(f"port {port}: Connection refused")
        deaf.listen()
        assert probe(port, type="tcp").status == "passing"
        assert probe(port, timeout_ns=50 * MILLISECOND).output == "No answer within 50ms"


def test_https_verifies_unless_told_not_to_and_sends_the_servers_name(tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=web -keyout key -out cert"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    tls.sni_callback = lambda _socket, name, _context: names.append(name)
    with serving(tls) as web:
        settings = {"protocol": "https", "path": "/200", "tls_server_name": "web.test"}
        assert "certificate verify failed" in probe(web.server_port, **settings).output
        assert probe(web.server_port, tls_skip_verify=True, **settings).status == "passing"
    assert set(names) == {"web.test"}


def test_an_agent_runs_checks_and_tells_their_results(agent, server, web):
    check = Check(
        name="${NOMAD_TASK_NAME}",
        type="http",
        path="/200",
        interval_ns=SECOND,
        timeout_ns=20 * SECOND,
    )
    agent.start()
    job = shell_job(services=(Service(name="web", port="http", checks=(check,)),))
    server.assign(job, ports=(PortLease("http", web.server_port),))
    server.sees("running")

    def passed():
        _, result = server.ask(ReadChecks("a"))
        return result.status == "success" and result

    result = until(passed)
    assert (result.check, result.service, result.task) == ("main", "web", "main")
