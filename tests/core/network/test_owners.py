"""Whose a network is, and who else may use it."""

import pytest
from msgspec.structs import replace

from roost.model import commands
from roost.model.cluster import NamespaceSpec
from roost.model.stack import STACK_META
from tests.core.network.lab import add_hosts, tenant
from tests.core.world import World


@pytest.fixture
def world():
    world = World()
    add_hosts(world, "n1")
    world.do(commands.PutNamespace((NamespaceSpec("guests"), NamespaceSpec("others"))))
    return world


def guest(name="guest", namespace="guests", meta=(), **options):
    return replace(tenant(name, **options), namespace=namespace, meta=dict(meta))


def running(world, job="guests/guest"):
    world.settle()
    return [each for each in world.state.allocations if each.job == job and each.live]


def share(world, *guests):
    world.do(commands.PutNetwork("app", shared_with=guests))


def test_another_namespace_joins_only_once_it_is_shared(world):
    share(world, "others")
    with pytest.raises(commands.Refused, match="roost network update app --share guests"):
        world.submit(guest())
    share(world, "*")
    world.submit(guest())
    assert len(running(world)) == 1


def test_a_job_that_was_waiting_for_the_name_does_not_slip_in(world):
    world.submit(guest())
    share(world)
    assert running(world) == []
    share(world, "guests")
    assert len(running(world)) == 1


def test_a_revert_does_not_lead_back_into_a_network_that_is_no_longer_shared(world):
    share(world, "guests")
    world.do(commands.PutNetwork("own", namespace="guests"))
    world.submit(guest())
    world.submit(guest(networks=["own"]))
    world.settle()
    share(world)
    with pytest.raises(commands.Refused, match="belongs to another namespace"):
        world.do(commands.RevertJob("guests/guest", 0))


def test_a_namespace_is_not_shut_out_under_its_running_jobs(world):
    share(world, "guests")
    world.submit(guest())
    with pytest.raises(commands.Refused, match='"guests" still has addresses'):
        share(world)
    assert world.state.networks["app"].shared_with == ("guests",)


@pytest.mark.parametrize("change", [{"internal": True}, {"shared_with": ("*",)}], ids=str)
def test_a_guest_may_ask_for_the_network_again_but_not_change_it(world, change):
    share(world, "guests")
    world.do(commands.PutNetwork("app", namespace="guests"))
    with pytest.raises(commands.Refused, match="which alone can change it"):
        world.do(commands.PutNetwork("app", namespace="guests", **change))


def test_a_misspelt_namespace_is_named(world):
    with pytest.raises(commands.Refused, match='did you mean "guests"'):
        share(world, "guest")


def test_a_namespace_that_owns_a_network_is_not_deleted(world):
    world.do(commands.PutNetwork("own", namespace="guests"))
    with pytest.raises(commands.Refused, match='still has the network "own"'):
        world.do(commands.DeleteNamespace("guests"))


def test_an_ingress_port_stays_with_its_namespace_whose_job_is_not_named(world):
    share(world, "*")
    world.deploy(tenant("payroll", ingress=443))
    with pytest.raises(commands.Refused, match="port 443 is taken") as refusal:
        world.submit(guest(ingress=443))
    assert "payroll" not in str(refusal.value)


def test_a_name_is_the_first_namespaces_until_that_gives_it_up(world):
    def first():
        world.settle()
        return next(e.namespace for e in world.state.leases if e.holder == "app/db")

    share(world, "*")
    world.submit(guest(namespace="others", service="db"))
    world.submit(guest(service="db"))
    assert first() == "others"
    world.do(commands.StopJob("others/guest", purge=True))
    world.settle()
    world.submit(tenant("late", service="db"))
    assert first() == "guests"


def test_the_first_releases_networks_get_owners_and_keep_their_users(world):
    names = ("app", "shop_default", "unused")
    for name in names:
        world.do(commands.PutNetwork(name, shared_with=("*",)))
    world.submit(guest(networks=["shop_default", "app"], meta={STACK_META: "shop"}))
    world.submit(guest(namespace="others", networks=["shop_default"]))
    before = running(world)
    for name in names:
        unowned = replace(world.state.networks[name], namespace="", shared_with=())
        world.state.networks.write(name, unowned)

    world.restore_snapshot()

    assert {each.name: (each.namespace, each.shared_with) for each in world.state.networks} == {
        "ingress": ("", ()),
        "app": ("default", ("guests",)),
        "shop_default": ("guests", ("others",)),
        "unused": ("default", ()),
    }
    assert running(world) == before
    world.submit(guest(networks=["shop_default", "app"], release=2))
    assert [each.id for each in running(world)] != [each.id for each in before]
