"""A project's writable bind ties its replica until its node says that nobody wrote to it."""

import pytest
from msgspec.structs import replace

from roost.api.views.project_binds import BindsOfStack
from roost.model.allowances import PROJECT_FILES
from roost.model.commands import BeginTerm, RegisterNode
from roost.model.stack import STACK_META
from roost.model.task_state import TaskState
from tests.core.stacks import add_nodes, claims
from tests.core.world import job, prefers

SOURCE = "shop/nginx.conf"


def web(read_only=False, storage="sticky", **options):
    mount = {"type": "project", "source": SOURCE, "target": "/x", "readonly": read_only}
    mount["project_options"] = {"storage": storage}
    task = {"Config": {"image": "app", "network_mode": "host", "mount": [mount]}}
    top = {"Meta": {STACK_META: "shop"}}
    return job("web", driver="docker", task=task, top=top, Affinities=prefers("n2"), **options)


def end(world, allocation, *unwritten):
    started_ns = world.fresh(allocation).observed.tasks["main"].started_ns
    world.wait("1ms")
    task = TaskState("dead", started_ns=started_ns, finished_ns=world.now_ns, unwritten=unwritten)
    world.report("complete", allocation, tasks={"main": task})


@pytest.fixture
def first(world):
    add_nodes(world, "n1")
    (allocation,) = world.deploy(web())
    add_nodes(world, "n2")
    return allocation


@pytest.mark.parametrize(("unwritten", "nodes"), [([SOURCE], ["n2"]), ([], []), (["shop/x"], [])])
def test_a_drained_replica_moves_only_if_it_left_its_data_unwritten(world, first, unwritten, nodes):
    world.drain("n1")
    assert world.nodes_of("web") == []
    end(world, first, *unwritten)
    assert world.nodes_of("web") == nodes


def test_it_waits_for_a_node_that_may_have_died_right_after_a_write(world, first):
    world.silence("n1")
    world.wait("100h")
    assert world.nodes_of("web") == []


def test_a_successor_that_may_write_keeps_the_claim(world, first):
    world.submit(web(release=2))
    world.fetch(*(each for each in world.live("web") if each.id != first.id))
    end(world, first, SOURCE)
    assert claims(world) == [("web", 0, f"project:{SOURCE}", "n1")]


def test_a_late_report_does_not_undo_a_later_write(world, first):
    world.submit(web(release=2))
    (second,) = (each for each in world.live("web") if each.id != first.id)
    world.fetch(second)
    end(world, first, SOURCE)
    world.report("running", second, tasks={"main": TaskState("running", started_ns=world.now_ns)})
    world.drain("n1", deadline="1s")
    world.wait("2s")
    end(world, second)
    end(world, first, SOURCE)
    assert (world.nodes_of("web"), len(claims(world))) == ([], 1)


@pytest.mark.parametrize(("unwritten", "nodes"), [([SOURCE], ["n2"]), ([], [])])
def test_made_read_only_it_fails_over_unless_it_was_written(world, first, unwritten, nodes):
    world.submit(web(read_only=True))
    world.fetch(*(each for each in world.live("web") if each.id != first.id))
    end(world, first, *unwritten)
    world.settle()
    assert world.nodes_of("web") == ["n1"]
    world.silence("n1")
    world.wait("1h")
    assert world.nodes_of("web") == nodes


def test_a_report_frees_nothing_that_a_restored_snapshot_claims(world, first):
    world.restore_snapshot()
    world.do(BeginTerm("", restored=True))
    end(world, first, SOURCE)
    assert len(claims(world)) == 1


def test_a_survey_names_the_silent_nodes_that_may_have_a_new_bind(world):
    add_nodes(world, "n1", "n2", "older")
    for name in ("n1", "n2"):
        node = world.state.nodes[name].fingerprint
        world.do(RegisterNode(replace(node, attributes={PROJECT_FILES: "true"})))
    view = BindsOfStack(world.state, "default", "shop", "/p").view("data", ["/d"], {"n1": []})
    assert view["SilentNodes"] == ["n2"]


def test_the_records_say_that_a_bind_is_data_though_no_node_answers(world, first):
    def view():
        return BindsOfStack(world.state, "default", "shop", "/p").view("nginx.conf", ["/x"], {})

    assert (view()["Kept"], view()["SilentNodes"]) == (True, ["n1"])
    world.deploy(web(read_only=True, storage="copy"))  # As after a rollback.
    assert not view()["Kept"]
