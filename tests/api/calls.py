"""Raw requests to a real server, since the tests here look at statuses and headers."""

import http.client
import json
from contextlib import closing
from typing import NamedTuple


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def index(self):
        return int(self.headers["X-Nomad-Index"])


def send(cluster, method, path, body=None, headers=None):
    """Returns the connection, without waiting for an answer."""
    connection = http.client.HTTPConnection(cluster.host, cluster.port, timeout=30)
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    token = {"X-Nomad-Token": cluster.token}
    connection.request(method, path, data, token if headers is None else headers)
    return connection


def receive(connection):
    with closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode(errors="replace"))


def ask(cluster, method, path, body=None, headers=None):
    return receive(send(cluster, method, path, body, headers))


def document(name, count=1, task=(), **top):
    main = {
        "Name": "main",
        "Driver": "raw_exec",
        "Config": {"command": "/bin/sleep", "args": ["600"]},
        "Resources": {"CPU": 1, "MemoryMB": 10},
        **dict(task),
    }
    group = {"Name": "g", "Count": count, "Tasks": [main]}
    return {"Job": {"ID": name, "TaskGroups": [group], **top}}


def log_of(cluster):
    return (cluster.server.home / "agent.log").read_text()


def refusal(cluster, method, path, body=None, status=400):
    """The text of an answer that must be an error."""
    answer = ask(cluster, method, path, body)
    assert answer.status == status, answer.text
    return answer.text
