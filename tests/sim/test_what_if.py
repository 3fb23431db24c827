"""An answer is held against what then happens among simulated nodes that run the real runner.

The jobs are the simulator's random ones, less those that break what an answer assumes: tasks that
crash or finish, and images that do not exist.
"""

from collections import Counter
from contextlib import ExitStack
from random import Random
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from roost.core.preview import explain_job
from roost.core.slices import at_once
from roost.core.what_if.answer import answer
from roost.core.what_if.question import USUAL_DRAIN, Addition, Question
from roost.core.workspace import Workspace
from roost.formats.nomad import decode_job
from roost.model import commands
from roost.model.encryption import stand_in_key
from roost.model.record import HOUR, MINUTE, SECOND
from roost.sim.clock import Clock
from roost.sim.run import running
from roost.sim.scenario import NETWORK_NAMES, draw_scenario
from roost.sim.trace import Trace
from roost.sim.workload import Workload
from roost.sim.world import World

SEEDS = range(6)
KINDS = ("drain", "lose", "lose a rack", "add", "run")
WORLDS = ExitStack()


@pytest.fixture(autouse=True)
def close_worlds():
    with WORLDS:
        yield


class Outcome(NamedTuple):
    places: Counter  # Of (job, group, slot, node's name).
    waiting: set  # The jobs that `roost why` calls unsettled, or that were rolled back.

    def up_to_swaps(self):
        """Which slots run, and how many of each group's are on each node."""
        places = list(self.places.elements())
        slots = Counter((job, group, slot) for job, group, slot, _ in places)
        return slots, Counter((job, group, node) for job, group, _, node in places), self.waiting


class Cluster:
    def __init__(self, seed, with_newcomer=False):
        scenario, random = draw_scenario(seed)
        features = tuple(each for each in scenario.features if each not in ("flaws", "growth"))
        self.nodes, clock = scenario.nodes, Clock()
        newcomer = replace(self.nodes[0], id="new-1", name="new-1", address="192.0.2.99")
        newcomer = replace(newcomer, wireguard_key=stand_in_key("new-1"))
        nodes = (*self.nodes, newcomer) if with_newcomer else self.nodes
        scenario = scenario._replace(nodes=nodes, features=features)
        self.trace = Trace(clock)
        self.world = World(scenario, random, clock, self.trace)
        self.workload = Workload(Random(seed), features)
        self.cut_off("new-1")
        WORLDS.enter_context(running(self.world))
        self.world.run_for(15 * SECOND)
        self.send(commands.ConfigureScheduler(scenario.settings))
        for name in NETWORK_NAMES if "overlay" in features else ():
            self.send(commands.PutNetwork(name))
        for name in ("web", "db"):
            self.send(commands.RegisterJob(self.sound_job(name)))
        self.world.run_for(5 * MINUTE)

    @property
    def server(self):
        return self.world.servers.leader

    def send(self, command):
        self.server.execute(command, lambda _: None)

    def sound_job(self, name):
        known = self.server.state.current_version(f"default/{name}")
        kinds = (known.spec.type,) if known else ("service", "system")
        while True:
            document = self.workload.job(name)
            if document["Type"] in kinds and "missing" not in str(document):
                return decode_job(document)

    def cut_off(self, *names):
        self.world.troubled.update(names)
        for machine in self.world.machines:
            if machine.name in names:
                machine.up.blocked = machine.down.blocked = True

    def ask(self, question):
        return at_once(answer(self.server.state.snapshot(), question, self.server.wall.now_ns))

    def outcome(self):
        state, now_ns = self.server.state, self.server.wall.now_ns
        work = Workspace(state, Random(0))
        present = (a for a in state.allocations if a.live and a.observed.status != "unknown")
        jobs = [each.job for each in state.jobs]
        return Outcome(
            Counter((each.job, each.group, each.slot, each.node_name) for each in present),
            {job for job in jobs if not at_once(explain_job(work, job, now_ns)).settled}
            | {job for job in jobs if state.current_version(job).reverts},
        )

    def question(self, kind):
        load = Counter(node for *_, node in self.outcome().places)
        busiest = max(self.nodes, key=lambda each: load[each.name])
        return {
            "drain": lambda: Question(drain=(busiest.id,)),
            "lose": lambda: Question(lose=(busiest.id,)),
            "lose a rack": lambda: Question(lose_where={"meta.rack": busiest.meta["rack"]}),
            "add": lambda: Question(add=(Addition(self.nodes[0].id, 1),)),
            "run": lambda: Question(job=self.sound_job(self.world.random.choice(("web", "log")))),
        }[kind]()

    def apply(self, question):
        for node_id in question.drain:
            self.send(commands.DrainNode(node_id, USUAL_DRAIN))
        rack = question.lose_where.get("meta.rack")
        self.cut_off(*question.lose, *(n.name for n in self.nodes if n.meta["rack"] == rack))
        if question.add:
            self.world.machines[-1].reconnect()
        if question.job:
            self.send(commands.RegisterJob(question.job))
        self.world.run_for(2 * HOUR if question.drain else 10 * MINUTE)


def foretold(before, effects):
    places = before.places.copy()
    for *seat, source, target, _ in effects.moves:
        places[(*seat, source)] -= bool(source)
        places[(*seat, target)] += bool(target)
    assert min(places.values(), default=0) >= 0
    return Outcome(+places, {each.job for each in (*effects.waits, *effects.already_waiting)})


def foretold_and_real(seed, kind):
    cluster = Cluster(seed, with_newcomer=kind == "add")
    before, question = cluster.outcome(), cluster.question(kind)
    expected = foretold(before, cluster.ask(question).effects)
    cluster.apply(question)
    return before, expected, cluster.outcome()


@pytest.mark.parametrize("kind", [each for each in KINDS if each != "run"])
def test_every_replica_ends_up_on_the_node_foretold_and_the_jobs_foretold_wait(kind):
    changed = 0
    for seed in SEEDS:
        before, expected, real = foretold_and_real(seed, kind)
        assert real == expected, f"seed {seed}"
        changed += real != before
    assert changed >= 3


def test_a_job_that_is_run_has_the_effect_foretold_though_two_slots_may_swap_nodes():
    """They do if it evicts from two nodes, and one of those is slower to stop than the other."""
    changed = 0
    for seed in SEEDS:
        before, expected, real = foretold_and_real(seed, "run")
        assert real.up_to_swaps() == expected.up_to_swaps(), f"seed {seed}"
        changed += real != before
    assert changed >= 3


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_asking_changes_neither_the_state_nor_any_later_decision(seed):
    asked, unasked = Cluster(seed), Cluster(seed)
    before = asked.server.state.snapshot()
    for kind in KINDS:
        asked.ask(replace(asked.question(kind), any_one_node=True))
        unasked.question(kind)  # Making one up draws on the simulator's chance.
    assert asked.server.state.snapshot() == asked.server.core.work.snapshot() == before

    for cluster in (asked, unasked):
        cluster.apply(cluster.question("drain"))
    assert asked.server.state.index > before.last_index
    assert asked.server.state.snapshot() == unasked.server.state.snapshot()
    assert asked.trace.whole() == unasked.trace.whole()
