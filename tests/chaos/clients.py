"""Clients that write and read through any server, and record every call."""

import copy
import itertools
import time
from http.client import HTTPException

from tests.chaos.history import Call
from tests.conformance.cluster import ApiError

VARIABLES = [f"/v1/var/chaos/{name}" for name in "abc"]  # Few, so that clients compete.
TIMEOUT_S = 2
PAUSE_S = 0.05


def through(trio, server):
    """A handle on the cluster whose requests all go to this server."""
    handle = copy.copy(trio)
    handle.env = dict(trio.env)
    handle.use(server)
    return handle


def _content(reply):
    """The value and the modify index in an answer about a job or a variable."""
    if "Items" in reply:
        return reply["Items"]["value"], reply["ModifyIndex"]
    return reply.get("ID", ""), reply["JobModifyIndex"]


class Client:
    def __init__(self, name, servers, job, history, random):
        self.servers, self.job, self.history, self.random = servers, job, history, random
        self.values = (f"{name}-{number}" for number in itertools.count())

    def run(self, done):
        steps = [self.register, self.check_and_set, self.read_back]
        while not done.wait(PAUSE_S):
            self.random.choices(steps, weights=[1, 6, 3])[0]()

    def register(self):
        name = next(self.values)
        body = {"Job": self.job | {"ID": name, "Name": name}}
        self._call("register", f"/v1/job/{name}", body=body, value=name)

    def check_and_set(self):
        key = self.random.choice(VARIABLES)
        if (read := self._call("read", key)).outcome == "ok":
            value = next(self.values)
            body = {"Items": {"value": value}}
            self._call("set", key, f"?cas={read.index}", body, value, replaces=read.value)

    def read_back(self):
        """Read what some client has just used."""
        self._call("read", self.random.choice([c.key for c in self.history[-8:]] or VARIABLES))

    def _call(self, kind, key, query="", body=None, value="", replaces=""):
        server, method = self.random.choice(self.servers), "GET" if kind == "read" else "PUT"
        start, outcome, index = time.monotonic(), "uncertain", 0
        try:
            answered, index = _content(server.request(method, key + query, body, TIMEOUT_S))
            outcome, value = "ok", value or answered
        except ApiError as error:
            if (kind, error.status) == ("read", 404):
                outcome = "ok"
            elif (kind, error.status) == ("set", 409):
                outcome = "refused"
            elif error.status < 500:
                raise
        except (OSError, HTTPException):
            pass
        call = Call(kind, key, start, time.monotonic(), outcome, value, index, replaces)
        self.history.append(call)
        return call
