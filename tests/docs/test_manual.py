"""The manual hangs together: its links lead somewhere, and its guides stay short."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*MANUAL, *(ROOT / "examples").rglob("*.md"), ROOT / "README.md", ROOT / "CHANGELOG.md"]


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them, which numbers a heading that comes again."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    names = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    return {
        f"{name}-{earlier}" if (earlier := names[:index].count(name)) else name
        for index, name in enumerate(names)
    }


def links(page):
    """Each link within the repository: as it is written, its file and its anchor."""
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        link
        for link, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken, " ".join(broken)


def test_the_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    assert set(MANUAL) - {file for _, file, _ in links(index)} == {index}


def test_every_page_that_the_source_names_exists():
    sources = (file.read_text() for file in (ROOT / "src").rglob("*.py"))
    named = {name for text in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert [name for name in sorted(named) if not (ROOT / name).exists()] == []


def test_the_guides_together_are_under_12000_words():
    guides = [page for page in MANUAL if page.parent.name == "guides"]
    assert guides
    assert sum(len(page.read_text().split()) for page in guides) < 12_000
