from contextlib import suppress
from functools import partial
from random import Random

import pytest

from roost.core.network.pools import fixed_by
from roost.model.commands import Refused
from tests.core.network.lab import addresses, leases, tenant
from tests.core.world import NO_DEPLOYMENT, job


def fixed(last, name="db", **options):
    networks = [{"Mode": "overlay/app", "Address": f"10.200.0.{last}"}]
    return job(name, Networks=networks, Update=NO_DEPLOYMENT, **options)


@pytest.mark.parametrize("last", range(1, 7))
def test_others_get_every_address_but_the_fixed_one(lab, last):
    lab.deploy(fixed(last))
    lab.deploy(tenant(count=6))
    assert addresses(lab, "db") == [f"10.200.0.{last}"]
    assert sorted(addresses(lab) + addresses(lab, "db")) == leases(lab)
    assert (len(leases(lab)), lab.shortfall().queued) == (6, 1)


def test_addresses_taken_out_of_order_are_all_used_once_none_is_fixed(lab):
    lab.deploy(fixed(2))
    lab.stop("db", purge=True)
    lab.settle()
    lab.deploy(tenant(count=6))
    assert len(set(addresses(lab))) == 6


def test_it_starts_in_the_step_that_frees_its_address(lab):
    [holder] = lab.deploy(tenant("batch", type="batch", Update=None))
    lab.submit(fixed(1))
    assert "Its address 10.200.0.1 is held for an allocation of job batch" in lab.why("db")
    lab.step(lab.report_of(holder, "complete"))
    assert addresses(lab, "db") == ["10.200.0.1"]


def test_a_waiter_gets_an_address_that_is_no_longer_fixed(lab):
    lab.submit(fixed(3, memory=10**7))
    lab.deploy(tenant(count=6))
    assert len(lab.live()) == 5
    lab.stop("db", purge=True)
    assert len(lab.live()) == 6


def test_an_update_keeps_it(lab):
    lab.deploy(fixed(4))
    lab.deploy(fixed(4, release=2))
    assert addresses(lab, "db") == leases(lab) == ["10.200.0.4"]
    lab.deploy(fixed(5, release=2))
    assert addresses(lab, "db") == leases(lab) == ["10.200.0.5"]


def test_one_that_is_taken_or_outside_the_network_is_refused(lab):
    lab.deploy(fixed(4))
    with pytest.raises(Refused, match="is taken: job db has it"):
        lab.submit(fixed(4, "other"))
    with pytest.raises(Refused, match="is not in the network"):
        lab.submit(fixed(9, "other"))


def test_it_passes_from_a_lost_node_once_that_is_fenced_off(lab):
    [lost] = lab.deploy(fixed(4))
    lab.silence(lost.node_id)
    assert not lab.live("db")
    lab.settle()
    assert addresses(lab, "db") == ["10.200.0.4"]


@pytest.mark.parametrize("seed", range(40))
def test_no_order_of_events_shares_an_address_or_misses_a_wake_up(lab, seed):
    random = Random(seed)
    for release in range(25):
        name, node = random.choice("abcd"), random.choice(["n1", "n2"])
        steps = [
            partial(lab.submit, fixed(random.randint(1, 6), name, release=release)),
            partial(lab.submit, tenant(name, count=random.randint(1, 4), release=release)),
            partial(lab.stop, name, purge=random.random() < 0.5),
            partial(random.choice([lab.silence, lab.revive]), node),
            lab.settle,
        ]
        with suppress(Refused):
            random.choice(steps)()
        lab.check_nothing_was_missed()
        running = (e for e in lab.state.allocations if e.live and not e.after and not e.ended)
        used = [each.attachments[0].address for each in running if each.attachments]
        assert len(used) == len(set(used))
    lab.settle()
    for address, holder in fixed_by(lab.state, "app").items():
        name = holder.partition("/")[2]
        updated = lab.live(name, job_index=lab.version(name).create_index)
        assert {each.attachments[0].address for each in updated} <= {address}
