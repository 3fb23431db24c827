"""A cluster's servers, as nodes and operators find them: one, or three on a shared store."""

from collections.abc import Sequence
from random import Random

from roost.model.record import MILLISECOND
from roost.protocol.leader_lease import LeaderLease
from roost.sim.clock import Clock, Stopwatch, WallClock
from roost.sim.replicated_server import CouncilWitness, ReplicatedServer
from roost.sim.scenario import LEASE_NS, Scenario
from roost.sim.server import Server
from roost.sim.store import SharedStore
from roost.sim.trace import Trace

_BEAT_NS = LeaderLease(LEASE_NS, 0).renewal_interval_ns


class Servers:
    def __init__(self, wall: WallClock, members: Sequence[Server]) -> None:
        self._wall, self.members = wall, members

    @property
    def alone(self) -> bool:
        return len(self.members) == 1

    @property
    def leader(self) -> Server | None:
        return next((each for each in self.members if each.leads), None)

    @property
    def newest(self) -> Server:
        """The leader, or else the server that knows most."""
        return self.leader or max(self.members, key=lambda each: each.state.index)

    @property
    def calm(self) -> bool:
        """Whether nothing can change hands."""
        return True

    def keep_time(self) -> None:
        """Call before each event."""

    def jump(self, by_ns: int) -> None:
        self._wall.jump(by_ns)
        for each in self.members:
            each.process.run(each.wake)


class _ThreeServers(Servers):
    """While every renewal would succeed, none is made, and the time of leases stands still."""

    members: Sequence[ReplicatedServer]

    def __init__(
        self,
        clock: Clock,
        random: Random,
        trace: Trace,
        scenario: Scenario,
        witness: CouncilWitness,
    ) -> None:
        self._clock, self._random = clock, random
        wall, time = WallClock(clock), Stopwatch(clock)
        self._time, self._store = time, SharedStore(time, self._tell_watchers)
        members = [
            ReplicatedServer(name, clock, random, trace, scenario, witness, self._store, time, wall)
            for name in ("s0", "s1", "s2")
        ]
        super().__init__(wall, members)

    @property
    def calm(self) -> bool:
        return not self._time.running

    def keep_time(self) -> None:
        if self.calm and not self._all_at_ease():
            self._time.start()
            self._clock.after(0, self._beat)

    def _all_at_ease(self) -> bool:
        return self.leader is not None and all(each.at_ease for each in self.members)

    def _beat(self) -> None:
        self._store.expire()
        if self._all_at_ease():
            self._time.stop()
            self._tell_watchers()
            return
        for each in self.members:
            each.beat()
        self._clock.after(_BEAT_NS, self._beat)

    def _tell_watchers(self) -> None:
        """Now and then a watch lags, so that a standby is elected before it has heard all."""
        for each in self.members:
            longest_ns = (1500 if self._random.random() < 0.3 else 50) * MILLISECOND
            self._clock.after(self._random.randrange(longest_ns), each.watch)


def servers_of(
    clock: Clock, random: Random, trace: Trace, scenario: Scenario, witness: CouncilWitness
) -> Servers:
    if "servers" in scenario.features:
        return _ThreeServers(clock, random, trace, scenario, witness)
    wall = WallClock(clock)
    return Servers(wall, [Server(clock, random, trace, scenario, witness, wall)])
