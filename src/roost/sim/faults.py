"""What goes wrong. Each fault is a method named in the scenario, and most mend after a while."""

from collections.abc import Callable
from functools import partial

from roost.model.commands import PurgeNode
from roost.model.record import HOUR, MILLISECOND, MINUTE, SECOND
from roost.sim.disk import Disk
from roost.sim.machine import Machine
from roost.sim.server import CrashPoint, Server
from roost.sim.servers import ReplicatedServer
from roost.sim.world import World

_CRASH_POINTS: tuple[CrashPoint, ...] = ("prepared", "written", "confirmed")
_FIRST_BACKUP_NS = 7 * SECOND  # Before most jobs have written anything.


class Faults:
    def __init__(self, world: World) -> None:
        self._world, self._servers, self._random = world, world.servers, world.random
        self._trace = world.trace
        self._remedies: dict[Callable[[], None], str] = {}
        self._rewinding = False
        self._healings = 0
        self._first_backup: Disk | None = None
        if "restore" in world.scenario.faults:
            world.clock.after(_FIRST_BACKUP_NS, self._back_up)

    def strike(self) -> None:
        name = self._random.choice(self._world.scenario.faults)
        self._trace.mark(f"fault: {name}")
        getattr(self, name)()

    def heal(self) -> None:
        self._healings += 1
        for server in self._servers.members:
            server.cancel_faults()
        for remedy in list(self._remedies):
            self._mend(remedy)
        for machine in self._world.machines:
            machine.keeper.lenient = True

    def crash_server(self) -> None:
        server = self._some_server()
        if server.serving or self._servers.alone:
            server.crash_at(self._random.choice(_CRASH_POINTS), partial(self._kill_server, server))
        else:
            self._kill_server(server)

    def pause_server(self) -> None:
        self._pause(self._some_server())

    def false_alarm(self) -> None:
        """A firewall refuses the standbys, while clients read from a leader that may falter."""
        server, clock, random = self._some_replicated(), self._world.clock, self._random
        for delay_ms in (*range(0, 800, 50), 1200, 2000):
            clock.after(delay_ms * MILLISECOND, server.read)
        mishaps = [partial(self._pause, server), partial(self._cut_off, server, 2, 10), None]
        mishap = random.choice(mishaps)

        def alarm() -> None:
            self._refuse_others(server)
            if mishap:
                self._unless_healed(random.randrange(100 * MILLISECOND), mishap)

        self._unless_healed(random.randrange(300 * MILLISECOND, 500 * MILLISECOND), alarm)

    def cut_off_server(self) -> None:
        self._cut_off(self._some_replicated(), 2, 4, 10, 40)

    def lose_store(self) -> None:
        seconds = self._random.choice((2, 5, 45))
        for each in self._replicated():
            self._cut_off(each, seconds)

    def lose_answer(self) -> None:
        self._some_replicated().mishap = "lost answer"

    def delay_commit(self) -> None:
        self._some_replicated().mishap = "late"

    def fail_commit(self) -> None:
        """On the disk of a server that is alone, before the write or after it."""
        if server := self._servers.leader:
            server.mishap = self._random.choice(("refused", "lost answer"))

    def restore(self) -> None:
        """From the first snapshot, or one of this moment: at once, or when it has grown old."""
        server = self._servers.newest
        if not server.serving or self._rewinding:
            return
        if self._first_backup and self._random.random() < 0.4:
            backup, self._first_backup = self._first_backup, None
            self._rewind(server, backup)
        elif self._random.random() < 0.4:
            self._kill_server(server)
            self._trace.note("its journal is replaced by a snapshot")
            server.disk = Disk.snapshot_of(server.disk.load())
        else:
            self._rewinding = True
            rewind = partial(self._rewind, server, Disk.snapshot_of(server.state))
            self._lasts("the server runs on after a backup", rewind, 3, 10, 30)

    def partition(self) -> None:
        ways = self._random.choice(("to and from", "to and from", "to", "from"))
        for each in self._victims(all_share=0.1):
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
        if leader := self._servers.leader:
            leader.execute(PurgeNode(machine.name), lambda _: None)

    def slow_kernel(self) -> None:
        for machine in self._victims(all_share=0.3):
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
            self._servers.jump(by_ns)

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
        machine = self._random.choices(machines, weights)[0]
        self._world.troubled.add(machine.name)
        return machine

    def _victims(self, all_share: float) -> list[Machine]:
        if self._random.random() >= all_share:
            return [self._victim()]
        self._world.troubled.update(each.name for each in self._world.machines)
        return self._world.machines

    def _replicated(self) -> list[ReplicatedServer]:
        return [each for each in self._servers.members if isinstance(each, ReplicatedServer)]

    def _some_replicated(self) -> ReplicatedServer:
        """The leader more often."""
        members = self._replicated()
        return self._random.choices(members, [1 + 5 * each.leads for each in members])[0]

    def _some_server(self) -> Server:
        return self._servers.newest if self._servers.alone else self._some_replicated()

    def _pause(self, server: Server) -> None:
        if (process := server.process).awake:
            process.paused = True
            self._lasts(f"{server.name} is paused", process.resume, 3, 25)

    def _refuse_others(self, server: Server) -> None:
        self._trace.note(f"fault: connections to {server.name} are refused")
        for each in self._replicated():
            each.is_refused_by(server.name)

    def _unless_healed(self, delay_ns: int, fault: Callable[[], None]) -> None:
        healings = self._healings
        self._world.clock.after(delay_ns, lambda: fault() if healings == self._healings else None)

    def _cut_off(self, server: ReplicatedServer, *seconds: int) -> None:
        def mend() -> None:
            server.cuts -= 1

        server.cuts += 1
        self._lasts(f"{server.name} is cut off from the store", mend, *seconds)

    def _skip(self, silent: Machine, by_ns: int) -> None:
        if not silent.reachable:
            self._trace.note(f"{by_ns // MINUTE} minutes pass for the server")
            self._servers.jump(by_ns)

    def _kill_server(self, server: Server) -> None:
        if server.process.alive:
            server.crash()
            self._lasts(f"{server.name} is dead", server.start, 1, 3, 20)
            if not self._servers.alone and self._random.random() < 0.6:  # Its machine lives on.
                self._refuse_others(server)

    def _back_up(self) -> None:
        self._first_backup = Disk.snapshot_of(self._servers.newest.state)

    def _rewind(self, server: Server, backup: Disk) -> None:
        self._trace.note("fault: the server goes back to the backup")
        self._trace.mark("older backup restored")
        alive = server.process.alive
        server.crash()
        server.disk, server.restoring, self._rewinding = backup, True, False
        if alive:
            server.start()

    def _lasts(self, trouble: str, remedy: Callable[[], None], *seconds: int) -> None:
        self._trace.note(f"fault: {trouble}")
        own = partial(remedy)  # The same remedy may be due twice.
        self._remedies[own] = trouble
        self._world.clock.after(self._random.choice(seconds) * SECOND, partial(self._mend, own))

    def _mend(self, remedy: Callable[[], None]) -> None:
        if trouble := self._remedies.pop(remedy, ""):
            self._trace.note(f"no longer: {trouble}")
            remedy()
