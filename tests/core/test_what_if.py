from random import Random

import pytest

from roost.core.slices import at_once
from roost.core.what_if.answer import answer
from roost.core.what_if.question import Addition, Question
from roost.core.what_if.rehearsal import Rehearsal
from roost.model.commands import NotFound, Refused
from roost.model.node import DrainSpec
from tests.core.world import ONE_PER_NODE, disconnect, job, ns, on, rule, static_port, volume


def ask(world, **question):
    return at_once(answer(world.state.snapshot(), Question(**question), world.now_ns))


def moves(found):
    return [(each.kind, each.source, each.target) for each in found.effects.moves]


def reasons(waits):
    return " ".join(reason.text for each in waits for reason in each.explanation.reasons)


def test_a_drain_is_followed_to_its_end_one_replica_at_a_time(world):
    world.add_nodes("n1")
    world.deploy(job(count=3))
    world.add_nodes("n2")
    found = ask(world, drain=("n1",))
    assert moves(found) == [("move", "n1", "n2")] * 3
    assert found.absorbed


def test_work_without_a_place_waits_with_the_reason_that_why_then_gives(three):
    three.deploy(job(count=3, Constraints=ONE_PER_NODE))
    found = ask(three, lose=("n2",))
    assert moves(found) == [("stop", "n2", "")]
    assert not found.absorbed
    three.silence("n2")
    assert [each.explanation for each in found.effects.waits] == [three.explain()]


def test_a_system_job_stops_and_starts_with_nodes_and_does_not_wait(three):
    three.deploy(job("log", type="system"))
    found = ask(three, lose=("n1",), drain=("n2",), add=(Addition("n3", 1),))
    assert moves(found) == [("start", "", "new-1"), ("stop", "n1", ""), ("stop", "n2", "")]
    assert found.absorbed


def test_a_job_that_waits_already_counts_only_if_it_would_be_worse_off(three):
    three.deploy(job(count=2, cpu=600, Constraints=on("n1")))
    found = ask(three, lose=("n2",))
    assert found.absorbed
    assert [each.job for each in found.effects.already_waiting] == ["default/web"]
    assert [each.job for each in ask(three, lose=("n1",)).effects.waits] == ["default/web"]


def test_added_nodes_take_what_waits(three):
    three.deploy(job(count=5, cpu=600))
    found = ask(three, add=(Addition("n1", 2),))
    assert moves(found) == [("start", "", "new-1"), ("start", "", "new-2")]
    assert not found.effects.already_waiting


def test_a_sticky_volume_is_stranded_and_its_replica_waits(three):
    three.add_volume("n1")
    three.add_volume("n1", "spare")
    three.deploy(job("db", Volumes=volume()))
    found = ask(three, lose=("n1",))
    assert [each.text for each in found.effects.stranded] == [
        'The volume "spare", which nothing uses now, would be out of reach on n1.',
        'The volume "data", which db.g[0] claims, would be out of reach on n1.',
    ]
    assert "runs only beside its own volume" in reasons(found.effects.waits)


def test_a_sticky_disk_stays_behind_though_its_replica_moves(three):
    (placed,) = three.deploy(job(EphemeralDisk={"Sticky": True}))
    found = ask(three, drain=(placed.node_id,))
    assert [kind for kind, *_ in moves(found)] == ["move"]
    assert "The sticky disk of web.g[0] would stay behind" in found.effects.stranded[0].text
    assert not (found.absorbed or found.effects.waits)


def test_the_clock_runs_until_a_lost_replica_may_be_replaced(three):
    (placed,) = three.deploy(job(Disconnect={"StopOnClientAfter": ns("20m")}))
    found = ask(three, lose=(placed.node_id,))
    assert [kind for kind, *_ in moves(found)] == ["move"]
    assert found.absorbed


def test_a_replica_that_may_have_no_second_copy_waits_for_its_node(three):
    (placed,) = three.deploy(job(Disconnect=disconnect(Replace=False)))
    assert "With replace = false" in reasons(ask(three, lose=(placed.node_id,)).effects.waits)


def test_batch_work_moves_at_a_drains_deadline_and_holds_up_one_that_has_none(three):
    (placed,) = three.deploy(job(type="batch"))
    assert [kind for kind, *_ in moves(ask(three, drain=(placed.node_id,)))] == ["move"]
    found = ask(three, drain=(placed.node_id,), drain_spec=DrainSpec())
    assert "it may finish" in reasons(found.effects.waits)


def test_a_new_version_is_rolled_out_whole(three):
    three.deploy(job(count=3, Constraints=ONE_PER_NODE))
    found = ask(three, job=job(count=3, release=2, Constraints=ONE_PER_NODE))
    assert [kind for kind, *_ in moves(found)] == ["replacement"] * 3
    assert found.absorbed


