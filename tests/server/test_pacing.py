import asyncio
from itertools import count
from types import SimpleNamespace

import pytest

from roost.server import pacing


@pytest.fixture
def slow_clock(monkeypatch):
    """Each look at it finds a second gone."""
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=count().__next__))


def test_others_get_a_turn_between_slices(slow_clock):
    order = []

    def work():
        for each in "abc":
            order.append(each)
            asyncio.get_running_loop().call_soon(order.append, "other")
            yield
        return "done"

    assert asyncio.run(pacing.in_slices(work())) == "done"
    assert order == ["a", "other", "b", "other", "c", "other"]


def test_work_that_is_cancelled_cleans_up_at_once(slow_clock):
    cleaned = []

    def endless():
        try:
            while True:
                yield
        finally:
            cleaned.append(True)

    async def cancel_it():
        work = endless()
        task = asyncio.create_task(pacing.in_slices(work))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert cleaned

    asyncio.run(cancel_it())
