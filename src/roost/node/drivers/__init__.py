"""Drivers. Each turns a task's `config` into a command for the keeper to run."""

from roost.node.config import NodeConfig
from roost.node.drivers.driver import Driver
from roost.node.drivers.raw_exec import RawExec


def available_drivers(config: NodeConfig) -> dict[str, Driver]:
    """Every driver, by name. One that this node cannot use says why in its status."""
    return {"raw_exec": RawExec(config.enable_raw_exec)}
