"""Tries a check once: at its service's endpoint, or inside a task.

A probe uses no proxy, cookie or kept connection, follows redirects only within that host, and reads
a bounded part of the answer. With the provider "nomad" any status below 400 passes; with "consul"
2xx passes and 429 is a warning. A script passes with 0, and warns with 1; a container's own check
knows no warning.
"""

import asyncio
import os
import socket
from pathlib import Path
from typing import NamedTuple

import aiohttp
from msgspec.structs import replace
from yarl import URL

from roost.host.trust import trust_for
from roost.model.duration import format_duration
from roost.model.network import address_text
from roost.model.problem import quoted
from roost.model.record import SECOND
from roost.node.network.netns import socket_in
from roost.node.tasks.interpolation import Scope, UnknownReference
from roost.node.tasks.task_exec import CannotEnter, run_in_task
from roost.runner.container_check import CONTAINER
from roost.runner.endpoints import endpoint
from roost.runner.events import CheckStatus, Probe, Probed

MAX_OUTPUT_BYTES = 3 * 1024
_MAX_REDIRECTS = 10
_SCRIPT_STATUS: dict[int, CheckStatus] = {0: "passing", 1: "warning"}
_CONTAINER_STATUS: dict[int, CheckStatus] = {0: "passing"}
_REDIRECTS = (301, 302, 303, 307, 308)


class _Outcome(NamedTuple):
    status: CheckStatus
    output: str
    status_code: int = 0


async def try_check(probe: Probe, scope: Scope, namespace: Path | None = None) -> Probed:
    """Whatever goes wrong is the check's failure."""
    check = probe.check
    try:
        async with asyncio.timeout(check.timeout_ns / SECOND):
            host, port, namespace = _target(probe, scope, namespace)
            if check.type == "http":
                outcome = await _request(probe, scope, _url(probe, scope, host, port), namespace)
            else:
                outcome = await _connect(host, port, namespace)
    except TimeoutError:
        outcome = _Outcome("critical", f"No answer within {format_duration(check.timeout_ns)}")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        outcome = _Outcome("critical", _cause(error))
    return Probed(probe.assignment.id, probe.number, *outcome)


async def try_script(probe: Probe, scope: Scope, data_dir: Path) -> Probed:
    check = probe.check
    is_own = check.type == CONTAINER
    fill = scope.fill_config if is_own else scope.fill_known
    try:
        argv = [fill(word) for word in (check.command, *check.args)]
        ran = await run_in_task(data_dir, probe.run, argv, check.timeout_ns, MAX_OUTPUT_BYTES)
    except (CannotEnter, UnknownReference) as error:
        return Probed(probe.assignment.id, probe.number, "critical", str(error))
    if ran.exit_code is None:
        outcome = _Outcome("critical", f"Not finished within {format_duration(check.timeout_ns)}")
    else:
        status = (_CONTAINER_STATUS if is_own else _SCRIPT_STATUS).get(ran.exit_code, "critical")
        outcome = _Outcome(status, ran.output or f"Exited with {ran.exit_code}")
    return Probed(probe.assignment.id, probe.number, *outcome)


def _target(probe: Probe, scope: Scope, namespace: Path | None) -> tuple[str, int, Path | None]:
    """With the namespace to connect from, if any."""
    label = scope.fill_known(probe.check.port or probe.service.port)
    about = (probe.assignment, probe.job.groups[0], probe.address, probe.task, probe.service)
    found = endpoint(*about, replace(probe.check, port=label))
    if not found.port:
        raise ValueError(f"The allocation has no port {quoted(label)}")
    if found.inner_port and namespace:
        return address_text(probe.address), found.inner_port, namespace
    return scope.fill_known(found.address) or scope.node.address, found.port, None


def _socket(family: int, namespace: Path | None) -> socket.socket:
    return socket_in(namespace, family, socket.SOCK_STREAM) if namespace else socket.socket(family)


async def _connect(host: str, port: int, namespace: Path | None) -> _Outcome:
    try:
        with _socket(socket.AF_INET6 if ":" in host else socket.AF_INET, namespace) as connection:
            connection.setblocking(False)
            await asyncio.get_running_loop().sock_connect(connection, (host, port))
    except OSError as error:
        return _Outcome("critical", _unreachable(host, port, error))
    return _Outcome("passing", f"Connected to {host} port {port}")


def _url(probe: Probe, scope: Scope, host: str, port: int) -> URL:
    scheme = scope.fill_known(probe.check.protocol).lower() or "http"
    if scheme not in ("http", "https"):
        raise ValueError(f'The protocol {quoted(scheme)} is neither "http" nor "https"')
    # After the slash nothing can name another host. A URL drops line breaks unless they are quoted.
    path = scope.fill_known(probe.check.path).removeprefix("/")
    path = path.translate({ord(each): f"%{ord(each):02X}" for each in "\t\r\n"})
    return URL(f"{URL.build(scheme=scheme, host=host, port=port)}/{path}")


async def _request(probe: Probe, scope: Scope, url: URL, namespace: Path | None) -> _Outcome:
    check, fill = probe.check, scope.fill_known
    method, body = fill(check.method) or "GET", fill(check.body).encode()
    headers = [(fill(name), fill(each)) for name, values in check.header.items() for each in values]
    for name, value in headers:
        if ":" in name or not f"{name}{value}".replace("\t", " ").isprintable():
            raise ValueError(f"The header {quoted(name)} holds a character that no header may")
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(socket_factory=lambda found: _socket(found[0], namespace)),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        auto_decompress=False,
        skip_auto_headers=("Accept-Encoding", "Content-Type"),
    ) as http:
        for _ in range(1 + _MAX_REDIRECTS):
            async with http.request(
                method,
                url,
                headers=headers,
                data=body or None,
                allow_redirects=False,
                ssl=not check.tls_skip_verify and trust_for(str(url)),
                server_hostname=(url.scheme == "https" and fill(check.tls_server_name)) or None,
            ) as response:
                code, location = response.status, response.headers.get("Location")
                status = _status(code, probe.service.provider)
                if code not in _REDIRECTS or location is None:
                    output = "" if status == "passing" else await _beginning(response)
                    return _Outcome(status, output or _text(response.reason or ""), code)
            target = url.join(URL(location))
            if target.host != url.host or target.scheme not in ("http", "https"):
                return _Outcome(status, "Redirected to another host, which is not asked", code)
            url = target
            if code <= 303 and method != "HEAD":
                method, body = "GET", b""
    return _Outcome("critical", f"Redirected more than {_MAX_REDIRECTS} times", code)


def _status(code: int, provider: str) -> CheckStatus:
    if provider == "nomad":
        return "passing" if code < 400 else "critical"
    return "passing" if 200 <= code < 300 else "warning" if code == 429 else "critical"


async def _beginning(response: aiohttp.ClientResponse) -> str:
    try:
        data = await response.content.readexactly(MAX_OUTPUT_BYTES)
    except asyncio.IncompleteReadError as short:
        data = short.partial
    return data.decode(errors="replace")


def _text(raw: str) -> str:
    """aiohttp keeps bytes that are not UTF-8 as surrogates, which no message can carry."""
    return raw.encode(errors="replace")[:MAX_OUTPUT_BYTES].decode(errors="ignore")


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorError) and not isinstance(
        error, aiohttp.ClientSSLError
    ):
        return _unreachable(error.host, error.port, error.os_error)
    return _text(str(error)) or type(error).__name__


def _unreachable(host: str, port: int | None, error: OSError) -> str:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    return f"Cannot connect to {host} port {port}: {cause}"
