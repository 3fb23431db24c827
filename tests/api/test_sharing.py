import asyncio

from roost.api import sharing
from roost.api.sharing import MOST_ROWS, Shared


def test_what_is_kept_is_bounded_by_its_rows():
    async def keep_three():
        shared, held = Shared(), []
        for key in "abc":
            shared.keep(key, key, MOST_ROWS // 2 - 1)
            held.append([each for each in "abc" if shared.get(each)])
        return held

    assert asyncio.run(keep_three()) == [["a"], ["a", "b"], ["c"]]


def test_what_is_kept_is_forgotten_without_another_request(monkeypatch):
    monkeypatch.setattr(sharing, "_KEPT_S", 0)

    async def keep_and_wait():
        shared = Shared()
        for key in "ab":  # The second needs a timer of its own.
            shared.keep(key, key, 1)
            assert shared.get(key) == key
            await asyncio.sleep(0.001)
            assert shared.get(key) is None

    asyncio.run(keep_and_wait())
