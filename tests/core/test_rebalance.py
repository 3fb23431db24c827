from collections import Counter
from random import Random

import pytest

from roost.core.rebalance.plan import plan_moves, rehearse
from roost.core.slices import at_once
from roost.model import commands
from roost.model.cluster import SchedulerSettings
from tests.core.world import (
    ONE_PER_NODE,
    World,
    group,
    ids,
    job,
    on,
    prefers,
    rule,
    static_port,
    volume,
)

BY_RACK = [{"Attribute": "${meta.rack}", "Weight": 100}]


def plan(world):
    jobs = [each.job for each in world.state.jobs]
    return at_once(plan_moves(world.core.work, jobs, world.now_ns))


def ask(world, moves):
    if moves:
        world.do(commands.MoveAllocations({replica.id: move for replica, move in moves}))


def rebalance(world):
    """Checks that the moves made are those shown, and that no more are found. Returns how many."""
    moves = plan(world).moves
    expected = places(world) | {(r.job, r.group, r.slot): move.node_id for r, move in moves}
    ask(world, moves)
    world.settle()
    assert places(world) == expected
    assert plan(world).moves == []
    return len(moves)


def places(world):
    return {(a.job, a.group, a.slot): a.node_id for a in world.state.allocations if a.live}


def drops(world):
    return {a.move.dropped for a in world.state.allocations if a.move and a.move.dropped}


def out_of_service(world, count):
    return count - sum(each.serves for each in world.live())


def configure(world, algorithm, preempting=("system",)):
    world.do(commands.ConfigureScheduler(SchedulerSettings(algorithm, preempting)))


def crowd(world, spec):
    world.add_nodes("n1")
    world.deploy(spec)
    world.add_nodes("n2", "n3")
    return world


@pytest.fixture
def packed(world):
    """Six replicas on n1, and n2 and n3 empty."""
    return crowd(world, job(count=6))


@pytest.mark.parametrize("algorithm", ["binpack", "spread"])
def test_replicas_are_spread_onto_new_nodes_in_the_fewest_moves(packed, algorithm):
    configure(packed, algorithm)
    assert (rebalance(packed), packed.load()) == (4, {"n1": 2, "n2": 2, "n3": 2})


def test_planning_changes_nothing(packed):
    work = packed.core.work
    before = dict(work.allocations.rows), work.index, work.random.getstate()
    assert plan(packed).moves
    assert (work.allocations.rows, work.index, work.random.getstate()) == before
    assert work.log == []


@pytest.mark.parametrize(("algorithm", "moves"), [("binpack", 0), ("spread", 4)])
def test_lone_replicas_move_to_level_the_load_unless_the_cluster_packs(world, algorithm, moves):
    configure(world, algorithm)
    world.add_nodes("n1", "n2")
    for number in range(12):
        world.deploy(job(f"job{number}"))
    world.add_nodes("n3")
    assert rebalance(world) == moves


def test_a_move_waits_for_the_health_of_the_last_and_says_so(packed):
    ask(packed, plan(packed).moves)
    packed.settle(healthy=None)
    assert packed.load() == {"n1": 6, "n2": 1}
    assert "waiting its turn: max_parallel is 1, with 1 moving or out of service" in packed.why()
    assert "an earlier rebalance is still moving it" in plan(packed).left_alone[0].text


def test_a_replica_runs_on_if_its_successor_is_unhealthy(packed):
    before = packed.live()
    ask(packed, plan(packed).moves)
    packed.settle(healthy=False)
    assert ids(packed.live()) == ids(before)
    assert "its successor did not become healthy on n2" in drops(packed)


def test_a_group_of_one_serves_throughout_its_move(world):
    crowd(world, job(Affinities=prefers("n2")))
    ask(world, plan(world).moves)
    while world.obey():
        assert any(each.serves for each in world.live())
    assert world.load() == {"n2": 1}


