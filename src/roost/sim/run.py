"""One seed's run: a storm of faults and operations, then healing, a rebalance, and removal."""

import logging
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from roost.model import commands
from roost.model.backup import DeleteRepository
from roost.model.record import MINUTE, SECOND
from roost.sim.checkers.convergence import check_converged
from roost.sim.checkers.leadership import check_caught_up
from roost.sim.checkers.leftovers import check_nothing_is_left
from roost.sim.clock import Clock
from roost.sim.faults import Faults
from roost.sim.operators import Operators
from roost.sim.scenario import JOB_NAMES, NETWORK_NAMES, draw_scenario
from roost.sim.trace import Trace, Violation
from roost.sim.world import World

_ROUNDS_OF_REPAIR = 6
_CROWDED_SHARE = 0.2
_CALLED_OFF_SHARE = 0.3


class Outcome(NamedTuple):
    seed: int
    violation: str  # Empty if the seed passed.
    story: list[str]  # The configuration and the trace, if it failed or they were asked for.
    marks: Counter[str]


def run_seed(seed: int, whole_trace: bool = False) -> Outcome:
    (scenario, random), clock = draw_scenario(seed), Clock()
    trace = Trace(clock)
    violation, job, details = "", "", list[str]()
    try:
        with running(World(scenario, random, clock, trace)) as world:
            _play(world)
    except Violation as error:
        violation, job, details = str(error), error.job, _origin(error.__cause__)
    except Exception as error:  # The code under test may raise anything.
        violation, details = f"exception: {error!r}", _origin(error)
    story = []
    if violation or whole_trace:
        story = [*scenario.describe(), *(trace.whole() if whole_trace else trace.short(job))]
    return Outcome(seed, violation, story + details, trace.marks)


def _origin(error: BaseException | None) -> list[str]:
    return "".join(traceback.format_exception(error, limit=-4)).splitlines() if error else []


@contextmanager
def running(world: World) -> Iterator[World]:
    logging.disable(logging.ERROR)  # The servers would tell of every fault.
    try:
        for server in world.servers.members:
            server.start()
        yield world
    finally:
        for server in world.servers.members:
            server.close()
        logging.disable(logging.NOTSET)


def _play(world: World) -> None:
    servers = world.servers
    operators, faults = Operators(servers, world.random, world.trace, world.scenario), Faults(world)
    world.run_for(5 * SECOND)
    operators.send(commands.ConfigureScheduler(world.scenario.settings), "set up the scheduler")
    _storm(world, operators, faults)
    _heal(world, operators, faults)
    if _rebalance(world, operators):
        _squall(world, operators, faults)
        _heal(world, operators, faults)

    world.trace.note("everything is removed")
    _remove_everything(world, operators)
    check_nothing_is_left(servers.newest.state, servers.newest.core, world.machines)


def _heal(world: World, operators: Operators, faults: Faults) -> None:
    servers = world.servers
    world.trace.note("everything is healed")
    faults.heal()
    world.transfers.is_reliable = True
    world.run_for((6 if servers.alone else 12) * SECOND)
    if not servers.leader:
        raise Violation("convergence", "no server leads")
    _repair(world, operators)
    check_converged(servers.newest.state, world.machines)
    check_caught_up(servers.members, servers.newest)


