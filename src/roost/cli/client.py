"""Requests to a cluster. Each failure becomes one sentence.

A request that one server fails goes to the next, unless it is a write that may have taken effect.
"""

import contextlib
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from roost.cli.cluster import Cluster, chosen_namespace, find_cluster
from roost.cli.command import Failure
from roost.cli.connection import ERRORS, cause_of, connect
from roost.cli.http import NO_CONTENT, OK, SWITCHING_PROTOCOLS, Answer, Connection
from roost.cli.known_servers import known_servers
from roost.cli.output import printable
from roost.model.problem import quoted
from roost.model.server_members import CLUSTER_HEADER, SERVERS_HEADER
from roost.model.text import is_unicode

T = TypeVar("T")

_CONNECT_TIMEOUT_S = 10.0
_REUSE_S = 1.0  # Sooner than any server or proxy hangs up on an idle connection.
_LONGEST_ERROR_BYTES = 2**16
_FORBIDDEN, _NOT_FOUND, _CONFLICT, _TOO_MANY_REQUESTS, _UNAVAILABLE = 403, 404, 409, 429, 503
_NO_LEADER = "No cluster leader"


class Unreachable(Failure):
    """The server did not answer, or cannot serve at the moment."""


class NotFound(Failure):
    """The server has no such thing."""


class Forbidden(Failure):
    """The server knows the token, and says why it is not enough."""


class Conflict(Failure):
    """What was to be changed is not at the index that the request named."""


class _Undelivered(Unreachable):
    """The request certainly had no effect."""


class _Absent(_Undelivered):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"cannot reach a server at {place}; start one with `roost dev`, or set ROOST_ADDR"
        )
        self.place = place


class _Untrusted(Failure):
    pass


class _Request(NamedTuple):
    method: str
    path: str
    query: dict[str, object]
    body: bytes | Iterable[bytes] | None = None
    is_endless: bool = False
    upgrade: Mapping[str, str] = {}  # The headers that ask for another protocol.


def route(*segments: str) -> str:
    """The path under /v1 with these segments, which may hold any text."""
    return "/v1/" + "/".join(quote(_checked(part), safe="") for part in segments)


def _checked(text: str) -> str:
    if not is_unicode(text):
        raise Failure(f"{quoted(text)} is not UTF-8 text, so nothing has that name")
    return text


def variable_route(path: str) -> str:
    return route("var", *path.strip("/").split("/"))


