"""What goes wrong. Each fault is a method named in the scenario, and most mend after a while."""

from collections.abc import Callable
from functools import partial

from roost.model.commands import PurgeNode
from roost.model.record import HOUR, MINUTE, SECOND
from roost.sim.disk import Disk
from roost.sim.machine import Machine
from roost.sim.server import CrashPoint
from roost.sim.world import World

_CRASH_POINTS: tuple[CrashPoint, ...] = ("prepared", "written", "confirmed")


class Faults:
    def __init__(self, world: World) -> None:
        self._world, self._server, self._random = world, world.server, world.random
        self._trace = world.trace
        self._remedies: dict[Callable[[], None], str] = {}
        self._rewinding = False

    def strike(self) -> None:
        name = self._random.choice(self._world.scenario.faults)
        self._trace.mark(f"fault: {name}")
        getattr(self, name)()

    def heal(self) -> None:
        self._server.reprieve()
        for remedy in list(self._remedies):
            self._mend(remedy)
        for machine in self._world.machines:
            machine.keeper.lenient = True

    def crash_server(self) -> None:
        self._server.doom(self._random.choice(_CRASH_POINTS), self._kill_server)

    def pause_server(self) -> None:
        if (process := self._server.process).awake:
            process.paused = True
            self._lasts("the server is paused", process.resume, 3, 25)

    def restore(self) -> None:
        """From a snapshot of this moment: at once, or when it has grown old."""
        server = self._server
        if not server.serving or self._rewinding:
            return
        if self._random.random() < 0.4:
            self._kill_server()
            self._trace.note("its journal is replaced by a snapshot")
            server.disk = Disk.snapshot_of(server.disk.load())
        else:
            self._rewinding = True
            rewind = partial(self._rewind, Disk.snapshot_of(server.state))
            self._lasts("the server runs on after a backup", rewind, 3, 10, 30)

    def partition(self) -> None:
        machines = self._world.machines
        ways = self._random.choice(("to and from", "to and from", "to", "from"))
        for each in machines if self._random.random() < 0.1 else [self._victim()]:
            routes = [each.up] * ("from" in ways) + [each.down] * ("to" in ways)
            for route in routes:
                route.blocked = True
            self._lasts(f"nothing gets {ways} {each.name}", each.reconnect, 5, 20, 24, 35, 60)

    def silence_for_a_day(self) -> None:
        """A node is cut off, and once it is missed the server's clock skips most of the day."""
        machine = self._victim()
        machine.up.blocked = machine.down.blocked = True
        self._lasts(f"{machine.name} is cut off for a day", machine.reconnect, 60)
        # Either there is time for a fence before a quarantine is over, or there is none.
        skips = self._random.choice(({30: 23 * HOUR + 30 * MINUTE, 40: HOUR}, {30: 25 * HOUR}))
        for at_s, by_ns in skips.items():
            self._world.clock.after(at_s * SECOND, partial(self._skip, machine, by_ns))

    def abandon_node(self) -> None:
        """A node is cut off, and an operator purges it although its tasks run on."""
        machine = self._victim()
        machine.up.blocked = machine.down.blocked = True
        self._lasts(f"{machine.name} is cut off and purged", machine.reconnect, 5, 15, 40)
        if self._server.serving:
            self._server.execute(PurgeNode(machine.name), lambda _: None)

    def slow_kernel(self) -> None:
        machines = self._world.machines
        for machine in machines if self._random.random() < 0.3 else [self._victim()]:
            machine.sluggish = True
            mend = partial(setattr, machine, "sluggish", False)
            self._lasts(f"the kernel of {machine.name} is slow", mend, 30, 90)

    def break_link(self) -> None:
        """Soon after a report has left, so that it or its acknowledgement is lost."""
        machine = self._victim()
        machine.down.blocked = True

        def hang_up() -> None:
            machine.agent.hang_up()
            machine.down.unblock()

        machine.up.blocked |= self._random.random() < 0.5
        self._lasts(f"{machine.name}'s link loses what it carries", hang_up, 1, 4)
        self._lasts(f"{machine.name} cannot dial", machine.up.unblock, 5)

    def repeat_reports(self) -> None:
        machine = self._victim()
        machine.stutters = True
        mend = partial(setattr, machine, "stutters", False)
        self._lasts(f"{machine.name} repeats its reports", mend, 30)

    def jump_clock(self) -> None:
        by_ns = self._random.choice((-MINUTE, -5 * SECOND, 20 * SECOND, 6 * MINUTE, 5 * HOUR))
        machine = self._victim() if self._random.random() < 0.4 else None
        name = machine.name if machine else "the server"
        self._trace.note(f"fault: the clock of {name} jumps by {by_ns // SECOND}s")
        if machine:
            machine.keeper.wall.jump(max(min(by_ns, 30 * MINUTE), -MINUTE))
        else:
            self._server.jump(by_ns)

    def kill_task(self) -> None:
        machine = self._victim()
        if running := machine.keeper.running():
            run = self._random.choice(running)
            self._trace.note(f"fault: a task of {run.name[:4]} dies on {machine.name}")
            machine.keeper.end(run, self._random.choice((1, 1, 0)))

    def spoil_node(self) -> None:
        keeper = self._victim().keeper
        keeper.spoiled = True
        mend = partial(setattr, keeper, "spoiled", False)
        self._lasts(f"every task fails on {keeper.node.name}", mend, 20, 90)
        for run in keeper.running():
            keeper.end(run, 1)

    def crash_agent(self) -> None:
        machine = self._victim()
        machine.agent.crash()
        self._lasts(f"the agent of {machine.name} is dead", machine.restart_agent, 1, 5, 25)

    def pause_agent(self) -> None:
        machine = self._victim()
        machine.agent.process.paused = True
        self._lasts(f"the agent of {machine.name} is paused", machine.agent.process.resume, 5, 30)

    def reboot(self) -> None:
        machine = self._victim()
        machine.agent.crash()
        machine.keeper.lose_power()
        machine.kernel.lose_power()
        self._lasts(f"{machine.name} has no power", machine.restart_agent, 3, 25, 50)

    def _victim(self) -> Machine:
        """Busy ones more often."""
        machines = self._world.machines
        weights = [1 + 4 * len(each.keeper.running()) for each in machines]
        return self._random.choices(machines, weights)[0]

    def _skip(self, silent: Machine, by_ns: int) -> None:
        if not silent.reachable:
            self._trace.note(f"{by_ns // MINUTE} minutes pass for the server")
            self._server.jump(by_ns)

    def _kill_server(self) -> None:
        if self._server.process.alive:
            self._server.crash()
            self._lasts("the server is dead", self._server.start, 1, 3, 20)

    def _rewind(self, backup: Disk) -> None:
        self._trace.note("fault: the server goes back to the backup")
        self._trace.mark("older backup restored")
        alive = self._server.process.alive
        self._server.crash()
        self._server.disk, self._server.restoring, self._rewinding = backup, True, False
        if alive:
            self._server.start()

    def _lasts(self, trouble: str, remedy: Callable[[], None], *seconds: int) -> None:
        self._trace.note(f"fault: {trouble}")
        own = partial(remedy)  # The same remedy may be due twice.
        self._remedies[own] = trouble
        self._world.clock.after(self._random.choice(seconds) * SECOND, partial(self._mend, own))

    def _mend(self, remedy: Callable[[], None]) -> None:
        if trouble := self._remedies.pop(remedy, ""):
            self._trace.note(f"no longer: {trouble}")
            remedy()
