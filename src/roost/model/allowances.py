"""What a container may have only where the node's operator says so."""

import shlex
from typing import Literal, NamedTuple

from msgspec.structs import replace

from roost.model.record import Record

RAW_EXEC_FLAG = "--enable-raw-exec"
MISSING_FLAGS = "missing the flags "
"""How a refusal begins that names all the flags that a node would need."""
PUBLIC_PATHS = ("/etc/localtime", "/etc/timezone", "/usr/share/zoneinfo", "/etc/ssl/certs")
"""Any container may read these."""
PROJECT_FILES = "driver.docker.project_files"
"""The attribute of a node whose release can mount a project's files."""

AdoptedPaths = dict[str, Literal["ro", "rw"]]
"""The node's paths that one stack had under the last release, and keeps without a flag."""


class Need(NamedTuple):
    kind: Literal[
        "privileged", "host-namespaces", "remote-volumes", "capability", "device", "host-path"
    ]
    what: str = ""
    read_only: bool = False

    @property
    def is_public(self) -> bool:
        return self.kind == "host-path" and self.read_only and lies_in(self.what, PUBLIC_PATHS)

    @property
    def flag(self) -> str:
        """The flag of `roost node` that meets it."""
        value = f"{self.what}:ro" if self.read_only else self.what
        return shlex.join([f"--allow-{self.kind}", *filter(None, [value])])


def host_network_flag(name: str) -> str:
    return f"--host-network {shlex.quote(name)}=CIDR"


class Allowances(Record, frozen=True, kw_only=True):
    """Paths are absolute and normal, and each covers all that lies below it."""

    privileged: bool = False  # It covers the rest, which such a container could take anyway.
    host_namespaces: bool = False
    remote_volumes: bool = False
    capabilities: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    host_paths: tuple[str, ...] = ()
    read_only_host_paths: tuple[str, ...] = ()
    adopted: dict[str, AdoptedPaths] = {}  # By stack's key. Only `for_stack` puts them to use.

    def for_stack(self, stack: str) -> "Allowances":
        if not (paths := self.adopted.get(stack)):
            return self
        writable = (path for path, mode in paths.items() if mode == "rw")
        return replace(
            self,
            host_paths=(*self.host_paths, *writable),
            read_only_host_paths=(*self.read_only_host_paths, *paths),
            adopted={stack: paths},
        )

    def meet(self, need: Need) -> bool:
        if self.privileged:
            return True
        match need.kind:
            case "privileged":
                return False
            case "host-namespaces":
                return self.host_namespaces
            case "remote-volumes":
                return self.remote_volumes
            case "capability":
                return bool({need.what, "all"} & set(self.capabilities))
            case "device":
                return lies_in(need.what, self.devices)
            case "host-path":
                readable = self.read_only_host_paths if need.read_only else ()
                return lies_in(need.what, self.host_paths + readable)


def lies_in(path: str, folders: tuple[str, ...]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)
