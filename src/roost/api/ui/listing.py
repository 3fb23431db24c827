"""What the interface's lists have in common: a search, a state, an order and pages."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from aiohttp import web

from roost.api.requests import number
from roost.api.views import Json

T = TypeVar("T")

_USUAL_PAGE, _LARGEST_PAGE = 50, 1000
_NUMBER = re.compile(r"[0-9]+")


def search_words(request: web.Request) -> list[str]:
    return request.query.get("q", "").lower().split()


def has_all(words: Sequence[str], *texts: str) -> bool:
    text = " ".join(texts).lower()
    return all(word in text for word in words)


def natural_key(name: str) -> str:
    """A key by which n2 comes before n10."""
    return _NUMBER.sub(lambda digits: digits[0].zfill(12), name)


def page_of(request: web.Request, stated: Sequence[tuple[str, T]]) -> tuple[list[T], Json]:
    """From rows in order, each with its state: the page that is asked for, and what it is of."""
    wanted = request.query.get("state")
    rows = [row for state, row in stated if wanted in (None, "", state)]
    size = min(number(request, "per_page") or _USUAL_PAGE, _LARGEST_PAGE)
    pages = max(-(-len(rows) // size), 1)
    page = min(number(request, "page") or 1, pages)
    states = Counter(state for state, _ in stated)
    about = {"Total": len(rows), "Page": page, "Pages": pages, "States": states}
    return rows[(page - 1) * size : page * size], about
