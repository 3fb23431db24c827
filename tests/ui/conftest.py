from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.ui.scene import CHROMIUM, Scene, chromium

PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs `chromium` on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def scene(tmp_path_factory, browser):
    """A file's tests share it: give each job its own name."""
    with closing(Scene(tmp_path_factory.mktemp("scene"))) as scene:
        yield scene


@pytest.fixture
def page(browser, scene):
    """The test fails if a script throws, the content policy is broken, or another host is asked."""
    faults = []
    with closing(browser.new_context(base_url=f"{scene.address}/ui/")) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(scene.address) or faults.append(r.url))
        yield page
    assert faults == []


@pytest.fixture
def visit(page, scene):
    return lambda address, token=scene.token: page.goto(f"./{address}#token={token}")
