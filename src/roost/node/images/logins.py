"""The node's own logins, from the files and helpers that `docker login` and `podman login` use."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from roost.node.images.names import DOCKER_HUB, Name, canonical_registry
from roost.node.images.request import ImageError, Login
from roost.node.images.tools import ToolFailed, file_in_memory, run_tool

_HUB_IN_HELPERS = "https://index.docker.io/v1/"
_TOKEN_USER = "<token>"
# Where the usual helpers find their own logins: the clouds', the desktop's keyring, and pass.
_FOR_HELPERS = (
    *("AWS_*", "AZURE_*", "CLOUDSDK_*", "GOOGLE_*", "VAULT_*"),
    *("DBUS_SESSION_BUS_ADDRESS", "GNUPGHOME", "PASSWORD_STORE_*"),
)


class _Entry(msgspec.Struct):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _File(msgspec.Struct, rename="camel"):
    auths: dict[str, _Entry] | None = None
    cred_helpers: dict[str, str] | None = None
    creds_store: str | None = None


class _Answer(msgspec.Struct, rename="pascal"):
    username: str
    secret: str


def usual_auth_files(environment: Mapping[str, str] = os.environ) -> list[Path]:
    home = environment.get("HOME") or os.path.expanduser("~")  # noqa: PTH111 (Path.home may raise)
    runtime = environment.get("XDG_RUNTIME_DIR")
    paths = [
        environment.get("REGISTRY_AUTH_FILE"),
        f"{runtime}/containers/auth.json"
        if runtime
        else f"/run/containers/{os.getuid()}/auth.json",
        f"{environment.get('XDG_CONFIG_HOME') or f'{home}/.config'}/containers/auth.json",
        f"{environment.get('DOCKER_CONFIG') or f'{home}/.docker'}/config.json",
    ]
    return [Path(path) for path in paths if path]


async def find_login(name: Name, files: Sequence[Path]) -> Login | None:
    """The first file that has one wins. They are read each time, so a new login counts at once."""
    for path in files:
        file = _read(path)
        helpers = {canonical_registry(key): each for key, each in (file.cred_helpers or {}).items()}
        helper = helpers.get(name.registry, file.creds_store)
        login = await _ask_helper(helper, name.registry) if helper else None
        if login := login or _written_login(file, name, path):
            return login
    return None


def basic_credentials(login: Login) -> str:
    return base64.b64encode(f"{login.username}:{login.password}".encode()).decode()


def as_auth_file(registry: str, login: Login) -> bytes:
    entry = {"auth": basic_credentials(login), "identitytoken": login.identity_token}
    return msgspec.json.encode({"auths": {registry: entry}})


def _read(path: Path) -> _File:
    try:
        return msgspec.json.decode(path.read_bytes().strip() or b"{}", type=_File)
    except (FileNotFoundError, NotADirectoryError):
        return _File()
    except OSError as error:
        raise ImageError(f"the node's logins in {path} cannot be read: {error.strerror}") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise ImageError(f"the node's logins in {path} are not valid: {error}") from None


def _written_login(file: _File, name: Name, path: Path) -> Login | None:
    """That of the longest key which covers the name. Podman's keys may name a namespace."""
    scopes = {_scope(key): entry for key, entry in (file.auths or {}).items() if entry != _Entry()}
    covering = [each for each in scopes if f"{name.registry}/{name.repository}/".startswith(each)]
    if not covering:
        return None
    entry = scopes[max(covering, key=len)]
    if not entry.auth:
        return Login(entry.username, entry.password, entry.identitytoken)
    try:
        username, password = base64.b64decode(entry.auth).decode().split(":", 1)
    except ValueError:
        raise ImageError(
            f"the node's login for {name.registry} in {path} is not USER:PASSWORD in base64"
        ) from None
    return Login(username, password, entry.identitytoken)


def _scope(key: str) -> str:
    namespace = "" if "://" in key else key.partition("/")[2].strip("/")
    return f"{canonical_registry(key)}/{namespace}".rstrip("/") + "/"


async def _ask_helper(helper: str, registry: str) -> Login | None:
    program = f"docker-credential-{helper}"
    if not re.fullmatch(r"[\w.-]+", helper):
        raise ImageError(f'the node\'s logins name "{program}", which is no name of a program')
    server = _HUB_IN_HELPERS if registry == DOCKER_HUB else registry
    # What a helper prints may be a secret, so none of it is passed on.
    try:
        with file_in_memory(server.encode()) as question:
            output = await run_tool(
                program, "get", folder=Path("/"), stdin=question, variables=_FOR_HELPERS
            )
        answer = msgspec.json.decode(output, type=_Answer)
    except ToolFailed as failure:
        if "credentials not found" in str(failure):
            return None
        raise ImageError(
            f"{program} failed to give a login for {registry}", transient=True
        ) from None
    except (ValueError, msgspec.DecodeError):
        raise ImageError(f"{program} answered with something other than a login") from None
    if answer.username == _TOKEN_USER:
        return Login(identity_token=answer.secret)
    return Login(answer.username, answer.secret) if answer.secret else None
