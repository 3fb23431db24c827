import pytest

from roost.model.network import BRIDGE_SUBNET, usable
from roost.runner.events import Namespace, RunsListed, Wire, Wired
from tests.runner.bench import Bench, assignment
from tests.runner.wired import OVERLAY, PLACES, WiredBench


def test_a_job_on_the_hosts_network_asks_nothing_of_the_kernel():
    assert not [each for each in Bench().launch().effects if isinstance(each, Wire)]


def test_a_namespace_is_asked_for_at_the_order_to_run_and_the_task_waits_for_it():
    bench = WiredBench()
    bench.order("wait")
    assert bench.wire.namespaces == ()
    actions = bench.order("run")
    assert actions.store[0].attached
    assert (bench.wire.namespaces, bench.starts) == ((Namespace("a", PLACES),), [])
    bench.tell(Wired())
    assert [start.address for start in bench.starts] == [7]


def test_an_end_is_reported_only_once_the_namespace_is_gone():
    bench = WiredBench().up()
    bench.order("stop", skip_shutdown_delay=True)
    assert bench.wire.namespaces
    bench.exits(0)
    assert (bench.wire.namespaces, bench.wire.unwanted) == ((), ("a",))
    bench.tell(Wired(faults={"a": "busy"}))
    bench.wait(1)
    assert bench.status == "running"
    bench.tell(Wired())
    assert bench.status == "complete"


def test_a_crash_between_the_end_and_the_removal_forgets_neither():
    bench = WiredBench().up()
    bench.order("stop", skip_shutdown_delay=True)
    bench.exits(0)
    bench.crash()
    assert bench.tell(RunsListed(())).reports == ()
    assert bench.wire.unwanted == ("a",)
    bench.tell(Wired())
    assert bench.status == "complete"


@pytest.mark.parametrize("news", ["lost", "forgotten"])
def test_one_that_is_given_up_is_cut_off_before_that_is_acknowledged(news):
    bench = WiredBench().up()
    if news == "lost":
        actions = bench.assign(assignment(order="lost", attachments=PLACES), overlay=OVERLAY)
    else:
        actions = bench.assign(removed=("a",), overlay=OVERLAY)
    assert (bench.wire.namespaces, actions.applied) == ((), None)
    assert bench.tell(Wired()).applied
    assert bench.runner.allocations["a"].has_runs


def test_an_answer_acknowledges_nothing_that_came_after_its_question():
    bench = WiredBench()
    bench.order("run")
    bench.assign(overlay=OVERLAY)
    assert bench.tell(Wired()).applied is None
    assert bench.tell(Wired()).applied


def test_what_the_kernel_refused_is_tried_again_and_only_then_acknowledged():
    bench = WiredBench()
    bench.assign(overlay=OVERLAY)
    assert bench.tell(Wired(error="nft failed")).applied is None
    asked = len(bench.asked(Wire))
    bench.wait(1)
    assert len(bench.asked(Wire)) == asked + 1
    assert bench.tell(Wired()).applied


def test_a_namespace_that_cannot_be_made_goes_to_the_restart_policy():
    bench = WiredBench()
    bench.order("run")
    for _ in range(3):
        bench.tell(Wired(faults={"a": "no room"}))
        bench.wait(6)
    bench.tell(Wired())
    assert (bench.status, bench.starts) == ("failed", [])
    assert "Cannot set up the network: no room" in [each.message for each in bench.state().events]


def test_after_a_reboot_nothing_starts_on_the_overlay_until_a_server_is_heard():
    bench = WiredBench().up()
    bench.crash()
    bench.tell(RunsListed(()))
    assert not bench.wire.confirmed
    bench.tell(Wired(withheld=("a",)))
    bench.wait(60)
    assert bench.starts == []
    bench.assign(assignment(attachments=PLACES), since=None, overlay=OVERLAY)
    assert bench.wire.confirmed
    bench.tell(Wired())
    assert len(bench.starts) == 1


def test_allocations_on_the_bridge_get_addresses_of_their_own():
    bench = WiredBench("bridge")
    bench.assign(*(assignment(f"a{n}") for n in range(300)))
    addresses = {each.bridge_address for each in bench.wire.namespaces}
    assert len(addresses) == 300
    assert addresses <= set(usable(BRIDGE_SUBNET)[1:])