def _storm(world: World, operators: Operators, faults: Faults) -> None:
    scenario, random = world.scenario, world.random
    if operators.stack:
        world.clock.after(random.randrange(6 * SECOND), operators.stack.deploy)
    if "queue" in scenario.features:
        operators.queue_up()
        world.clock.after(random.randrange(2 * SECOND, 12 * SECOND), operators.submit_small_job)
    for name in JOB_NAMES[: scenario.jobs]:
        world.clock.after(random.randrange(6 * SECOND), partial(operators.submit, name))
    if "moves" in scenario.features:
        operators.submit_database()
    for name in NETWORK_NAMES if "overlay" in scenario.features else ():
        late_ns = random.choice((0, 0, 0, random.randrange(20 * SECOND)))
        world.clock.after(late_ns, partial(operators.create_network, name))
    blows: list[Callable[[], None]] = [operators.act] * scenario.operation_count
    blows += [faults.strike] * scenario.fault_count
    blows += [operators.switch_encryption] * 4 * ("encryption" in scenario.features)
    blows += [operators.move_data] * 5 * ("moves" in scenario.features)
    random.shuffle(blows)
    at_ns = 6 * SECOND
    for blow in blows:  # In bursts, since the worst moment is just after another blow.
        soon = random.random() < 0.4
        at_ns += random.randrange(2 * SECOND if soon else 3 * scenario.storm_ns // len(blows))
        world.clock.after(at_ns, blow)
    world.run_for(at_ns + random.randrange(1, 25 * SECOND))


def _rebalance(world: World, operators: Operators) -> bool:
    """Returns whether there is anything to move. Few storms leave that, unless helped."""
    if world.random.random() < _CROWDED_SHARE:
        operators.crowd_replicas()
        world.settle()
        _repair(world, operators)
    return operators.rebalance()


def _squall(world: World, operators: Operators, faults: Faults) -> None:
    """A few more blows, while replicas are being moved."""
    if world.random.random() < _CALLED_OFF_SHARE:
        world.clock.after(world.random.randrange(3 * SECOND), operators.call_off_moves)
    blows = [operators.act] * 4 + [faults.strike] * 2
    for blow in world.random.sample(blows, world.random.randrange(4)):
        world.clock.after(world.random.randrange(8 * SECOND), blow)
    world.run_for(15 * SECOND)


def _repair(world: World, operators: Operators) -> None:
    """Do what the cluster rightly leaves to an operator."""
    state = world.servers.newest.state
    for node in state.nodes:
        if not node.eligible:
            operators.send(commands.DrainNode(node.id, None, True), f"put {node.id} back to work")
    wishes: list[tuple[str, commands.Command]] = []
    for _ in range(_ROUNDS_OF_REPAIR):
        world.settle()
        wishes, before = _wishes(world), wishes
        if wishes == before:
            return
        for job, command in wishes:
            operators.send(command, f"{type(command).__name__} for {job}", job)
    world.settle()


def _wishes(world: World) -> list[tuple[str, commands.Command]]:
    state = world.servers.newest.state
    wishes: list[tuple[str, commands.Command]] = []
    for each in state.deployments:
        if each.status == "paused":
            wishes.append((each.job, commands.PauseDeployment(each.id, False)))
        elif each.active:
            wishes.append((each.job, commands.PromoteDeployment(each.id)))
    failed = {
        each.job for each in state.allocations if each.current and each.observed.status == "failed"
    }
    wishes += [(job, commands.EvaluateJob(job, force_reschedule=True)) for job in sorted(failed)]
    return wishes


def _remove_everything(world: World, operators: Operators) -> None:
    state = world.servers.newest.state
    if operators.stack:
        operators.stack.remove()
        world.settle()
    for job in sorted({each.job for each in (*state.jobs, *state.claims, *state.disks)}):
        operators.send(commands.StopJob(job, purge=True), f"purge {job}", job)
    world.run_for(MINUTE)
    for claim in state.claims:  # Those of binds outlast a purge.
        operators.send(commands.DeleteClaim(claim.id), f"delete a claim of {claim.job}", claim.job)
    for volume in state.volumes:
        if volume.origin == "created":
            operators.send(commands.DeleteVolume(volume.id), f"delete volume {volume.id[:4]}")
    if "moves" in world.scenario.features:
        operators.send(DeleteRepository(), "forget the backups")
        world.run_for(MINUTE)
    for name in filter(state.networks.get, NETWORK_NAMES):
        operators.send(commands.DeleteNetwork(name), f"remove the network {name}")
    operators.send(commands.CollectGarbage(), "collect garbage")
    world.settle()
