"""Which server a command talks to, and with which token.

The environment decides. Where it names no address, a running `roost dev` does: it keeps a private
file locked for as long as it lives, so a file that anyone can lock is stale. The token in such a
file goes to the address in that file and nowhere else.
"""

import contextlib
import fcntl
import ipaddress
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import click

from roost.cli.command import Failure
from roost.model.problem import quoted

DEFAULT_ADDRESS = "http://127.0.0.1:4646"


class Cluster(NamedTuple):
    address: str  # Or several, with commas.
    token: str


def chosen_namespace() -> str:
    """From the running command's --namespace, else from the environment."""
    return (
        namespace_flag()
        or os.environ.get("ROOST_NAMESPACE")
        or os.environ.get("NOMAD_NAMESPACE")
        or "default"
    )


def namespace_flag() -> str | None:
    context = click.get_current_context(silent=True)
    return context.meta.get("namespace") if context else None


def find_cluster(address: str | None = None) -> Cluster:
    """The cluster at `address`, or else the one that the environment or `roost dev` names."""
    address = address or os.environ.get("ROOST_ADDR") or os.environ.get("NOMAD_ADDR")
    if not address and (newest := next(_dev_clusters(), None)):
        return newest
    address = ",".join(map(as_url, (address or DEFAULT_ADDRESS).split(",")))
    token = token_in("ROOST_TOKEN") or token_in("NOMAD_TOKEN")
    if token:
        return Cluster(address, token)
    return next((dev for dev in _dev_clusters() if dev.address == address), Cluster(address, ""))


def token_in(variable: str) -> str | None:
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise Failure(f"{variable} holds characters that no token has")
    return token or None


def authority_file() -> Path | None:
    path = os.environ.get("ROOST_CACERT") or os.environ.get("NOMAD_CACERT")
    return Path(path) if path else None


def tls_server_name() -> str | None:
    name = os.environ.get("ROOST_TLS_SERVER_NAME") or os.environ.get("NOMAD_TLS_SERVER_NAME")
    return name or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def as_url(address: str) -> str:
    url = address.strip()
    url = url if "://" in url else f"http://{url}"
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        is_plain = all("!" <= character <= "~" and character not in "?#@" for character in url)
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    raise Failure(f'{quoted(address)} is not a server\'s address such as "{DEFAULT_ADDRESS}"')


@contextlib.contextmanager
def announced(cluster: Cluster) -> Iterator[None]:
    """Let this user's other terminals find `cluster`. Raises OSError if there is no place."""
    folder = _dev_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{os.urandom(8).hex()}.json"
    # Locked before it has its name, or a reader would remove it as stale.
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            json.dump(cluster._asdict(), file)
            file.flush()
            draft.rename(path)
            yield
        finally:
            draft.unlink(missing_ok=True)
            path.unlink(missing_ok=True)


def state_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(state, "roost")


def is_private(status: os.stat_result) -> bool:
    """Whether the file is this user's, and closed to all others."""
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def _dev_folder() -> Path:
    return state_folder() / "dev"


def _dev_clusters() -> Iterator[Cluster]:
    """This user's running `roost dev` clusters, newest first."""
    found = []
    with contextlib.suppress(OSError):
        for path in _dev_folder().glob("*.json"):
            with contextlib.suppress(OSError, ValueError, TypeError), path.open() as file:
                status = os.fstat(file.fileno())
                if not _is_locked(file.fileno()):
                    path.unlink()
                elif is_private(status):
                    found.append((status.st_mtime_ns, Cluster(**json.load(file))))
    return (cluster for _, cluster in sorted(found, reverse=True))


def _is_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
