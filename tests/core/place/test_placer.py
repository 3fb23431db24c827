from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.world import ONE_PER_NODE, World, group, job, prefers, rule, static_port

RACK = "${meta.rack}"


@pytest.fixture
def racks(world):
    for name, rack in ("a1", "a"), ("a2", "a"), ("a3", "a"), ("b1", "b"), ("c1", "c"):
        world.add_nodes(name, meta={"rack": rack})
    world.add_nodes("x")
    return world


def per_rack(world):
    return dict(Counter(name[0] for name in world.nodes_of()))


def test_jobs_are_packed_together_and_one_jobs_replicas_are_kept_apart(three):
    three.deploy(job("first"))
    three.deploy(job("second"))
    three.deploy(job(count=3))
    assert three.nodes_of("first") == three.nodes_of("second") == ["n1"]
    assert three.nodes_of() == ["n1", "n2", "n3"]


@pytest.mark.parametrize("dimension", ["cpu", "memory", "disk"])
def test_no_node_is_given_more_than_it_has(world, dimension):
    world.add_nodes("n1", **{dimension: 600})
    world.submit(job(count=3, cpu=300, memory=300))
    assert (len(world.live()), world.shortfall().exhausted) == (2, {dimension: 1})


def test_each_node_counts_under_the_first_thing_that_it_fails(racks):
    racks.add_nodes("far", datacenter="dc2")
    racks.silence("a3")
    rules = [rule(RACK, "is_set"), rule(RACK, "!=", "b")]
    racks.submit(job(memory=2000, Constraints=rules, top={"Datacenters": ["dc1", "dc9"]}))
    shortfall = racks.shortfall()
    assert shortfall.available == {"dc1": 5, "dc9": 0}
    assert shortfall.filtered == {f"{RACK} is_set": 1, f"{RACK} != b": 1}
    assert shortfall.exhausted == {"memory": 3}


def test_a_task_waits_for_a_node_with_its_driver(three):
    three.submit(job(driver="exec"))
    assert three.shortfall().filtered == {"missing driver exec": 3}


def test_datacenters_match_by_glob(world):
    for name in "eu-1", "eu-2", "us-1":
        world.add_nodes(name, datacenter=name)
    world.submit(job(count=3, Constraints=ONE_PER_NODE, top={"Datacenters": ["eu-*"]}))
    assert world.nodes_of() == ["eu-1", "eu-2"]


def test_both_sides_of_a_constraint_may_be_attributes(world):
    world.add_nodes("n1", meta={"home": "dc2"})
    world.add_nodes("n2", meta={"home": "dc1"})
    world.submit(job(Constraints=[rule("${meta.home}", "=", "${node.datacenter}")]))
    assert world.nodes_of() == ["n2"]


def test_dynamic_ports_are_distinct_until_the_range_is_used_up(world):
    world.add_nodes("n1", min_dynamic_port=100, max_dynamic_port=104)
    world.submit(job(count=3, Networks=[{"DynamicPorts": [{"Label": "a"}, {"Label": "b"}]}]))
    ports = {port.value for each in world.live() for port in each.ports}
    assert len(ports) == 4
    assert ports < set(range(100, 105))
    assert world.shortfall().lacks == ("port",)


def test_s8_two_groups_cannot_share_a_static_port_on_a_node(world):
    world.add_nodes("n1")
    world.submit(job(groups=[group(name, Networks=static_port(80)) for name in "ab"]))
    assert [each.group for each in world.live()] == ["a"]


def test_a_port_that_ignores_collisions_is_shared(world):
    world.add_nodes("n1")
    shared = {"Label": "main", "Value": 80, "IgnoreCollision": True}
    assert len(world.deploy(job(count=2, Networks=[{"ReservedPorts": [shared]}]))) == 2


def test_distinct_hosts_on_the_job_parts_all_its_groups(three):
    three.submit(job(groups=[group("a", 2), group("b", 2)], top={"Constraints": ONE_PER_NODE}))
    assert three.nodes_of() == ["n1", "n2", "n3"]
    assert three.shortfall(group="b").filtered == {"distinct_hosts": 3}


