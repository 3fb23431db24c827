from xml.etree import ElementTree

from bench import chart, soak
from bench.report import GOALS, describe
from bench.versus import SCENARIOS


def runs(**seconds):
    return {system: [each and {"seconds": each} for each in of] for system, of in seconds.items()}


def test_every_scenario_has_a_target():
    assert {goal.scenario for goal in GOALS} == SCENARIOS.keys()


def test_the_ratio_of_the_medians_stands_beside_its_target():
    _, row = describe("rollout", runs(nomad=[20, 90, 10], roost=[0.5, 0.1, 0.6]))
    assert row.split() == ["seconds", "20.000", "0.500", "40.00x", "50x", "MISSED"]


def test_a_failed_run_is_told_of():
    assert describe("big_job", runs(roost=[None, 1]))[-1] == "roost FAILED 1 of 2 runs"


def test_a_narrow_miss_is_not_rounded_up_to_its_target():
    results = {"rollout": runs(nomad=[49.9], roost=[1])}
    table = chart.tables(results)[0].replace("\N{MULTIPLICATION SIGN}", "x")
    assert "| 49.9 s | 1.00 s | 49x | 50x, missed |" in table


def test_a_bar_passes_its_mark_only_if_the_target_is_met():
    results = {"rollout": runs(nomad=[60], roost=[1]), "restart": runs(nomad=[3], roost=[1])}
    boxes = ElementTree.fromstring(chart.chart(chart.reached(results))).findall("{*}rect")
    met, first_mark, missed, second_mark = (
        int(each.get("x")) + int(each.get("width")) for each in boxes[-4:]
    )
    assert met > first_mark
    assert missed < second_mark


def test_a_soak_forgives_warming_up_but_not_a_leak():
    def passes(*server_mb, idle=0.1):
        samples = [dict.fromkeys(soak.JUDGED, 1) | {"server_mb": each} for each in server_mb]
        return soak.judge(samples, {"server": idle, "node": idle})

    assert passes(50, 70, 70, 70)
    assert not passes(50, 70, 73, 76)
    assert not passes(70, 70, 70, 70, idle=0.6)
