"""Requests to the server. Each failure becomes one sentence.

It uses the standard library's `http.client`, which is quick to import and follows no redirect, so
the token goes only where it was meant to. Proxies are honoured, except for loopback.
"""

import base64
import contextlib
import http.client
import json
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from roost.cli.cluster import Cluster, chosen_namespace, find_cluster, is_loopback
from roost.cli.command import Failure
from roost.cli.output import printable

_CONNECT_TIMEOUT_S = 10.0
_CHUNK_BYTES = 2**16
_LONGEST_ERROR_BYTES = 2**16


class Unreachable(Failure):
    """The server did not answer, or cannot serve at the moment."""


class NotFound(Failure):
    """The server has no such thing."""


class Conflict(Failure):
    """What was to be changed is not at the index that the request named."""


def route(*segments: str) -> str:
    """The path under /v1 with these segments, which may hold any text."""
    return "/v1/" + "/".join(quote(part, safe="", errors="replace") for part in segments)


class Client:
    """Its requests are about one namespace: `namespace`, else the one that the user chose."""

    def __init__(
        self, cluster: Cluster | None = None, timeout_s: float = 120, namespace: str = ""
    ) -> None:
        self.namespace = namespace or chosen_namespace()
        self._cluster = cluster or find_cluster()
        self._timeout_s = timeout_s

    def get(self, path: str, /, **query: object) -> Any:
        return self._call("GET", path, query)[0]

    def put(self, path: str, body: object, /, **query: object) -> Any:
        return self._call("PUT", path, query, json.dumps(body).encode())[0]

    def delete(self, path: str, /, **query: object) -> Any:
        return self._call("DELETE", path, query)[0]

    def get_after(self, path: str, index: int, wait: str = "500ms") -> tuple[Any, int]:
        """A blocking query: the answer and its index, once that is past `index` or after `wait`."""
        return self._call("GET", path, {"index": index, "wait": wait})

    def get_when(self, path: str, is_so: Callable[[Any], bool]) -> Any:
        """The first answer of which `is_so` holds."""
        answer, index = self.get_after(path, 0)
        while not is_so(answer):
            answer, index = self.get_after(path, index)
        return answer

    def stream(self, path: str, /, **query: object) -> Iterator[bytes]:
        """The answer's bytes as they come, for however long that takes."""
        with self._answer("GET", path, query, None, None) as answer:
            while chunk := answer.read1(_CHUNK_BYTES):
                yield chunk

    def _call(
        self, method: str, path: str, query: dict[str, object], body: bytes | None = None
    ) -> tuple[Any, int]:
        with self._answer(method, path, query, body, self._timeout_s) as answer:
            content = answer.read()
        if method != "GET" and not content:  # Some of Nomad's writes have no answer.
            content = b"null"
        try:
            return json.loads(content), int(answer.getheader("X-Nomad-Index", "0"))
        except ValueError:
            raise Failure(f"what answers at {self._cluster.address} is no Roost server") from None

    @contextlib.contextmanager
    def _answer(
        self,
        method: str,
        path: str,
        query: dict[str, object],
        body: bytes | None,
        timeout_s: float | None,
    ) -> Iterator[http.client.HTTPResponse]:
        address = self._cluster.address
        if self.namespace != "default":
            query = {"namespace": self.namespace} | query
        target = f"{path}?{urlencode(query, errors='replace')}" if query else path
        headers = {"X-Nomad-Token": self._cluster.token, "Content-Type": "application/json"}
        try:
            connection = _connect(urlsplit(address), min(self._timeout_s, _CONNECT_TIMEOUT_S))
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Unreachable(
                f"cannot reach a server at {address} ({_cause(error)}); "
                "start one with `roost dev`, or set ROOST_ADDR"
            ) from None
        with contextlib.closing(connection):
            try:
                connection.sock.settimeout(timeout_s)
                connection.request(method, urlsplit(address).path + target, body, headers)
                answer = connection.getresponse()
                if answer.status not in (HTTPStatus.OK, HTTPStatus.NO_CONTENT):
                    raise self._refusal(answer)
                yield answer
            except (OSError, http.client.HTTPException) as error:
                raise Unreachable(f"lost the server at {address} ({_cause(error)})") from None

    def _refusal(self, answer: http.client.HTTPResponse) -> Failure:
        server = f"the server at {self._cluster.address}"
        if answer.status == HTTPStatus.FORBIDDEN:
            complaint = "refused the token" if self._cluster.token else "needs a token"
            return Failure(f"{server} {complaint}; set ROOST_TOKEN to one that it knows")
        text = answer.read(_LONGEST_ERROR_BYTES).decode(errors="replace").strip()
        if not text or not answer.getheader("Content-Type", "text/plain").startswith("text/plain"):
            text = f"{server} answered {answer.status} {answer.reason}"
        message = "\n".join(printable(line.expandtabs(2)) for line in text.splitlines())
        if answer.status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS):
            return Unreachable(message)
        if answer.status == HTTPStatus.CONFLICT:
            return Conflict(message)
        return NotFound(message) if answer.status == HTTPStatus.NOT_FOUND else Failure(message)


def _cause(error: Exception) -> str:
    if isinstance(error, http.client.IncompleteRead):
        return "its answer was cut short"
    return printable(getattr(error, "strerror", None) or str(error))


def _connect(url: SplitResult, timeout_s: float) -> http.client.HTTPConnection:
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    proxy = _proxy_for(url)
    if proxy is None:
        connection = kind(url.netloc, timeout=timeout_s)
    else:
        connection = kind(proxy.hostname or "", proxy.port or 80, timeout=timeout_s)
        login = unquote(proxy.netloc.rpartition("@")[0]).encode()
        basic = {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}
        connection.set_tunnel(url.netloc, headers=basic if login else None)
    connection.connect()
    return connection


def _proxy_for(url: SplitResult) -> SplitResult | None:
    if is_loopback(url.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(url.netloc):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")