def test_distinct_property_limits_each_value_and_needs_the_attribute(racks):
    racks.submit(job(count=9, Constraints=[rule(RACK, "distinct_property", "2")]))
    assert per_rack(racks) == {"a": 2, "b": 2, "c": 2}


def test_an_affinity_is_followed_while_there_is_room(three):
    three.submit(job(count=3, memory=400, Affinities=prefers("n3")))
    assert three.load() == {"n3": 2, "n1": 1}


def test_a_negative_affinity_repels(three):
    three.submit(job(count=2, Affinities=[prefers("n1")[0] | {"Weight": -50}]))
    assert three.nodes_of() == ["n2", "n3"]


def test_spread_is_even_and_stays_so_through_an_update(racks):
    for release in 1, 2:
        racks.deploy(job(count=9, release=release, Spreads=[{"Attribute": RACK}]))
        assert per_rack(racks) == {"a": 3, "b": 3, "c": 3}


def test_spread_follows_its_targets_and_other_values_share_the_rest(racks):
    targets = [{"Value": "b", "Percent": 60}, {"Value": "c", "Percent": 10}]
    racks.submit(job(count=10, Spreads=[{"Attribute": RACK, "SpreadTarget": targets}]))
    assert per_rack(racks) == {"a": 3, "b": 6, "c": 1}


def reference(nodes, used, count, cpu, memory, favourite, spread, kind):
    """The documented score, one node and one allocation at a time."""
    chosen = []
    for _ in range(count):
        in_rack = Counter({rack: 0 for _, _, rack in nodes})
        in_rack.update(nodes[row][2] for row in chosen)
        fewest, most = min(in_rack.values()), max(in_rack.values())
        scores = {}
        for row, (node_cpu, node_memory, rack) in enumerate(nodes):
            free_cpu = (node_cpu - used[row][0] - cpu) / node_cpu
            free_memory = (node_memory - used[row][1] - memory) / node_memory
            if free_cpu < 0 or free_memory < 0:
                continue
            score = 1 - (free_cpu * free_cpu + free_memory * free_memory) / 2
            siblings = chosen.count(row)
            if kind == "service":
                score = (2**-16 if favourite or spread else 1) / (3 * siblings + 2 - score)
            elif siblings:
                score = score / 2 - (siblings + 1) / count
            score += rack == favourite
            if spread:
                score += 1 - 2 * (in_rack[rack] - fewest) / max(most - fewest, 1)
            scores[row] = score
        if scores:
            row = max(scores, key=lambda row: (scores[row], -row))
            used[row] = (used[row][0] + cpu, used[row][1] + memory)
            chosen.append(row)
    return chosen


sizes = st.sampled_from([500, 1000, 1700])
asks = st.sampled_from([10, 50, 130, 400])
rack_names = st.sampled_from("abc")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    nodes=st.lists(st.tuples(sizes, sizes, rack_names), min_size=1, max_size=8),
    jobs=st.lists(
        st.tuples(st.integers(1, 60), asks, asks, st.none() | rack_names, st.booleans()), max_size=4
    ),
    kind=st.sampled_from(["service", "batch"]),
    work_per_step=st.sampled_from([3, 1000]),
)
def test_the_arrays_agree_with_a_plain_reference(nodes, jobs, kind, work_per_step):
    world = World(work_per_step=work_per_step)
    for row, (cpu, memory, rack) in enumerate(nodes):
        world.add_nodes(str(row), cpu=cpu, memory=memory, meta={"rack": rack})
    used = [(0, 0)] * len(nodes)
    for number, (count, cpu, memory, favourite, spread) in enumerate(jobs):
        rules = {
            "Affinities": [rule(RACK, "=", favourite)] if favourite else [],
            "Spreads": [{"Attribute": RACK}] if spread else [],
        }
        world.submit(job(f"j{number}", kind, count=count, cpu=cpu, memory=memory, **rules))
        placed = [int(each.node_id) for each in world.live(f"j{number}")]
        assert placed == reference(nodes, used, count, cpu, memory, favourite, spread, kind)
