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


@pytest.mark.parametrize(("has_readers", "turns"), [(False, 0), (True, 3)])
def test_short_work_is_interrupted_only_for_readers(monkeypatch, has_readers, turns):
    milliseconds = (each / 1000 for each in count())
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=milliseconds.__next__))
    served = []

    def work():
        for _ in range(3):
            asyncio.get_running_loop().call_soon(served.append, "read")
            yield
        return len(served)

    assert asyncio.run(pacing.in_slices(work(), has_readers)) == turns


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
