import pytest
from msgspec.structs import replace

from roost.model import commands
from roost.model.cluster import NamespaceSpec
from roost.model.stack import SERVICE_META, STACK_META
from roost.model.stack_records import StackSpec
from roost.sim.checkers import facts
from tests.core.world import World, job


def deploy(world, namespace, name):
    top = {"Namespace": namespace, "Meta": {STACK_META: "shop", SERVICE_META: name}}
    world.do(commands.ApplyStack(namespace, "shop", StackSpec((job(name, top=top),)), prune=True))
    return world.state.current_version(f"{namespace}/{name}")


@pytest.fixture
def world():
    world = World()
    world.add_nodes("n1")
    world.do(commands.PutNamespace((NamespaceSpec("test"),)))
    return world


def test_a_prune_excuses_only_the_stack_of_its_own_namespace(world):
    namesake = deploy(world, "default", "web")
    deploy(world, "test", "old")
    world.settle()
    new = deploy(world, "test", "new")
    assert facts.may_be_held_up(world.state, new)
    assert not facts.may_be_held_up(world.state, namesake)


def test_a_prune_that_stalls_after_its_jobs_have_ended_excuses_nothing(world):
    deploy(world, "default", "old")
    world.settle()
    new = deploy(world, "default", "new")
    world.settle()
    (stack,) = world.state.stacks
    world.state.stacks.write(stack.key, replace(stack, pruned_jobs=("old",)))
    assert not facts.may_be_held_up(world.state, new)
