"""Requests to a cluster. Each failure becomes one sentence.

A request that one server fails goes to the next, unless it is a write that may have taken effect.
"""

import contextlib
import http.client
import json
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from roost.cli.cluster import Cluster, chosen_namespace, find_cluster
from roost.cli.command import Failure
from roost.cli.connection import ERRORS, cause_of, connect, tls_complaint
from roost.cli.known_servers import known_servers
from roost.cli.output import printable
from roost.model.problem import quoted
from roost.model.server_members import CLUSTER_HEADER, SERVERS_HEADER
from roost.model.text import is_unicode

T = TypeVar("T")

_CONNECT_TIMEOUT_S = 10.0
_CHUNK_BYTES = 2**16
_LONGEST_ERROR_BYTES = 2**16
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
        self._servers = known_servers(self._cluster.address)
        self._timeout_s = timeout_s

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
            answer = self._anywhere(request, lambda at: held.enter_context(self._ask(at, request)))
            while chunk := answer.read1(_CHUNK_BYTES):
                yield chunk

    def upload(self, path: str, chunks: Iterable[bytes], /, **query: object) -> Any:
        """Puts a large body. `chunks` is iterated afresh for each server that is tried."""
        return self._call(_Request("PUT", path, query, chunks, is_endless=True))[0]

    def _call(self, request: _Request) -> tuple[Any, int]:
        def call(address: str) -> tuple[Any, int]:
            with self._ask(address, request) as answer:
                content = answer.read()
            if request.method != "GET" and not content:  # Some of Nomad's writes have no answer.
                content = b"null"
            try:
                return json.loads(content), int(answer.getheader("X-Nomad-Index", "0"))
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
    def _ask(self, address: str, request: _Request) -> Iterator[http.client.HTTPResponse]:
        query = request.query
        if self.namespace != "default":
            query = {"namespace": self.namespace} | query
        target = urlsplit(address).path + request.path
        target += f"?{urlencode({k: _checked(str(v)) for k, v in query.items()})}" if query else ""
        headers = {"X-Nomad-Token": self._cluster.token, "Content-Type": "application/json"}
        with (
            contextlib.closing(self._connect(address)) as connection,
            self._servers.watching(address, connection.sock),
        ):
            try:
                connection.sock.settimeout(None if request.is_endless else self._timeout_s)
                # A server may refuse a large body, and say why, before it has taken all of it.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(request.method, target, request.body, headers)
                answer = connection.getresponse()
                if answer.status not in (HTTPStatus.OK, HTTPStatus.NO_CONTENT):
                    raise self._refusal(address, answer)
                if cluster_id := answer.getheader(CLUSTER_HEADER):
                    self._servers.learn(cluster_id, answer.getheader(SERVERS_HEADER, ""))
                yield answer
            except (OSError, http.client.HTTPException) as error:
                lost = f"lost the server at {address} ({cause_of(error)})"
                doubt = ", so the request may or may not have taken effect"
                raise Unreachable(lost if request.method == "GET" else lost + doubt) from None

    def _connect(self, address: str) -> http.client.HTTPConnection:
        try:
            self._servers.check(address, self._timeout_s)
            return connect(address, min(self._timeout_s, _CONNECT_TIMEOUT_S))
        except ERRORS as error:
            if complaint := tls_complaint(address, error):
                raise _Untrusted(complaint) from None
            raise _Absent(f"{address} ({cause_of(error)})") from None

    def _refusal(self, address: str, answer: http.client.HTTPResponse) -> Failure:
        server = f"the server at {address}"
        text = answer.read(_LONGEST_ERROR_BYTES).decode(errors="replace").strip()
        if not text or not answer.getheader("Content-Type", "text/plain").startswith("text/plain"):
            text = f"{server} answered {answer.status} {answer.reason}"
        message = "\n".join(printable(line.expandtabs(2)) for line in text.splitlines())
        if answer.status == HTTPStatus.FORBIDDEN:
            if message.startswith("Permission denied: "):
                return Forbidden(message)
            complaint = "refused the token" if self._cluster.token else "needs a token"
            return Failure(f"{server} {complaint}; set ROOST_TOKEN to one that it knows")
        if answer.status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS):
            return (_Undelivered if message.startswith(_NO_LEADER) else Unreachable)(message)
        if answer.status == HTTPStatus.CONFLICT:
            return Conflict(message)
        return NotFound(message) if answer.status == HTTPStatus.NOT_FOUND else Failure(message)
