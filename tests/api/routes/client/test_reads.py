import pytest

from tests.conformance.cluster import wait
from tests.conformance.jobs import block, job, runs, update


@pytest.fixture(scope="module")
def deaf(one_node):
    """An allocation whose check fails, since nothing listens on its port."""
    check = block("check", name="knock", type="tcp", interval="1s", timeout="1s")
    service = block("service", check, name="door", port="p", provider="nomad")
    one_node.submit(job("deaf", block("network", block('port "p"')), service))
    return runs(one_node, "deaf", 1)[0]["ID"]


def test_an_allocations_checks_come_from_its_node(one_node, deaf):
    def failed():
        results = one_node.get(f"/v1/client/allocation/{deaf}/checks").values()
        return [each for each in results if each["Status"] == "failure"]

    (result,) = wait(failed, "the check to fail")
    wanted = {"Check": "knock", "Service": "door", "Group": "deaf.g[0]", "Mode": "healthiness"}
    assert wanted.items() <= result.items()


@pytest.mark.needs_nomad
@pytest.mark.parametrize("command", ["checks", "status"])
def test_nomad_shows_an_allocations_checks(one_node, deaf, command):
    wait(lambda: "knock" in one_node.nomad("alloc", command, deaf), "the check to show", 10)


def test_an_allocation_without_checks_has_no_results(one_node):
    one_node.submit(job("plain", update()))
    (plain,) = runs(one_node, "plain", 1)
    assert one_node.get(f"/v1/allocation/{plain['ID']}/checks") == {}
