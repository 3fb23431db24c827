"""What an operator says about a node. This module is cheap to import."""

from dataclasses import dataclass, field
from pathlib import Path

from roost.model.allowances import Allowances
from roost.model.credentials import JoinToken
from roost.model.node import ConfiguredVolume


@dataclass(frozen=True)
class NodeConfig:
    """A setting that is None is found out from the machine."""

    server: str  # Or several, with commas.
    token: str = field(repr=False)
    data_dir: Path
    join: JoinToken | None = field(default=None, repr=False)
    ca_file: Path | None = None
    name: str | None = None
    datacenter: str = "dc1"
    node_class: str = ""
    node_pool: str = "default"
    cpu_mhz: int | None = None
    memory_mb: int | None = None
    meta: dict[str, str] = field(default_factory=dict)
    host_volumes: dict[str, ConfiguredVolume] = field(default_factory=dict)
    host_networks: dict[str, str] = field(default_factory=dict)
    """An IPv4 subnet or an interface's name, for each name that a port may ask for."""
    shared_paths: tuple[str, ...] = ()
    """Those that hold the same files on other nodes, beyond the network file systems."""
    enable_raw_exec: bool = False
    pass_env: tuple[str, ...] = ()
    """More of the agent's variables for raw_exec tasks, by names that may hold `*`."""
    allowances: Allowances = field(default_factory=Allowances)
    insecure_registries: tuple[str, ...] = ()
    advertise: str | None = None
    stop_tasks_on_exit: bool = False
    dns: tuple[str, int] | None = None
    """Where the machine itself may ask for names under `consul`."""