@pytest.mark.parametrize("mishap", [World.silence, World.drain])
def test_a_replica_runs_on_if_the_new_node_goes_during_its_move(world, mishap):
    (old,) = crowd(world, job(Affinities=prefers("n2"))).live()
    ask(world, plan(world).moves)
    mishap(world, "n2")
    world.settle()
    assert ids(world.live()) == {old.id}


def test_a_group_that_forbids_a_second_copy_is_left_alone(world):
    crowd(world, job(count=6, Disconnect={"Replace": False}))
    assert "replace = false forbids" in plan(world).left_alone[0].text


def test_a_replica_that_writes_to_a_volume_is_left_beside_it(world):
    world.add_nodes("n1", "n2")
    world.add_volume("n1")
    world.deploy(job(Affinities=prefers("n2"), Volumes=volume(sticky=False)))
    world.add_volume("n2")
    assert plan(world).moves == []
    assert 'its volume "data" would stay behind' in plan(world).left_alone[0].text


def test_a_rebalance_and_a_drain_share_one_limit(world):
    world.add_nodes("n1", "n2")
    world.deploy(job(count=8, Migrate={"MaxParallel": 2}))
    world.add_nodes("n3", "n4")
    ask(world, plan(world).moves)
    assert (out_of_service(world, 8), len(world.live())) == (0, 10)
    world.drain("n2")
    while world.obey():
        assert out_of_service(world, 8) <= 2
    assert "n2" not in world.load()


@pytest.mark.parametrize("restart", [World.restart, World.restore_snapshot])
def test_waiting_moves_survive_a_restart(packed, restart):
    ask(packed, plan(packed).moves)
    restart(packed)
    packed.settle()
    assert packed.load() == {"n1": 2, "n2": 2, "n3": 2}


def test_calling_off_drops_the_moves_that_have_not_begun(packed):
    ask(packed, plan(packed).moves)
    packed.do(commands.CallOffMoves(("default/web",)))
    packed.settle()
    assert (packed.load(), drops(packed)) == ({"n1": 5, "n2": 1}, {"an operator called it off"})
    assert rebalance(packed) == 3


def test_moves_that_are_asked_for_twice_are_refused(packed):
    moves = plan(packed).moves
    ask(packed, moves)
    with pytest.raises(commands.Conflict):
        ask(packed, moves)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"type": "batch"}, "it is batch work"),
        ({"type": "system", "count": 1}, "it runs on every node"),
        ({"EphemeralDisk": {"Sticky": True}}, "its ephemeral disk is sticky"),
        ({"EphemeralDisk": {"Migrate": True}}, "its ephemeral disk is sticky"),
        ({"Volumes": volume(ReadOnly=True)}, 'stays beside its volume "data"'),
        ({"Migrate": {"MaxParallel": 0}}, "max_parallel = 0"),
    ],
)
def test_what_must_stay_is_left_alone_with_the_reason(world, options, reason):
    world.add_nodes("n1")
    world.add_volume("n1")
    world.deploy(job(**{"count": 3} | options))
    world.add_nodes("n2")
    world.add_volume("n2")
    found = plan(world)
    assert found.moves == []
    assert reason in found.left_alone[0].text


def test_a_group_under_a_deployment_is_left_alone(packed):
    packed.submit(job(count=6, release=2))
    found = plan(packed)
    assert found.moves == []
    assert f"deployment {packed.deployment().id[:8]} is running" in found.left_alone[0].text


@pytest.mark.parametrize(
    "options", [{"Constraints": on("n1", "n2")}, {"Affinities": prefers("n1", "n2")}]
)
def test_no_replica_moves_against_a_constraint_or_an_affinity(world, options):
    rebalance(crowd(world, job(count=6, **options)))
    assert world.load() == {"n1": 3, "n2": 3}


def test_a_replica_returns_to_the_node_that_it_prefers(world):
    rebalance(crowd(world, job(Affinities=prefers("n3"))))
    assert world.load() == {"n3": 1}


