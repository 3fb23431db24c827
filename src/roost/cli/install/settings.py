"""A service's file in /etc/roost. What the operator wrote there stays, and the rest is added."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from roost.cli.cluster import Cluster, token_in
from roost.cli.command import Failure
from roost.cli.daemon.config_file import apply_config
from roost.cli.install.services import Service
from roost.cli.root import roost
from roost.model.problem import quoted
from roost.model.text import decode
from roost.server.auth import TOKEN_FILE


class Settings:
    """Raises Failure, with its line, for a mistake that would keep the service from starting."""

    def __init__(self, service: Service, path: Path | None = None) -> None:
        self.service, self.path = service, path or service.settings_file
        self._text = ""
        self._added: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        if self.path.exists():
            _check(service.role, self.path)
            self._text = decode(self.path.read_bytes())
            self._values = tomllib.loads(self._text)
        self.add({"data-dir": str(service.usual_data_dir)})

    def get(self, key: str) -> str:
        return str(self._values.get(key) or "")

    def add(self, defaults: Mapping[str, str]) -> None:
        missing = {key: value for key, value in defaults.items() if key not in self._values}
        self._added |= missing
        self._values |= missing

    def require(self, key: str, value: str) -> None:
        """For a flag of `roost install`, which must not be overruled in silence."""
        self.add({key: value})
        if self.get(key) != value:
            raise Failure(
                f"{self.path} sets {key} to {quoted(self.get(key))}, not to {quoted(value)}; "
                "change it there"
            )

    def local_cluster(self) -> Cluster:
        """That of a server. The token is empty if the operator keeps it elsewhere."""
        ca_file, token_file = self.data_dir / "ca.pem", self.data_dir / TOKEN_FILE
        has_tls = ca_file.exists() and not self.get("no-tls")
        address = f"{'https' if has_tls else 'http'}://{self.get('advertise') or self.get('bind')}"
        token = token_file.read_text().strip() if token_file.exists() else token_in("ROOST_TOKEN")
        return Cluster(address, token or "", ca_file if has_tls else None)

    @property
    def data_dir(self) -> Path:
        return self.path.parent / Path(self.get("data-dir")).expanduser()

    @property
    def is_changed(self) -> bool:
        return bool(self._added)

    @property
    def text(self) -> str:
        """New keys go first, where no table of the operator's can take them in."""
        added = "".join(f"{key} = {json.dumps(value)}\n" for key, value in self._added.items())
        heading = f"# The keys are the flags that `roost {self.service.role} --help` lists.\n"
        return added + self._text if self._text else heading + added


def _check(role: str, path: Path) -> None:
    command = roost.get_command(click.Context(roost), role)
    if command is None:
        raise ValueError(f"{role} is no command")
    own = next(param for param in command.params if param.name == "config")
    apply_config(click.Context(command), own, path)
