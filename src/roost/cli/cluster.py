"""Which server a command talks to, and with which token.

The environment decides. Where it names no address, a running `roost dev` does: it keeps a private
file locked for as long as it lives, so a file that anyone can lock is stale. The token in such a
file goes to the address in that file and nowhere else. The same holds for a saved cluster, which
comes last, so that trying an example on `roost dev` never changes a real cluster.
"""

import contextlib
import fcntl
import ipaddress
import json
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import click

from roost.cli.command import Failure
from roost.cli.saved_clusters import FILE, SavedClusters
from roost.cli.saved_clusters import Cluster as Cluster
from roost.model.problem import quoted

DEFAULT_ADDRESS = "http://127.0.0.1:4646"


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
    """The one at `address`, or else that of the environment, `roost dev` or `roost cluster use`."""
    found = find_unsaved_cluster(address)
    if address or _address_in_environment():
        if found.token and (found.ca_file or "https:" not in found.address):
            return found
        saved = SavedClusters(clusters_file()).at(found.address)
        saved = saved and saved._replace(address=found.address)
    elif name := os.environ.get("ROOST_CLUSTER"):
        saved = SavedClusters(clusters_file()).named(name)
    elif next(_dev_clusters(), None):
        return found
    else:
        clusters = SavedClusters(clusters_file())
        saved = clusters.by_name.get(clusters.current)
    if saved is None:
        return found
    token, ca_file = token_in_environment(), authority_in_environment()
    return Cluster(saved.address, token or saved.token, ca_file or saved.ca_file)


def find_unsaved_cluster(address: str | None = None) -> Cluster:
    """For nodes, which must not join a cluster, as its administrator, because it is in use."""
    address, ca_file = address or _address_in_environment(), authority_in_environment()
    if not address and (newest := next(_dev_clusters(), None)):
        return newest
    address = ",".join(map(as_url, (address or DEFAULT_ADDRESS).split(",")))
    if token := token_in_environment():
        return Cluster(address, token, ca_file)
    tokenless = Cluster(address, "", ca_file)
    return next((dev for dev in _dev_clusters() if dev.address == address), tokenless)


def overriding_choice() -> str | None:
    """What comes before the saved cluster that is in use, if anything does."""
    variables = ("ROOST_ADDR", "NOMAD_ADDR", "ROOST_CLUSTER")
    if variable := next(filter(os.environ.get, variables), None):
        return variable
    return "a running `roost dev`" if next(_dev_clusters(), None) else None


def _address_in_environment() -> str | None:
    return os.environ.get("ROOST_ADDR") or os.environ.get("NOMAD_ADDR")


def token_in_environment() -> str | None:
    return token_in("ROOST_TOKEN") or token_in("NOMAD_TOKEN")


def token_in(variable: str) -> str | None:
    return as_token(os.environ.get(variable, ""), variable)


def as_token(text: str, source: str) -> str | None:
    token = text.strip()
    if not (token.isascii() and token.isprintable()):
        raise Failure(f"{source} holds characters that no token has")
    return token or None


def authority_file() -> Path | None:
    """The one that commands trust."""
    return authority_in_environment() or find_cluster().ca_file


def authority_in_environment() -> Path | None:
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
            json.dump({"address": cluster.address, "token": cluster.token}, file)
            file.flush()
            draft.rename(path)
            yield
        finally:
            draft.unlink(missing_ok=True)
            path.unlink(missing_ok=True)


def state_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(state, "roost")


def clusters_file(home: str = "~") -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser(f"{home}/.config")  # noqa: PTH111
    return folder / FILE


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