def test_an_affinity_outranks_an_even_count_as_it_does_in_placement(world):
    rebalance(crowd(world, job(count=3, Affinities=prefers("n3"))))
    assert world.load() == {"n3": 3}


def test_a_spread_block_outranks_an_even_count_on_each_node(world):
    world.add_nodes("a1", "a2", "a3", meta={"rack": "a"})
    world.deploy(job(count=6, Spreads=BY_RACK))
    world.add_nodes("b1", meta={"rack": "b"})
    world.add_nodes("rackless")
    rebalance(world)
    assert world.load() == {"a1": 1, "a2": 1, "a3": 1, "b1": 3}


def test_a_spread_with_targets_is_brought_to_its_shares(world):
    targets = [{"Value": "a", "Percent": 75}, {"Value": "b", "Percent": 25}]
    world.add_nodes("a1", meta={"rack": "a"})
    world.deploy(job(count=8, Spreads=[BY_RACK[0] | {"SpreadTarget": targets}]))
    world.add_nodes("b1", meta={"rack": "b"})
    assert (rebalance(world), world.load()) == (2, {"a1": 6, "b1": 2})


def test_a_distinct_rule_bounds_the_moves_onto_a_rack(world):
    world.add_nodes("a1", meta={"rack": "a"})
    world.add_nodes("b1", meta={"rack": "b"})
    world.deploy(job(count=4, Constraints=[rule("${meta.rack}", "distinct_property", "2")]))
    world.add_nodes("a2", "a3", "a4", meta={"rack": "a"})
    assert (rebalance(world), world.load()) == (1, {"a1": 1, "a2": 1, "b1": 2})


def test_a_replica_moves_only_to_a_node_with_its_volume(world):
    world.add_nodes("n1")
    world.add_volume("n1")
    world.deploy(job(count=4, Volumes=volume(sticky=False, ReadOnly=True)))
    world.add_nodes("n2", "n3")
    world.add_volume("n3")
    rebalance(world)
    assert world.load() == {"n1": 2, "n3": 2}


def test_a_replica_does_not_move_to_where_its_port_is_held(world):
    crowd(world, job(Networks=static_port(80), Affinities=prefers("n2")))
    world.deploy(job("other", Networks=static_port(80), Constraints=on("n2")))
    assert rebalance(world) == 0


def test_no_replica_moves_to_a_node_where_the_group_keeps_failing(world):
    world.add_nodes("n1", "n2")
    world.deploy(job(count=2))
    failing = world.live(node_id="n2")[0]
    world.crash(failing, times=5)
    world.do(commands.StopAllocation(failing.id))
    world.settle()
    assert (rebalance(world), world.load()) == (0, {"n1": 2})
    world.wait("6m")
    assert rebalance(world) == 1


def test_a_move_whose_room_was_taken_is_dropped_and_stops_and_evicts_nothing(world):
    configure(world, "binpack", ("service",))
    crowd(world, job(count=3, priority=90))
    ask(world, plan(world).moves)
    world.submit(job("filler", priority=10, memory=950, Constraints=on("n3")))
    filler = ids(world.live("filler"))
    last = world.live()[-1]
    world.settle()
    assert world.fresh(last).serves
    assert ids(world.live("filler")) == filler != set()
    assert drops(world) == {
        "it does not fit on node n3. Node n3: at most 50 MB of memory free, and it needs 100 MB"
    }


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda world: world.set_eligible("n3", False), "node n3 is ineligible"),
        (lambda world: world.do(commands.PurgeNode("n3")), "node n3 was removed"),
        (lambda world: world.drain("n1"), "its node is draining"),
        (lambda world: world.submit(job(count=6, release=2)), "its job has a newer version"),
    ],
)
def test_a_move_that_events_overtake_is_dropped_with_the_reason(packed, change, reason):
    ask(packed, plan(packed).moves)
    change(packed)
    packed.settle()
    assert drops(packed) == {reason}


