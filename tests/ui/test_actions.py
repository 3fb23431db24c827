"""Each action in a real browser, checked against what the cluster then holds."""

import pytest
from playwright.sync_api import expect

from roost.api.access.needs import need_of
from roost.api.app import routes
from roost.api.ui.session import ACTIONS
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.jobs import job
from tests.ui.scene import AT_ONCE, SIMULATED

TRIAL = jobs.update(min_healthy_time="10ms", canary=1, max_parallel=3)


@pytest.fixture(scope="module", autouse=True)
def nodes(scene):
    scene.add_node("n1", ready=False)
    scene.add_fleet(3)
    scene.wait_for_nodes()


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_be_hidden()


def on_trial(scene, name):
    scene.submit(job(name, SIMULATED, AT_ONCE, count=3))
    jobs.deployment(scene, name, 0)
    scene.submit(job(name, SIMULATED, TRIAL, count=3, release=2))
    jobs.canaries(scene, name, 1, 1)


def test_each_offer_asks_for_what_a_route_needs():
    assert set(ACTIONS.values()) <= {need_of(route.handler).capabilities for route in routes()}


def test_a_rollout_is_paused_resumed_and_promoted(scene, page, visit):
    on_trial(scene, "web")
    visit("jobs/web")
    expect(page.get_by_label("canary, running, version 1")).to_have_count(1)
    expect(page.get_by_label("outdated, version 0")).to_have_count(3)
    press(page, "Pause")
    jobs.deployment(scene, "web", 1, "paused")
    press(page, "Resume")
    jobs.deployment(scene, "web", 1, "running")
    press(page, "Promote")
    expect(page.get_by_label(": running, version 1")).to_have_count(3)
    expect(page.get_by_text('Job "web" is running, with 3 allocations.')).to_be_visible()


def test_a_rollout_is_failed_and_the_job_reverted(scene, page, visit):
    on_trial(scene, "api")
    visit("jobs/api")
    press(page, "Fail")
    confirm(page, "Fail")
    jobs.deployment(scene, "api", 1, "failed")
    press(page, "Revert")
    expect(page.get_by_role("dialog")).to_contain_text('Env[RELEASE]: "2" → "1"')
    confirm(page, "Revert")
    jobs.runs(scene, "api", 3, JobVersion=2)


def test_a_job_is_scaled_within_its_limits_and_stopped(scene, page, visit):
    scene.submit(job("pool", SIMULATED, AT_ONCE, jobs.block("scaling", min=1, max=5)))
    visit("jobs/pool")
    press(page, "Scale")
    page.get_by_role("spinbutton").fill("9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("5")
    page.get_by_role("spinbutton").fill("4")
    confirm(page, "Scale")
    jobs.runs(scene, "pool", 4)
    press(page, "Stop")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_focused()
    assert not scene.get("/v1/job/pool")["Stop"]
    press(page, "Stop")
    confirm(page, "Stop")
    expect(page.get_by_text("pool is stopped.")).to_be_visible()


def test_an_allocation_is_restarted_and_replaced(scene, page, visit):
    scene.submit(job("real", jobs.on("n1"), AT_ONCE))
    (allocation,) = jobs.runs(scene, "real", 1)
    visit(f"allocations/{allocation['ID']}")
    press(page, "Restart")
    confirm(page, "Restart")
    expect(page.get_by_role("cell", name="Started", exact=True)).to_have_count(2)
    press(page, "Replace")
    confirm(page, "Replace")
    successor = jobs.replacement(scene, allocation)
    expect(page.get_by_role("link", name=successor["ID"][:8])).to_be_visible()


def test_the_editor_shows_errors_in_place_and_a_plan_before_it_runs(scene, page, visit):
    visit("run")
    editor = page.get_by_role("textbox", name="Job file")
    example = editor.input_value()
    editor.fill(example.replace("count = 2", "cuont = 2"))
    expect(page.locator('.error[data-line="3"]')).to_contain_text('did you mean "count"?')
    expect(page.get_by_role("button", name="Plan")).to_be_disabled()
    editor.fill(example.replace("memory = 32", "memory = 1"))
    page.get_by_role("button", name="Line 15").click()
    assert editor.evaluate("e => e.value.slice(e.selectionStart).trim()").startswith("memory = 1")

    editor.fill(example.replace("count = 2", "count = var.n") + 'variable "n" {}')
    page.get_by_role("textbox", name="Variables").fill("n = 2")
    press(page, "Plan")
    expect(page.get_by_role("dialog")).to_contain_text("Allocations: 2 to start.")
    assert "hello" not in [each["ID"] for each in scene.get("/v1/jobs")]
    confirm(page, "Run")
    jobs.runs(scene, "hello", 2)

    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_role("textbox", name="Variables")).to_have_value("n = 2")
    editor.fill(editor.input_value().replace("memory = 32", "memory = 99999"))
    press(page, "Plan")
    expect(page.get_by_role("dialog")).to_contain_text('MemoryMB: "32" → "99999"')
    expect(page.get_by_role("dialog")).to_contain_text("4 short of memory")


def test_a_plan_is_not_run_over_another_change(scene, page, visit):
    scene.submit(job("shared", SIMULATED, AT_ONCE))  # With no source, so its JSON is edited.
    visit("jobs/shared/edit")
    press(page, "Plan")
    expect(page.get_by_role("dialog")).to_contain_text("No allocation would start or stop.")
    jobs.scale(scene, "shared", 2)
    press(page.get_by_role("dialog"), "Run")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("index")
    assert scene.get("/v1/job/shared")["TaskGroups"][0]["Count"] == 2


