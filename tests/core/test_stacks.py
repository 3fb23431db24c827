"""Applying, pruning, rolling back and removing a stack."""

import pytest

from roost.core.stacks.revisions import REVISIONS_PER_STACK, rollback_target, spec_of
from roost.model import commands
from roost.model.commands import Conflict, NotFound, Refused
from roost.model.messages import VolumeReport
from roost.model.stack import SERVICE_META, STACK_META
from roost.model.stack_records import NetworkSpec, SealedFile, StackSpec
from tests.core.world import job, volume

KEY = "default/shop"


def service(name, after="", **options):
    needs = {"DependsOn": [{"Job": after, "Condition": "started"}]} if after else {}
    return job(name, top={"Meta": {STACK_META: "shop", SERVICE_META: name}}, **needs, **options)


def publishing(port):
    return {
        "Networks": [
            {
                "ReservedPorts": [{"Label": "p", "Value": port, "HostNetwork": "ingress"}],
                "Mode": "bridge",
            }
        ]
    }


def reading(path):
    return {"Templates": [{"EmbeddedTmpl": f'{{{{ nomadVar "{path}" }}}}', "DestPath": "local/f"}]}


def applying(*jobs, prune=False, **parts):
    return commands.ApplyStack("default", "shop", StackSpec(jobs, **parts), prune=prune)


def apply(world, *jobs, **options):
    receipt = world.do(applying(*jobs, **options))
    return {each.after.id: each.kind for each in receipt.services}


def roll_back(world, number=None):
    revision = rollback_target(world.state, world.state.stacks[KEY], number)
    spec = spec_of(world.state, revision)
    world.do(commands.ApplyStack("default", "shop", spec, prune=True, restores=revision.number))


def specs(world):
    return [each.spec for each in world.state.stack_versions("default", "shop")]


def stopped(world):
    return {each.id for each in specs(world) if each.stop}


@pytest.fixture
def world(world):
    world.add_nodes("n1")
    return world


def test_a_refusal_names_every_obstacle_and_writes_nothing(world):
    world.submit(job("plain"))
    apply(world, service("old"))
    before = world.state.snapshot()
    networks = NetworkSpec("fine"), NetworkSpec("far", external=True)
    jobs = service("new"), service("plain"), service("needy", after="absent")

    with pytest.raises(Refused) as refusal:
        apply(world, *jobs, networks=networks, external_volumes=("disk",), prune=True)

    parts = [line.partition(":")[0] for line in str(refusal.value).splitlines()]
    assert parts == ["networks.far", "volumes.disk", "services.plain", "services.needy"]
    assert world.state.snapshot() == before


def test_of_two_deploys_in_one_step_the_later_wins_whole(world):
    first, second = ([service(name, release=n) for name in "ab"] for n in (1, 2))
    world.do(applying(*first), applying(*second))
    assert specs(world) == second
    assert [each.spec.jobs for each in world.state.stack_history(KEY)] == [(*second,), (*first,)]


def test_two_services_may_swap_their_published_ports(world):
    apply(world, service("a", **publishing(81)), service("b", **publishing(82)))
    swapped = apply(world, service("a", **publishing(82)), service("b", **publishing(81)))
    assert swapped == {"a": "updated", "b": "updated"}
    with pytest.raises(Refused, match="port 81 is taken"):
        apply(world, service("a", **publishing(81)))


def test_only_a_change_makes_a_revision_and_the_oldest_are_forgotten(world):
    apply(world, service("a"), service("b"))
    assert apply(world, service("a")) == {"a": "unchanged"}
    assert world.state.stacks[KEY].revision == 1
    for release in range(2, REVISIONS_PER_STACK + 2):
        apply(world, service("a", release=release))
    history = world.state.stack_history(KEY)
    assert [each.number for each in history] == list(range(REVISIONS_PER_STACK + 1, 1, -1))
    assert history[0].spec.jobs[1] == service("b")
    with pytest.raises(NotFound, match="no revision 1; it has 2, 3"):
        roll_back(world, 1)


def test_a_rollback_brings_back_a_pruned_service_with_its_secret(world):
    file = SealedFile("roost/files/old/1", "key", b"sealed")
    first = [service("a"), service("old", task=reading(file.path))]
    apply(world, *first, files=(file,))
    with pytest.raises(Refused, match="no earlier revision"):
        roll_back(world)
    apply(world, service("a", release=2), service("new"), prune=True)
    world.settle()
    assert not world.state.variables

    roll_back(world)
    world.settle()

    assert specs(world) == first
    assert [each.sealed for each in world.state.variables] == [b"sealed"]
    assert world.state.stack_history(KEY)[0].restores == 1


def test_a_renamed_service_starts_only_once_its_old_self_has_ended(world):
    apply(world, service("old"))
    world.settle()
    (old,) = world.live("old")

    apply(world, service("new"), prune=True)
    assert world.allocations("new") == []
    assert "removed from its stack" in world.why("new")
    world.report("complete", old)

    assert len(world.live("new")) == 1
    assert [each.id for each in specs(world)] == ["new"]


def test_a_removal_does_not_start_a_renamed_service_beside_its_old_self(world):
    apply(world, service("old"))
    world.settle()
    apply(world, service("new"), prune=True)
    world.do(commands.RemoveStack("default", "shop"))
    assert world.allocations("new") == []
    world.settle()
    assert not world.state.stacks


def test_a_removal_stops_dependents_first_and_outlives_its_leader(world):
    apply(world, service("db"), service("web", after="db"), networks=(NetworkSpec("net"),))
    world.settle()
    (db,), (web,) = world.live("db"), world.live("web")

    world.do(commands.RemoveStack("default", "shop"))
    assert stopped(world) == {"web"}
    with pytest.raises(Conflict, match="being removed"):
        apply(world, service("db"))
    world.restart()
    world.report("complete", web)
    assert stopped(world) == {"db", "web"}
    world.restore_snapshot()
    world.report("complete", db)

    state = world.state
    assert not (state.jobs or state.networks.get("net") or state.stacks or state.stack_revisions)


def test_a_removed_stack_is_remembered_until_its_volumes_are_deleted(world):
    apply(world, service("db", Volumes=volume(Provision="once")))
    (made,) = world.state.volumes
    report = VolumeReport(made.id, "created", path="/data")
    world.do(commands.ReportAllocations(made.node_id, (), (report,)))
    world.settle()
    world.do(commands.RemoveStack("default", "shop"))
    world.settle()
    assert world.state.stacks[KEY].state == "removed"
    assert [each.state for each in world.state.volumes] == ["ready"]

    world.do(commands.RemoveStack("default", "shop", volumes=True))

    assert [each.state for each in world.state.volumes] == ["deleting"]
    assert not (world.state.stacks or world.state.claims)


def test_a_stack_is_adopted_as_it_runs_and_can_be_rolled_back_to_that(world):
    running = world.deploy(service("a"))
    key = SealedFile("roost/stacks/shop", "key", b"sealed")
    world.do(commands.AdoptStack("default", "shop", (), (), ("a",), key, check_index=0))
    assert apply(world, service("a")) == {"a": "unchanged"}
    assert world.live("a") == running

    apply(world, service("a", release=2))
    roll_back(world)

    assert specs(world) == [service("a")]


def test_garbage_collection_does_not_change_the_order_of_a_removal(three):
    apply(three, service("db"), service("migrate", "db", type="batch"), service("web", "migrate"))
    three.settle()
    three.report("complete", *three.live("migrate"))
    three.do(commands.RemoveStack("default", "shop"))
    three.collect_garbage()
    assert (three.live("web"), len(three.live("db"))) == ([], 1)
