"""Services, as their nodes report them: a name may hold references that only a node can fill."""

from roost.model.record import Record


class ServiceInstance(Record, frozen=True, kw_only=True):
    id: str
    name: str
    provider: str  # "nomad" or "consul". Both are in the one catalogue.
    task: str = ""  # Empty for a group's service.
    address: str
    port: int = 0
    tags: tuple[str, ...] = ()
    canary_tags: tuple[str, ...] = ()  # If there are any, a canary has these instead.
    meta: dict[str, str] = {}
    canary_meta: dict[str, str] = {}
    healthy: bool = True  # None of its checks is failing or pending.


class LabelledReplica(Record, frozen=True, kw_only=True):
    """An instance as a stack's own Traefik is told of it."""

    id: str
    stack: str
    service: str
    number: int
    labels: dict[str, str]
    addresses: dict[str, str]  # By network.
    port: int
