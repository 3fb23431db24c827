from msgspec.structs import replace

from roost.model import commands
from roost.model.network import SERVICE_POOL, address_text
from roost.node.network.directory import Directory, Scope
from tests.core.network.lab import create, leases, whole_overlay
from tests.core.world import NO_DEPLOYMENT, job


def aliased(name="web", count=1, release=1, **aliases):
    blocks = [{"Mode": f"overlay/{each}", "Aliases": names} for each, names in aliases.items()]
    options = {"Services": [{"Name": name}], "Update": NO_DEPLOYMENT}
    return job(name, count=count, release=release, Networks=blocks, **options)


def names(world):
    return {(each.network, each.name): each.address for each in whole_overlay(world.state).services}


def reached(world, name, network="app"):
    view = whole_overlay(world.state)
    return sorted(Directory(view, view.members).replicas(Scope("default"), network, name))


def addresses_of(*allocations):
    return sorted(address_text(each.attachments[0].address) for each in allocations)


def test_an_alias_belongs_to_its_network_alone(lab):
    create(lab, "back", "10.201.0.0/29")
    lab.deploy(aliased(app=["WWW", "my_site.example.org"], back=["db"]))
    assert set(names(lab)) == {
        *(("app", name) for name in ("web", "www", "my_site.example.org")),
        *(("back", name) for name in ("web", "db")),
    }


def test_jobs_that_share_an_alias_share_its_address_until_the_last_has_gone(lab):
    both = [*lab.deploy(aliased("blue", app=["www"])), *lab.deploy(aliased("green", app=["www"]))]
    address = names(lab)["app", "www"]
    assert reached(lab, "www") == addresses_of(*both)
    lab.stop("blue")
    lab.settle()
    assert (names(lab)["app", "www"], reached(lab, "www")) == (address, addresses_of(both[1]))
    lab.stop("green")
    lab.settle()
    assert leases(lab, SERVICE_POOL) == []


def test_an_alias_leads_to_those_that_run_only_while_none_is_ready(lab):
    lab.submit(aliased(count=3, app=["peers"]))
    first, second, _ = lab.live()
    assert reached(lab, "peers") == []
    lab.report("running", first, second, ready=False)
    assert (reached(lab, "peers"), reached(lab, "web")) == (addresses_of(first, second), [])
    assert "its aliases prefer any replica that is ready" in lab.why()
    lab.report("running", second)
    assert reached(lab, "peers") == reached(lab, "web") == addresses_of(second)


def test_a_reference_gives_each_replica_a_name_that_its_successor_keeps(lab):
    aliases = ["db${ROOST_REPLICA}", "db-${NOMAD_ALLOC_INDEX}", "on.${node.unique.name}"]
    lab.deploy(aliased(count=2, app=aliases))
    address = names(lab)["app", "db2"]
    for each in lab.deploy(aliased(count=2, release=2, app=aliases)):
        for name in (f"db{each.slot + 1}", f"db-{each.slot}"):
            assert reached(lab, name) == addresses_of(each)
        assert addresses_of(each)[0] in reached(lab, f"on.{each.node_name}")
    assert names(lab)["app", "db2"] == address


def test_an_alias_never_leads_to_one_that_is_told_to_stop(lab):
    lab.deploy(aliased(app=["db"]))
    lab.stop()
    assert reached(lab, "db") == []


def test_a_successor_need_not_listen_if_its_predecessor_was_only_presumed_ready(lab):
    lab.submit(aliased(app=["worker"]))
    [old] = lab.live()
    [report] = lab.report_of(old, "running").reports
    lab.do(commands.ReportAllocations(old.node_id, (replace(report, presumed_ready=True),)))
    lab.submit(aliased(release=2, app=["worker"]))
    assert [each.succeeds_ready for each in lab.live()] == [False]
