"""Each page in a real browser. The cluster starts empty, and is then filled."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.api.calls import ask, document
from tests.conformance import jobs
from tests.conformance.jobs import job
from tests.ui.scene import AT_ONCE, SIMULATED

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def full(scene):
    scene.fill()
    return scene


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_an_empty_cluster_says_how_to_begin(page, visit):
    visit("")
    expect(page.get_by_text("roost node --data-dir")).to_be_visible()
    for section, hint in {
        "Jobs": "roost job run",
        "Stacks": "roost stack deploy",
        "Allocations": "No allocations yet",
        "Nodes": "roost join-token create",
        "Volumes": "roost volume create",
        "What if": "No nodes yet",
    }.items():
        page.get_by_role("navigation").get_by_role("link", name=section).click()
        expect(page).to_have_title(f"{section} · Roost")
        expect(page.get_by_text(hint)).to_be_visible()


def test_the_files_need_no_token_and_nothing_else_is_served(scene):
    page = ask(scene, "GET", "/ui/jobs/web@default", headers={})
    assert (page.status, "<title>Roost" in page.text) == (200, True)
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert ask(scene, "GET", "/ui/", headers={"If-None-Match": page.headers["ETag"]}).status == 304
    assert ask(scene, "GET", "/", headers={}).headers["Location"] == "/ui/"
    assert ask(scene, "GET", "/ui/static/..%2f__init__.py", headers={}).status == 404


def test_a_link_signs_in_and_leaves_no_token_in_the_address(page, visit, scene):
    visit("jobs")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert page.url == f"{scene.address}/ui/jobs"
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Permission denied")
    page.get_by_label("Token").fill(scene.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()


def test_every_page_shows_its_subject_and_fits_a_phone(full, page, visit):
    page.set_viewport_size({"width": 360, "height": 700})
    visit("")
    for name, (address, text) in full.pages().items():
        page.goto(f"./{address}")
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name


def test_the_overview_leads_with_what_waits_and_why(full, page, visit):
    visit("")
    expect(page.get_by_role("region").first).to_have_accessible_name("Needs attention")
    expect(card(page, "Needs attention")).to_contain_text("it needs 65536 MB")
    expect(card(page, "Needs attention")).not_to_contain_text("workers")
    card(page, "Nodes").get_by_role("link", name=re.compile("^sim-8.*1 . db")).click()
    expect(page.get_by_role("heading", name="sim-8")).to_be_visible()


def test_an_allocation_shows_its_events_use_and_logs_as_they_come(full, page, visit):
    visit(f"allocations/{full.running('api')[0]['ID']}")
    expect(card(page, "Events")).to_contain_text("Started")
    expect(card(page, "Resource use")).to_contain_text(re.compile(r"Memory [\d.]+ MB of 900 MB"))
    log = page.get_by_label("stdout of main")
    expect(log).to_contain_text("GET /health")
    expect(log).not_to_have_text(log.text_content())
    page.get_by_role("button", name="stderr").click()
    expect(page.get_by_label("stderr of main")).to_have_text("Nothing on stderr yet.")


def test_a_network_names_each_address_holder(full, page, visit):
    visit("networks/back")
    page.get_by_label("Search addresses").fill("g[1]")
    (lease,) = [each for each in full.get("/v1/network/back")["Leases"] if each["Slot"] == 1]
    row = f"{lease['Address']}held mesh.g[1]pendingedge"
    expect(card(page, "Addresses").locator("tbody tr")).to_have_text([row])


def test_a_long_list_is_searched_and_paged_and_follows_the_cluster(full, page, visit):
    visit("allocations?q=crowd")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    full.submit(job("crowd", SIMULATED, AT_ONCE, count=60, cpu=1, memory=10))
    page.get_by_role("button", name="running 60").click()
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("tbody tr")).to_have_count(10)


def test_names_logs_and_links_stay_text(full, page, visit):
    name = "<b>a/b?c#d@e"
    shell = {"command": "/bin/sh", "args": ["-c", f"echo '{MARKUP}'; exec sleep 600"]}
    body = document(name, task={"Config": shell})
    body["Job"]["Constraints"] = [{"LTarget": "${node.unique.name}", "RTarget": "n1"}]
    body["Job"]["UI"] = {"Description": MARKUP, "Links": [{"Label": "x", "Url": "javascript:1"}]}
    full.put("/v1/jobs", body)
    jobs.runs(full, quote(name, safe=""), 1)
    visit("jobs")
    page.get_by_role("link", name=name).click()
    expect(page.get_by_text(MARKUP)).to_be_visible()
    expect(page.locator("main img, a[href^=javascript]")).to_have_count(0)
    card(page, "Allocations").get_by_role("link", name=name).click()
    expect(card(page, "Logs")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_the_keyboard_alone_reaches_a_job(full, page, visit):
    visit("jobs?q=workers")
    expect(page.get_by_role("link", name="workers")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # Skip to content.
    for _ in ("Run a job", "the search", "the state", "the job"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="workers")).to_be_visible()
    expect(page.get_by_role("main")).to_be_focused()


def test_the_theme_follows_the_system_until_one_is_chosen(page, visit):
    light, dark = "rgb(246, 245, 241)", "rgb(17, 22, 21)"
    page.emulate_media(color_scheme="dark")
    visit("no/such/page")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_reader_sees_its_own_namespace_and_may_do_nothing(full, page, visit):
    full.put("/v1/namespace", {"Name": "other"})
    hidden = document("hidden")
    hidden["Job"]["Namespace"] = "other"
    full.put("/v1/jobs", hidden)
    token = full.client_token(
        "reader", 'namespace "default" { policy = "read" }\nnode { policy = "read" }'
    )
    for route in ("jobs", "allocations", "nodes", "replicas?job=hidden&namespace=other&"):
        target = f"/internal/ui/{route}?namespace=*&per_page=1000"
        assert "hidden" in ask(full, "GET", target).text
        assert "hidden" not in ask(full, "GET", target, headers={"X-Nomad-Token": token}).text

    visit("jobs/web@default", token)
    for action in ("Promote", "Pause", "Fail", "Scale", "Revert", "Stop"):
        expect(page.get_by_role("button", name=action, exact=True)).to_be_disabled()
    card(page, "Allocations").get_by_role("link", name="web.g[2]").click()
    expect(page.get_by_text("does not allow reading logs")).to_be_visible()
    page.get_by_role("link", name="sim-").click()
    expect(page.get_by_role("button", name="Drain")).to_be_disabled()


def test_a_page_outlasts_a_restart_of_the_server(full, page, visit):
    visit("jobs?q=work")
    expect(page.get_by_role("link", name="workers")).to_be_visible()
    full.server.kill()
    expect(page.get_by_text("This page may be out of date")).to_be_visible()
    expect(page.get_by_role("link", name="workers")).to_be_visible()
    full.server.start()
    full.wait_for_leader()
    full.put("/v1/jobs", document("more-work", 0))
    expect(page.get_by_role("link", name="more-work")).to_be_visible()
    expect(page.get_by_text("This page may be out of date")).to_be_hidden()


def test_the_overview_names_a_job_whose_backups_have_nowhere_to_go(full, page, visit):
    data = jobs.block('volume "data"', type="host", source="unsafe", provision="once")
    full.submit(job("unsafe", data, jobs.block("backup", keep=1), count=0))
    visit("")
    expect(page.get_by_text("Backups of job unsafe")).to_be_visible()
    expect(page.get_by_text("there is nowhere to put backups")).to_be_visible()
