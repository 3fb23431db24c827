import asyncio

import pytest

from roost.api.views.audience import Audience
from roost.api.views.events import CommitEvents, event_view
from roost.model.acl import EVERYTHING
from roost.server.feed import MAX_COMMITS, Feed, FellBehind
from tests.core.world import World, job


class Fed(World):
    feed = None

    def __init__(self):
        super().__init__()
        self.add_nodes("n1")
        self.feed = Feed(self.state)

    def step(self, *batch):
        step = self.core.step(batch, self.now_ns)
        changes = self.state.apply(step.batch) if step.batch else []
        if self.feed:
            self.feed.publish(changes)
        return step

    def events_after(self, index):
        commits = asyncio.run(self.feed.after(index, 0))
        audience = Audience(self.state, EVERYTHING, may_submit=lambda _: True)
        return [event_view(e) for each in commits for e in CommitEvents(self.state, each, audience)]


def test_events_tell_of_a_job_as_it_was_although_it_is_purged_since():
    world = Fed()
    world.submit(job("web"))
    world.stop("web", purge=True)
    events = [each for each in world.events_after(world.feed.floor) if each["Topic"] == "Job"]
    assert [(e["Type"], "Deleted" in e["Payload"]) for e in (events[0], events[-1])] == [
        ("JobRegistered", False),
        ("JobDeregistered", True),
    ]
    assert events[0]["Payload"]["Job"]["Status"] != "dead"


def test_a_reader_that_the_buffer_has_left_behind_is_told():
    world = Fed()
    start = world.feed.floor
    for number in range(MAX_COMMITS + 1):
        world.add_nodes(f"extra-{number}")
    with pytest.raises(FellBehind):
        world.events_after(start)
    assert len(world.events_after(world.feed.floor)) == MAX_COMMITS
