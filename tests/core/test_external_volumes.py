"""A stack borrows an external volume for as long as it is deployed."""

import pytest

from tests.core.stacks import add_nodes, remove, service
from tests.core.world import job, on, prefers, volume

EXTERNAL = volume(AccessMode="single-node-multi-writer")


@pytest.fixture
def lent(world):
    add_nodes(world, "n1", "n2")
    world.add_volume("n2")
    world.deploy(service("backup", Volumes=EXTERNAL, Constraints=on("n2")))


def test_a_claim_that_blocks_is_named_with_its_remedy(world, lent):
    world.stop("backup")
    world.settle()
    world.collect_garbage()
    world.submit(job("db", Volumes=volume()))
    (claim,) = world.state.claims
    assert (
        f"is claimed by backup.g[0], whose job is gone (`roost volume claim delete {claim.id[:8]}`"
    ) in world.why("db")


def test_removing_the_stack_lets_the_volumes_owner_start(world, lent):
    world.submit(job("db", Volumes=volume()))
    assert world.live("db") == []
    remove(world, "backup")
    assert world.nodes_of("db") == ["n2"]
    assert [each.job for each in world.state.claims] == ["default/db"]


def test_among_namesakes_it_blocks_nobody_and_yet_finds_its_own_again(world, lent):
    world.add_volume("n1")
    remove(world, "backup")
    world.deploy(job("db", Volumes=volume(sticky=False), Constraints=on("n2")))
    world.deploy(service("backup", Volumes=EXTERNAL, Affinities=prefers("n1")))
    assert (world.nodes_of("db"), world.nodes_of("backup")) == (["n2"], ["n2"])


def test_a_claim_that_chose_among_namesakes_is_named_to_those_that_follow_it(world, lent):
    world.add_volume("n1")
    shared = volume(sticky=False, Provision="once", AccessMode="single-node-multi-writer")
    world.submit(job("db", Volumes=shared, Constraints=on("n1")))
    assert "it takes the one claimed by backup.g[0] (`roost volume claim" in world.why("db")


def test_a_renamed_service_prefers_the_namesake_that_was_left(world, lent):
    world.add_volume("n1")
    remove(world, "backup")
    world.deploy(service("renamed", Volumes=EXTERNAL, Affinities=prefers("n1")))
    assert world.nodes_of("renamed") == ["n2"]
