"""The least that an allocation needs before it is worth trying to place."""

from typing import NamedTuple

import numpy as np

from roost.core.network import pools
from roost.core.place.candidates import Candidates
from roost.core.place.demand import Demand
from roost.core.place.preemption import may_preempt
from roost.core.place.usage import PORTS
from roost.core.place.volumes import access_of, barring_writers
from roost.core.workspace import Workspace
from roost.model.network import INGRESS
from roost.model.shortfall import Lack


class Room(NamedTuple):
    """It names no job, so all jobs that need the same share one. It holds until a node changes."""

    demand: Demand
    nodes: bytes  # A mask of those that admit it.
    networks: tuple[str, ...]
    full_networks: tuple[str, ...]  # As its job's blocked evaluation names them.
    written_volumes: tuple[tuple[str, bool], ...]  # Each name, and whether it must write alone.
    job_type: str
    priority: int

    @classmethod
    def of(cls, candidates: Candidates, priority: int) -> "Room":
        group = candidates.group
        networks = (*group.overlays, *([INGRESS] if group.ingress_ports else ()))
        by_name = (v for v in group.volumes.values() if not (v.is_sticky or v.differs_by_slot))
        return cls(
            candidates.demand,
            candidates.eligible.tobytes(),
            networks,
            tuple(each for each in networks if not pools.free_count(candidates.work, each)),
            tuple((v.source, access_of(v) == "sole-write") for v in by_name if not v.read_only),
            candidates.job.type,
            priority,
        )

    def lack(self, work: Workspace) -> Lack | None:
        """Something without which it surely cannot be placed, even by an eviction."""
        if not all(pools.free_count(work, each) for each in self.networks):
            return "address"
        for name, alone in self.written_volumes:
            if all(any(barring_writers(work, each, alone)) for each in work.volumes_named[name]):
                return "volume"
        if may_preempt(work, self.job_type, self.priority):
            return None
        matrix, size = work.matrix.refresh(), self.demand.resources
        nodes = np.frombuffer(self.nodes, np.bool_)
        if holders := self.demand.port_holders(work, matrix):
            nodes = nodes & ~matrix.rows_mask(each.node_id for each in holders)
            if not nodes.any():
                return "port"
        free = matrix.capacity[:, :PORTS] - matrix.used[:, :PORTS]
        roomy = (free >= (size.cpu_mhz, size.memory_mb, size.disk_mb)).all(axis=1)
        return None if (roomy & nodes).any() else "capacity"
