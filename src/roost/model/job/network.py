"""A group's network and its ports."""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Deprecated,
    Hcl,
    LabelText,
)
from roost.model.ports import PortRange


class Port(Block, frozen=True, kw_only=True):
    label: LabelText = ""
    value: Annotated[int, Hcl("static")] = 0
    to: int = 0
    host_network: str = "default"
    ignore_collision: bool = False

    # Nomad has neither of these two.
    protocol: str = ""
    """Empty for TCP and UDP alike."""
    count: int = 1
    """Of a range of static ports, which begins at `value` and at `to`."""

    @property
    def span(self) -> PortRange:
        return PortRange(self.value, self.value + self.count - 1, self.protocol)

    @property
    def is_ingress(self) -> bool:
        return self.host_network == "ingress"

    @property
    def is_exclusive(self) -> bool:
        """A static port of the node, which no other allocation there may have."""
        return self.value > 0 and not (self.is_ingress or self.ignore_collision)


class Dns(Block, frozen=True, kw_only=True):
    servers: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


class Cni(Block, frozen=True, kw_only=True):
    args: dict[str, str] = field(default_factory=dict)


class Network(Block, frozen=True, kw_only=True):
    """A job file's `port` is reserved if it has `static`, and dynamic otherwise."""

    mode: str = ""
    """Empty means "host"."""
    reserved_ports: Annotated[tuple[Port, ...], Hcl("reserved_ports")] = ()
    dynamic_ports: Annotated[tuple[Port, ...], Hcl("port")] = ()
    hostname: str = ""
    aliases: tuple[str, ...] = ()
    """More names for the group on this overlay network alone. Nomad has no such setting."""
    address: str = ""
    """The one address that the group has on this overlay network. Nomad has no such setting."""
    dns: Dns | None = None
    cni: Cni | None = None
    device: str = ""
    cidr: str = ""
    ip: str = ""
    mbits: Annotated[int, Deprecated("remove it")] = field(default=0, name="MBits")


Networks = Annotated[tuple[Network, ...], Hcl("network")]