class Client:
    """Its requests are about one namespace: `namespace`, else the one that the user chose."""

    def __init__(
        self, cluster: Cluster | None = None, timeout_s: float = 120, namespace: str = ""
    ) -> None:
        self.namespace = namespace or chosen_namespace()
        self._cluster = cluster or find_cluster()
        self._servers = known_servers(self._cluster.address, self._cluster.ca_file)
        self._timeout_s = timeout_s
        self._idle: dict[str, tuple[Connection, float]] = {}  # By address, and since when.

    def get(self, path: str, /, **query: object) -> Any:
        return self._call(_Request("GET", path, query))[0]

    def put(self, path: str, body: object, /, **query: object) -> Any:
        return self._call(_Request("PUT", path, query, json.dumps(body).encode()))[0]

    def delete(self, path: str, /, **query: object) -> Any:
        return self._call(_Request("DELETE", path, query))[0]

    def get_after(
        self, path: str, index: int, wait: str = "500ms", **query: object
    ) -> tuple[Any, int]:
        """A blocking query: the answer and its index, once that is past `index` or after `wait`."""
        return self._call(_Request("GET", path, query | {"index": index, "wait": wait}))

    def get_when(self, path: str, is_so: Callable[[Any], bool]) -> Any:
        """The first answer of which `is_so` holds."""
        answer, index = self.get_after(path, 0)
        while not is_so(answer):
            answer, index = self.get_after(path, index)
        return answer

    def stream(self, path: str, /, **query: object) -> Iterator[bytes]:
        """The answer's bytes as they come, for however long that takes."""
        request = _Request("GET", path, query, is_endless=True)
        with contextlib.ExitStack() as held:
            _, answer = self._anywhere(
                request, lambda at: held.enter_context(self._ask(at, request))
            )
            yield from answer.body

    def upgrade(self, path: str, headers: Mapping[str, str], /, **query: object) -> Connection:
        """A connection that has gone over to another protocol. The caller closes it."""
        request = _Request("GET", path, query, upgrade=headers)

        def switch(address: str) -> Connection:
            with self._ask(address, request) as (connection, _):
                return connection

        return self._anywhere(request, switch)

    def upload(self, path: str, chunks: Iterable[bytes], /, **query: object) -> Any:
        """Puts a large body. `chunks` is iterated afresh for each server that is tried."""
        return self._call(_Request("PUT", path, query, chunks, is_endless=True))[0]

    def _call(self, request: _Request) -> tuple[Any, int]:
        def call(address: str) -> tuple[Any, int]:
            with self._ask(address, request) as (_, answer):
                content = b"".join(answer.body)
            if request.method != "GET" and not content:  # Some of Nomad's writes have no answer.
                content = b"null"
            try:
                return json.loads(content), int(answer.header("X-Nomad-Index", "0"))
            except ValueError:
                raise Failure(f"what answers at {address} is no Roost server") from None

        return self._anywhere(request, call)

    def _anywhere(self, request: _Request, attempt: Callable[[str], T]) -> T:
        failures: list[Failure] = []
        for address in self._servers.addresses:
            try:
                return attempt(address)
            except (Unreachable, _Untrusted) as failure:
                self._servers.try_last(address)
                if request.method != "GET" and not isinstance(failure, _Undelivered | _Untrusted):
                    raise
                failures.append(failure)
        places = [each.place for each in failures if isinstance(each, _Absent)]
        telling = (each for each in failures if not isinstance(each, _Absent))
        raise next(telling, _Absent(", ".join(places)))

    @contextlib.contextmanager
    def _ask(self, address: str, request: _Request) -> Iterator[tuple[Connection, Answer]]:
        query = request.query
        if self.namespace != "default":
            query = {"namespace": self.namespace} | query
        target = urlsplit(address).path + request.path
        pairs = [(k, e) for k, v in query.items() for e in (v if isinstance(v, list) else [v])]
        target += f"?{urlencode([(k, _checked(str(v))) for k, v in pairs])}" if pairs else ""
        headers = {"X-Nomad-Token": self._cluster.token, "Content-Type": "application/json"}
        accepted = (SWITCHING_PROTOCOLS,) if request.upgrade else (OK, NO_CONTENT)
        with (
            self._connection(address, request) as connection,
            self._servers.watching(address, connection.socket),
        ):
            try:
                connection.socket.settimeout(None if request.is_endless else self._timeout_s)
                # A server may refuse a large body, and say why, before it has taken all of it.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    connection.send(
                        request.method, target, {**headers, **request.upgrade}, request.body
                    )
                answer = connection.receive()
                if answer.status not in accepted:
                    raise self._refusal(address, answer)
                if cluster_id := answer.header(CLUSTER_HEADER):
                    self._servers.learn(cluster_id, answer.header(SERVERS_HEADER))
                yield connection, answer
            except OSError as error:
                lost = f"lost the server at {address} ({cause_of(error)})"
                doubt = ", so the request may or may not have taken effect"
                raise Unreachable(lost if request.method == "GET" else lost + doubt) from None

    @contextlib.contextmanager
    def _connection(self, address: str, request: _Request) -> Iterator[Connection]:
        """A write gets a new one, so that a server which has just gone leaves it in no doubt."""
        connection, since = self._idle.pop(address, (None, 0.0))
        may_reuse = request.method == "GET" and time.monotonic() - since < _REUSE_S
        if connection and not (may_reuse and connection.is_reusable):
            connection.close()
            connection = None
        connection = connection or self._connect(address)
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        if not request.upgrade:
            self._idle[address] = connection, time.monotonic()

    def _connect(self, address: str) -> Connection:
        try:
            self._servers.check(address, self._timeout_s)
            return connect(address, min(self._timeout_s, _CONNECT_TIMEOUT_S), self._cluster.ca_file)
        except ERRORS as error:
            if address.lower().startswith("https:"):
                from roost.cli.tls import tls_complaint

                if complaint := tls_complaint(address, error, self._cluster.ca_file):
                    raise _Untrusted(complaint) from None
            raise _Absent(f"{address} ({cause_of(error)})") from None

    def _refusal(self, address: str, answer: Answer) -> Failure:
        server, content = f"the server at {address}", b""
        while len(content) < _LONGEST_ERROR_BYTES and (more := next(answer.body, b"")):
            content += more
        text = content[:_LONGEST_ERROR_BYTES].decode(errors="replace").strip()
        if not text or not answer.header("Content-Type", "text/plain").startswith("text/plain"):
            text = f"{server} answered {answer.status} {answer.reason}"
        message = "\n".join(printable(line.expandtabs(2)) for line in text.splitlines())
        if answer.status == _FORBIDDEN:
            if message.startswith("Permission denied: "):
                return Forbidden(message)
            complaint = "refused the token" if self._cluster.token else "needs a token"
            return Failure(f"{server} {complaint}; set ROOST_TOKEN to one that it knows")
        if answer.status in (_UNAVAILABLE, _TOO_MANY_REQUESTS):
            return (_Undelivered if message.startswith(_NO_LEADER) else Unreachable)(message)
        if answer.status == _CONFLICT:
            return Conflict(message)
        return NotFound(message) if answer.status == _NOT_FOUND else Failure(message)
