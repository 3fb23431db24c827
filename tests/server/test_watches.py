import asyncio

import pytest

from roost.server.watches import Topic, Watches
from tests.core.world import World, job


class Watched(World):
    def __init__(self):
        self.watches = None
        super().__init__()
        self.add_nodes("n1")
        self.submit(job("web"))
        self.submit(job("db"))
        self.watches = Watches(self.state)

    def step(self, *batch):
        step = self.core.step(batch, self.now_ns)
        changes = self.state.apply(step.batch) if step.batch else []
        if self.watches:
            self.watches.publish(changes)
        return step

    def wakes(self, topic, act):
        async def run():
            index = self.watches.index_of([topic])
            waiting = asyncio.create_task(self.watches.wait([topic], index, 600))
            await asyncio.sleep(0)
            act()
            await asyncio.sleep(0)
            return waiting.done()

        return asyncio.run(run())


@pytest.mark.parametrize(
    ("topic", "woken"),
    [
        (Topic("allocations"), True),
        (Topic("allocations", "job", "default/web"), True),
        (Topic("allocations", "node", "n1"), True),
        (Topic("allocations", "job", "default/db"), False),
        (Topic("allocations", "node", "n2"), False),
        (Topic("nodes"), False),
    ],
)
def test_a_change_wakes_only_its_own_topics(topic, woken):
    world = Watched()
    assert world.wakes(topic, lambda: world.report("running", *world.live("web"))) == woken


def test_a_row_is_woken_by_itself_and_not_by_its_neighbour():
    world = Watched()
    topic = Topic("allocations", "row", world.live("web")[0].id)
    assert not world.wakes(topic, lambda: world.report("running", *world.live("db")))
    assert world.wakes(topic, lambda: world.report("running", *world.live("web")))


def test_a_purge_and_a_return_both_wake_a_jobs_watchers():
    world, topic = Watched(), Topic("jobs", "job", "default/web")
    assert world.wakes(topic, lambda: world.stop("web", purge=True))
    assert world.wakes(topic, lambda: world.submit(job("web")))


def test_no_index_falls_when_the_state_is_reloaded():
    world, topic = Watched(), Topic("versions", "job", "default/web")
    world.scale(2)
    before = world.watches.index_of([topic])
    world.watches.restart(world.state)
    assert world.watches.index_of([topic]) >= before