def test_a_version_that_would_be_rolled_back_is_not_absorbed(three):
    three.deploy(job(Update={"AutoRevert": True}))
    found = ask(three, job=job(cpu=5000, Update={"AutoRevert": True}))
    assert "rolling back to job version 0" in reasons(found.effects.waits)


def test_a_periodic_job_is_launched_once_if_it_is_asked_about_and_otherwise_never(three):
    periodic = job("tick", type="batch", top={"Periodic": {"Spec": "* * * * *"}})
    assert [each.job for each in ask(three, job=periodic).effects.moves] == ["default/tick/what-if"]
    three.submit(periodic)
    assert [each.job for each in ask(three, job=periodic).effects.moves] == ["default/tick/what-if"]
    assert not ask(three, lose=("n1",)).effects.moves


def test_any_one_node_gives_what_losing_each_node_alone_gives(three):
    three.add_nodes("big", cpu=3000)
    three.add_volume("n2")
    three.deploy(job("db", Volumes=volume()))
    three.deploy(job("heavy", cpu=2000))
    three.deploy(job(count=4, cpu=300))
    found = ask(three, any_one_node=True)
    assert (found.nodes_tried, [each.node.id for each in found.failures]) == (4, ["big", "n2"])
    for node, effects in found.failures:
        assert effects == ask(three, lose=(node.id,)).effects


def any_job(random, name):
    rules = [
        {"Constraints": ONE_PER_NODE},
        {"Constraints": [rule("${meta.rack}", "distinct_property", "2")]},
        {"Constraints": [rule("${meta.rack}", "=", "a")]},
        {"Networks": static_port(80)},
        {"Disconnect": disconnect(Replace=random.random() < 0.5)},
    ]
    options = {k: v for each in rules if random.random() < 0.12 for k, v in each.items()}
    kind = random.choice(("service", "service", "service", "batch", "system"))
    size = {"cpu": random.choice((50, 100, 400)), "memory": random.choice((50, 100, 400))}
    count = 1 if kind == "system" else random.randint(2, 8)
    return job(name, kind, count=count, **size, **options)


@pytest.mark.parametrize("seed", range(40))
def test_any_one_node_names_just_the_nodes_whose_loss_alone_is_not_absorbed(world, seed):
    random = Random(seed)
    nodes = [f"n{number}" for number in range(random.randint(3, 8))]
    for name in nodes:
        size = {"cpu": random.choice((600, 2000)), "memory": random.choice((600, 2000))}
        world.add_nodes(name, meta={"rack": random.choice("abc")}, **size)
    for number in range(random.randint(1, 4)):
        world.deploy(any_job(random, f"job{number}"))
    expected = [name for name in nodes if not ask(world, lose=(name,)).absorbed]
    assert [each.node.id for each in ask(world, any_one_node=True).failures] == expected


def test_any_one_node_does_not_play_out_a_loss_that_is_sure_to_be_absorbed(world, monkeypatch):
    world.add_nodes(*(f"n{number}" for number in range(20)))
    world.deploy(job(count=40))
    played, rewind = [], Rehearsal.rewind
    monkeypatch.setattr(Rehearsal, "rewind", lambda self: played.append(rewind(self)))
    found = ask(world, any_one_node=True)
    assert (found.absorbed, found.nodes_tried, len(played)) == (True, 20, 1)


def test_any_one_node_is_asked_of_the_cluster_as_the_rest_would_leave_it(three):
    spread = job(count=3, Constraints=ONE_PER_NODE)
    assert len(ask(three, job=spread, any_one_node=True).failures) == 3
    assert ask(three, job=spread, add=(Addition("n1", 1),), any_one_node=True).absorbed


def test_the_cluster_may_go_on_between_the_slices_of_a_question(three):
    three.deploy(job(count=3, Constraints=ONE_PER_NODE))
    expected = ask(three, drain=("n1",))
    slices = answer(three.state.snapshot(), Question(drain=("n1",)), three.now_ns)
    next(slices)
    three.stop(purge=True)
    assert at_once(slices) == expected


@pytest.mark.parametrize(
    ("question", "error", "text"),
    [
        ({}, Refused, "the question is empty"),
        ({"lose": ("n9",)}, NotFound, 'node "n9" not found'),
        ({"add": (Addition("n9", 1),)}, NotFound, 'node "n9" not found'),
        ({"add": (Addition("n1", 0),)}, Refused, "1 or more"),
        ({"add": (Addition("n1", 10**9),)}, Refused, "over the limit of 1,000"),
        ({"lose_where": {"meta.rack": "r9"}}, NotFound, 'its values are "r1"'),
        ({"lose_where": {"rack": "r1"}}, NotFound, "Keys look like meta.rack"),
        ({"job": job(top={"Namespace": "nowhere"})}, Refused, "nowhere"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused_by_name(world, question, error, text):
    world.add_nodes("n1", meta={"rack": "r1"})
    with pytest.raises(error, match=text):
        ask(world, **question)