def test_a_drain_shows_what_it_would_strand_before_it_begins(scene, page, visit):
    node = scene.node_id("sim-2")
    scene.put("/v1/volume/host/create", {"Volume": {"Name": "data", "NodeID": node}})
    scene.submit(job("db", jobs.volume("data", sticky=True), AT_ONCE))
    jobs.runs(scene, "db", 1)
    visit(f"nodes/{node}")
    press(page, "Drain")
    expect(page.get_by_role("heading", name="Data that would be stranded")).to_be_visible()
    expect(page.get_by_role("dialog").get_by_role("link", name="db")).to_be_visible()
    assert scene.get(f"/v1/node/{node}")["LastDrain"] is None
    confirm(page, "Drain")
    jobs.runs(scene, "db", 0)
    press(page, "Mark eligible")
    jobs.runs(scene, "db", 1)


def test_a_drain_says_what_it_waits_for_and_is_cancelled(scene, page, visit):
    scene.submit(job("slow", jobs.on("n1"), type="batch"))
    jobs.runs(scene, "slow", 1)
    jobs.drain(scene, "n1", deadline=600)
    visit(f"nodes/{scene.node_id('n1')}")
    expect(page.get_by_role("region", name="What the drain waits for")).to_contain_text(
        "it may finish"
    )
    press(page, "Cancel the drain")
    jobs.node_is(scene, "n1", Drain=False, SchedulingEligibility="eligible")


def test_each_what_if_question_is_answered(scene, page, visit):
    scene.submit(job("pinned", jobs.on("sim-1"), AT_ONCE))
    scene.submit(job("bulky", AT_ONCE, count=4, memory=9000))
    jobs.runs(scene, "pinned", 1)
    visit("what-if")
    answer = page.get_by_role("region", name="Answer")
    for question, field, value, expected in (
        ("Any one node is lost", "", "", "Failures that it could not absorb"),
        ("A node is lost", "select[name=node]", "sim-1", "pinned"),
        ("Nodes are added", "select[name=node]", "sim-1", "bulky.g[3]"),
        ("A rack is lost", "input[name=rack]", "r1", "pinned"),
        ("A node is drained", "select[name=node]", "sim-0", "Would wait"),
    ):
        page.get_by_role("combobox", name="What if").select_option(question)
        if field.startswith("select"):
            page.locator(field).select_option(label=value)
        elif field:
            page.locator(field).fill(value)
        with page.expect_response("**/v1/what-if*"):
            press(page, "Ask")
        expect(answer).to_contain_text(expected)
    jobs.stop(scene, "bulky")


def test_rebalancing_shows_its_moves_and_then_makes_them(scene, page, visit):
    node = scene.node_id("sim-0")
    visit(f"nodes/{node}")
    press(page, "Mark ineligible")
    wait(lambda: scene.get(f"/v1/node/{node}")["SchedulingEligibility"] == "ineligible", "sim-0")
    migrate = jobs.block("migrate", health_check="task_states", min_healthy_time="10ms")
    scene.submit(job("even", SIMULATED, AT_ONCE, migrate, count=6))
    jobs.deployment(scene, "even", 0)
    press(page, "Mark eligible")
    expect(page.get_by_role("button", name="Mark ineligible")).to_be_visible()
    page.get_by_role("link", name="Nodes").click()
    press(page, "Rebalance")
    expect(page.get_by_role("dialog").get_by_role("row", name="even.g")).to_have_count(2)
    assert not scene.running("even", NodeName="sim-0")
    confirm(page, "Make these moves")
    jobs.runs(scene, "even", 2, NodeName="sim-0")


def test_a_rolled_back_release_is_not_shown_as_a_success(scene, page, visit):
    trial = jobs.update(min_healthy_time="10ms", canary=1, auto_revert=True)
    scene.submit(job("undone", SIMULATED, AT_ONCE))
    jobs.deployment(scene, "undone", 0)
    scene.submit(job("undone", SIMULATED, trial, release=2))
    jobs.canaries(scene, "undone", 1, 1)
    visit("jobs/undone")
    press(page, "Fail")
    confirm(page, "Fail")
    jobs.deployment(scene, "undone", 2)
    expect(
        page.get_by_text("was rolled back from version 1: Failed by an operator")
    ).to_be_visible()
    expect(page.get_by_role("main")).not_to_contain_text("success")
    visit("jobs?q=undone")
    expect(page.locator("tbody tr")).to_contain_text("rolled back")


def test_a_rolling_restart_is_shown_and_cancelled(scene, page, visit):
    scene.submit(job("cache", SIMULATED, AT_ONCE, count=3))
    jobs.deployment(scene, "cache", 0)
    visit("jobs/cache")
    card = page.get_by_role("region", name="Rolling restart")
    expect(page.get_by_label(": running, version 0")).to_have_count(3)
    expect(card).to_have_count(0)
    scene.put("/v1/job/cache/restart", {"BatchWait": 3600 * 10**9})
    expect(card).to_contain_text("0 allocations restarted, 3 to go")
    expect(card.get_by_role("link", name="cache.g[")).to_have_count(1)
    press(card, "Cancel")
    expect(card).to_contain_text("2 left alone")
    assert scene.get("/v1/job/cache/restarts")[0]["Status"] == "cancelled"
