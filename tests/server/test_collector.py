import asyncio
import gc
import weakref

from roost.server import collector


class Knot:
    def __init__(self):
        self.itself = self


def test_a_cycle_that_has_grown_old_is_still_collected(monkeypatch):
    monkeypatch.setattr(collector, "_YOUNG_INTERVAL_S", 0)
    monkeypatch.setattr(collector, "_SHORTEST_FULL_INTERVAL_S", 0)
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


def test_a_full_collection_that_took_long_is_repeated_seldom():
    assert [collector.full_interval_s(each) for each in (0.001, 1)] == [30, 500]
