"""Invariant 2: after everything is removed, nothing is still held."""

from collections.abc import Iterable

from roost.core.step import Core
from roost.model.network import INGRESS, NODE_POOL, address_text
from roost.sim.machine import Machine
from roost.sim.trace import Violation
from roost.state.committed import Committed

_LASTING_TABLES = (
    "clusters",
    "nodes",
    "pools",
    "volumes",
    "networks",
    "namespaces",
    "leases",
    "peers",
    "tokens",
)


def check_nothing_is_left(state: Committed, core: Core, machines: Iterable[Machine]) -> None:
    left = [
        f"{len(table)} {name}"
        for name, table in state.by_name.items()
        if len(table) and name not in _LASTING_TABLES
    ]
    left += [f"the volume {v.spec.name}" for v in state.volumes if v.origin != "configured"]
    left += [f"the network {each.name}" for each in state.networks if each.name != INGRESS]
    own = {(NODE_POOL, peer.address) for peer in state.peers}
    left += [
        f"the address {address_text(each.address)} of {each.pool}"
        for each in state.leases
        if each.state != "free" and (each.pool, each.address) not in own
    ]
    if core.work.matrix.refresh().used.any():
        left.append("room that the scheduler counts as used")
    for machine in machines:
        left += [f"the run {run} on {machine.name}" for run in machine.keeper.runs]
        left += [f"the files of {id[:4]} on {machine.name}" for id in machine.store.allocations]
        left += [f"the interface of {id[:4]} on {machine.name}" for id in machine.kernel.interfaces]
    if left:
        raise Violation("invariant 2", f"everything was removed, except {', '.join(left)}")
