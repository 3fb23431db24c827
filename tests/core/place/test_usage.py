"""The figures that follow writes are those that reading every allocation gives."""

from operator import attrgetter

from hypothesis import given, settings
from hypothesis import strategies as st

from roost.core.place.matrix import NodeMatrix
from roost.core.place.placer import Placer
from roost.model import commands
from tests.core.world import World, job

PORTS = [{"DynamicPorts": [{"Label": "a"}, {"Label": "b"}]}]
NODES = ("n1", "n2", "n3")


def version(release, count, canary):
    update = {"MaxParallel": 2, "Canary": canary, "AutoPromote": bool(canary)}
    size = {"cpu": 50 * release, "memory": 200 - 50 * release}
    return job(count=count, release=release, driver="docker", Networks=PORTS, Update=update, **size)


def act(world, action, node, spec):
    known, count = node in world.state.nodes.rows, spec.groups[0].count
    match action:
        case "submit":
            world.submit(spec)
        case "plan":
            world.plan(spec)
        case "obey":
            world.obey()
        case "join":
            world.add_nodes(node, cpu=900 + count, bridge=count != 1, meta={"rack": str(count)})
        case "silence" if known:
            world.silence(node)
        case "purge" if known:
            world.do(commands.PurgeNode(node))


versions = st.builds(version, st.integers(1, 3), st.integers(0, 8), st.integers(0, 2))
actions = st.sampled_from(["submit", "submit", "plan", "obey", "obey", "join", "silence", "purge"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(actions, st.sampled_from(NODES), versions), min_size=8, max_size=20))
def test_usage_agrees_with_a_fresh_count_after_any_history(history):
    world = World()
    world.add_nodes(*NODES, bridge=True)
    for step in history:
        act(world, *step)
        work = world.core.work
        kept, fresh = work.matrix.refresh(), NodeMatrix(work).refresh()
        assert kept.nodes == fresh.nodes
        assert kept.usage.stopping.tolist() == fresh.usage.stopping.tolist()
        for name in "used", "capacity", "takes_work":
            assert getattr(kept, name).tolist() == getattr(fresh, name).tolist()
        codes, values = kept.column("${meta.rack}")
        assert [values[code] for code in codes] == [n.meta.get("rack") for n in fresh.nodes]
        assert kept.where("bridge", attrgetter("bridge")).tolist() == [
            n.bridge for n in fresh.nodes
        ]
        replicas, on_node = kept.usage.replicas("default/web", "g"), world.load()
        assert replicas.tolist() == [on_node.get(node.id, 0) for node in kept.nodes]


def test_a_node_that_joins_or_changes_is_the_only_one_tested_again(three):
    matrix, tested = three.core.work.matrix.refresh(), []
    matrix.where("any", lambda node: tested.append(node.name) or True)
    three.add_nodes("n2", "n4", cpu=500)
    assert matrix.refresh().where("any", bool).all()
    assert tested == ["n1", "n2", "n3", "n2", "n4"]


def test_a_placer_does_not_read_a_group_that_was_placed_lately(three, monkeypatch):
    three.deploy(job(count=20))
    three.scale(21)
    work = three.core.work
    for index in "holders_in_group", "holders_on_node", "relevant":
        monkeypatch.setattr(work, index, None)
    assert Placer(work, three.version(), "g").candidates.siblings.tolist() == [7, 7, 7]
    monkeypatch.undo()
