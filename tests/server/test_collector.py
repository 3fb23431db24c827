import asyncio
import gc
import weakref

from roost.server import collector


class Knot:
    def __init__(self):
        self.itself = self


def test_a_cycle_that_has_grown_old_is_still_collected(monkeypatch):
    monkeypatch.setattr(collector, "_YOUNG_INTERVAL_S", 0)
    monkeypatch.setattr(collector, "_FULL_INTERVAL_S", 0)
    knot = Knot()
    watched = weakref.ref(knot)
    gc.collect()
    del knot

    async def serve():
        with collector.collecting_by_the_clock():
            await asyncio.sleep(0)

    before = gc.get_threshold()
    asyncio.run(serve())
    assert (watched(), gc.get_threshold()) == (None, before)


def test_a_full_collection_that_took_long_is_repeated_only_when_memory_has_doubled():
    quick, slow = (collector.FullCollection(0, took_s, 1000) for took_s in (0.001, 1))
    assert [quick.is_worth_repeating(at_s, lambda: 1000) for at_s in (29, 30)] == [False, True]
    assert not slow.is_worth_repeating(3600, lambda: 2000)
    assert slow.is_worth_repeating(30, lambda: 2001)
