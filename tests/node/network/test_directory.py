"""What a name leads to where stacks and namespaces meet, from the core's rows to the DNS answer."""

import dns.message
import pytest
from msgspec.structs import replace

from roost.model import commands
from roost.model.cluster import NamespaceSpec
from roost.model.network import address_text
from roost.model.stack import STACK_META
from roost.node.network.directory import Directory, ZoneBuilder
from roost.resolver import answers
from roost.server.overlay_views import OverlayViews
from tests.core.network.lab import add_hosts
from tests.core.world import NO_DEPLOYMENT, World, job

FORWARDED = "forwarded"


class Town(World):
    def __init__(self):
        super().__init__()
        add_hosts(self, "n1")
        self.do(commands.PutNamespace((NamespaceSpec("guests"), NamespaceSpec("others"))))
        self.do(commands.PutNetwork("proxy", shared_with=("*",)), commands.PutNetwork("own"))

    def run(self, key, stack="", count=1, **aliases):
        """`key` is NAMESPACE/JOB, and `aliases` are by network."""
        namespace, name = key.split("/")
        networks = [
            {"Mode": f"overlay/{each}", "Aliases": names} for each, names in aliases.items()
        ]
        spec = job(name, count=count, Networks=networks, Update=NO_DEPLOYMENT)
        self.submit(replace(spec, namespace=namespace, meta={STACK_META: stack} if stack else {}))
        self.settle()

    def reached(self, caller, name):
        """The jobs behind the addresses that the caller is given for the replicas of that name."""
        node_id = next(each.node_id for each in self.state.relevant[caller])
        view = OverlayViews(self.state).whole(node_id)
        builder = ZoneBuilder(view, Directory(view, view.members))
        member = next(each for each in view.members if each.job == caller)
        zones = builder.zones_of(member.id, [each.network for each in member.attachments])
        query = dns.message.make_query(name, "A").to_wire()
        reply = answers.answer(query, builder.zones, zones, tcp=False)
        if not isinstance(reply, bytes):
            return FORWARDED
        jobs = {address_text(at.address): m.job for m in view.members for at in m.attachments}
        records = dns.message.from_wire(reply).answer
        return sorted(jobs[each.address] for found in records for each in found)


@pytest.fixture
def town():
    return Town()


@pytest.mark.parametrize("network", ["own", "proxy"])
def test_a_name_means_the_callers_own_stack_on_whichever_network(town, network):
    town.run("default/theirs_api", "theirs", proxy=["api"])
    town.run("default/mine_api", "mine", **{network: ["api"]})
    town.run("default/mine_front", "mine", proxy=["front"], own=["front"])
    assert town.reached("default/mine_front", "tasks.api") == ["default/mine_api"]


@pytest.mark.parametrize("network", ["own", "proxy"])
def test_an_own_service_that_does_not_run_is_not_replaced_by_a_namesake(town, network):
    town.run("default/theirs_api", "theirs", proxy=["api"])
    town.run("default/mine_api", "mine", count=0, **{network: ["api"]})
    town.run("default/mine_front", "mine", proxy=["front"], own=["front"])
    assert town.reached("default/mine_front", "tasks.api") == []


def test_another_stacks_service_is_reached_by_its_network_or_if_the_stack_has_none(town):
    town.run("default/theirs_api", "theirs", proxy=["api", "auth"])
    town.run("default/mine_api", "mine", own=["api"], proxy=[])
    for name in ("tasks.api.proxy", "tasks.auth"):
        assert town.reached("default/mine_api", name) == ["default/theirs_api"]


def test_jobs_of_one_namespace_share_a_name_for_callers_that_have_none_of_their_own(town):
    for colour in ("blue", "green"):
        town.run(f"default/{colour}", colour, proxy=["web"])
    town.run("default/caller", proxy=[])
    assert town.reached("default/caller", "tasks.web") == ["default/blue", "default/green"]


def test_a_guest_takes_no_name_of_the_owners_and_keeps_its_own(town):
    town.run("guests/db", proxy=["db", "cache"])
    town.run("default/db", proxy=["db"])
    town.run("default/cache", own=["cache"])
    town.run("default/app", proxy=[], own=[])
    town.run("others/app", proxy=[])
    assert town.reached("default/app", "tasks.db") == ["default/db"]
    assert town.reached("default/app", "tasks.cache") == ["default/cache"]
    assert town.reached("others/app", "tasks.db") == ["default/db"]
    assert town.reached("guests/db", "tasks.db") == ["guests/db"]


def test_among_guests_a_name_stays_with_the_first(town):
    town.run("others/web", proxy=["web"])
    town.run("guests/web", proxy=["web"])
    town.run("default/traefik", proxy=[])
    assert town.reached("default/traefik", "tasks.web") == ["others/web"]


@pytest.mark.parametrize(
    ("bearer", "caller", "name"),
    [
        ("guests/mimic", "default/app", "registry.example.com"),
        ("guests/mimic", "default/app", "db.service.consul"),
        ("default/mimic", "guests/app", "db.service.consul"),
    ],
)
def test_an_alias_does_not_pass_for_a_name_of_the_world_or_the_catalogue(
    town, bearer, caller, name
):
    town.run(bearer, proxy=[name])
    town.run(caller, proxy=[])
    assert town.reached(caller, name) == FORWARDED


def test_the_owner_may_give_its_guests_a_name_with_dots(town):
    town.run("default/traefik", proxy=["auth.example.com"])
    town.run("guests/app", proxy=[])
    assert town.reached("guests/app", "tasks.auth.example.com") == ["default/traefik"]