def test_moves_that_were_shown_are_not_swapped_for_others(packed):
    shown = plan(packed).moves
    packed.set_eligible("n3", False)
    packed.add_nodes("n4")
    found = at_once(rehearse(packed.core.work, shown, packed.now_ns))
    assert [move.node_id for _, move in found.moves] == ["n2", "n2"]
    assert [move.dropped for _, move in found.dropped] == ["node n3 is ineligible"] * 2


def test_a_move_waits_for_the_room_that_another_job_leaves(world):
    world.add_nodes("n1")
    world.deploy(job("api", count=2, memory=400, Constraints=on("n1", "n2")))
    world.add_nodes("n2")
    world.deploy(job("web", count=2, memory=450, Constraints=on("n2", "n3")))
    world.add_nodes("n3")
    ask(world, plan(world).moves)
    assert "web.g[1] must leave n2 first" in world.why("api")
    world.settle()
    assert (world.load("api"), world.load()) == ({"n1": 1, "n2": 1}, {"n2": 1, "n3": 1})


def test_a_later_rebalance_leaves_an_earlier_one_its_room(world):
    world.add_nodes("n1", memory=5000)
    world.deploy(job(count=4, memory=400))
    world.deploy(job("api", count=2, memory=400))
    world.add_nodes("n2")
    ask(world, at_once(plan_moves(world.core.work, ["default/web"], world.now_ns)).moves)
    assert plan(world).moves == []


def any_group(random, name):
    rules = [
        {"Spreads": BY_RACK},
        {"Constraints": ONE_PER_NODE},
        {"Constraints": [rule("${meta.rack}", "distinct_property", "3")]},
        {"Affinities": [rule("${meta.rack}", "=", "b", Weight=random.choice((50, -50)))]},
        {"Networks": static_port(80)},
    ]
    options = {key: value for each in rules if random.random() < 0.2 for key, value in each.items()}
    return group(
        name,
        count=random.randint(1, 5),
        cpu=random.choice((50, 100, 200)),
        memory=random.choice((50, 100, 300)),
        Migrate={"MaxParallel": random.randint(1, 3)},
        **options,
    )


@pytest.mark.parametrize("seed", range(60))
def test_any_cluster_gets_the_moves_shown_within_its_limits_and_then_needs_none(world, seed):
    random = Random(seed)

    def add_nodes(prefix, count):
        for number in range(count):
            size = {"cpu": random.choice((600, 1500)), "memory": random.choice((600, 1500))}
            world.add_nodes(f"{prefix}{number}", meta={"rack": random.choice("abc")}, **size)

    configure(world, random.choice(("binpack", "spread")))
    add_nodes("old", random.randint(2, 4))
    for number in range(random.randint(1, 4)):
        groups = [any_group(random, name) for name in "gh"[: random.randint(1, 2)]]
        apart = {"Constraints": ONE_PER_NODE} if random.random() < 0.1 else {}
        world.deploy(job(f"job{number}", groups=groups, top=apart))
    add_nodes("new", random.randint(1, 4))
    world.settle()

    moves = plan(world).moves
    expected = places(world) | {(r.job, r.group, r.slot): move.node_id for r, move in moves}
    ask(world, moves)
    while True:
        idle = [each for each in world.state.allocations if each.current and not each.serves]
        idle = [each for each in idle if (each.job, each.group, each.slot) in expected]
        out = Counter((each.job, each.group) for each in idle)
        for each in idle:
            assert out[each.job, each.group] <= world.state.group_of(each).migrate.max_parallel
        world.check_nothing_was_missed()
        if not world.obey():
            break
    if (
        places(world).keys() == expected.keys()
    ):  # Or work that had no place took room that was left.
        assert (places(world), drops(world)) == (expected, set())
        assert plan(world).moves == []
