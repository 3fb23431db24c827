"""One simulated cluster: its servers, its machines, the checkers, and the time that they share.

Heartbeats and leases matter only while a node is out of touch or a server is in trouble. So the
servers' steady clocks, and with them their timers, run only then, and a calm hour costs nothing.
"""

from functools import partial
from random import Random

from roost.model.record import HOUR, MINUTE, SECOND
from roost.sim.checkers.checker import Evidence
from roost.sim.checkers.panel import Panel
from roost.sim.clock import Clock, Stopwatch, WallClock
from roost.sim.keeper import Keeper
from roost.sim.kernel import Kernel
from roost.sim.machine import Machine
from roost.sim.scenario import Scenario
from roost.sim.server import Surroundings
from roost.sim.servers import Servers
from roost.sim.trace import Trace, Violation
from roost.sim.transfers import Transfers

_PULSE_NS = 2 * SECOND
_LOOK_INTERVAL_NS = SECOND // 4  # To look for trouble before every event took 3% of a run.
_CALM_NS = HOUR + MINUTE  # Longer than any delay before a retry.
_MOST_EVENTS = 30_000


class World:
    def __init__(self, scenario: Scenario, random: Random, clock: Clock, trace: Trace) -> None:
        self.scenario, self.random, self.clock, self.trace = scenario, random, clock, trace
        keepers: dict[str, Keeper] = {}
        kernels: dict[str, Kernel] = {}
        self.troubled: set[str] = set()
        evidence = Evidence(trace, Random(random.getrandbits(64)), keepers, kernels, self.troubled)
        panel = Panel(evidence, "overlay" in scenario.features)
        self._time = Stopwatch(clock)
        around = Surroundings(scenario, clock, WallClock(clock), self._time, random, trace, panel)
        self.servers = Servers(around)
        evidence.servers.extend(self.servers.members)
        self.machines = [Machine(n, clock, random, trace, self.servers) for n in scenario.nodes]
        for machine in self.machines:
            keepers[machine.name], kernels[machine.name] = machine.keeper, machine.kernel
            machine.kernel.on_change, machine.on_signal = panel.rewired, panel.signalled
            machine.keeper.on_start = panel.started
            machine.keeper.storage.on_loss = partial(panel.data_deleted, machine.keeper)
        by_name = {each.name: each for each in self.machines}
        self.transfers = Transfers(self.servers, by_name, clock, random)
        for server in self.servers.members:
            server.on_commit = self.transfers.follow
        self._events = self._look_ns = 0

    def run_for(self, duration_ns: int) -> None:
        end_ns = self.clock.now_ns + duration_ns
        while self._run_next(end_ns):
            pass
        self.clock.now_ns = end_ns

    def settle(self) -> None:
        """Run until nothing is due for a long time."""
        while self._run_next(self.clock.now_ns + _CALM_NS):
            pass

    def _run_next(self, latest_ns: int) -> bool:
        next_ns = self.clock.next_ns
        if not self._time.running and (next_ns is None or next_ns > min(self._look_ns, latest_ns)):
            self._look_for_trouble()
            next_ns = self.clock.next_ns
        if next_ns is None or next_ns > latest_ns:
            return False
        self._events += 1
        if self._events > _MOST_EVENTS:
            raise Violation("convergence", "the cluster never comes to rest")
        self.clock.run_next()
        return True

    def _look_for_trouble(self) -> None:
        self._look_ns = self.clock.now_ns + _LOOK_INTERVAL_NS
        if not self._all_in_touch():
            self._time.start()
            self.servers.clocks_changed()
            self.clock.after(_PULSE_NS // 4, self._pulse)

    def _all_in_touch(self) -> bool:
        return self.servers.calm and all(machine.agent.in_touch for machine in self.machines)

    def _pulse(self) -> None:
        for machine in self.machines:
            machine.tick(_PULSE_NS)
        if self._all_in_touch():
            self._time.stop()
            self.servers.clocks_changed()
        else:
            self.clock.after(_PULSE_NS, self._pulse)
