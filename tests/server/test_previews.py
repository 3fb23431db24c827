"""Plans and explanations borrow the writer's draft."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from roost.journal.contract import Contents, JournalError
from roost.journal.history import History
from roost.model.commands import BeginTerm, CollectGarbage, RegisterJob, Unavailable
from roost.model.record import MINUTE
from roost.server.loop import Server
from roost.state.committed import Committed
from tests.core.world import job


class HeldJournal:
    """Each write waits to be let through, or to be failed."""

    name = "held"

    def __init__(self):
        self.writes = asyncio.Queue()

    async def load(self):
        return Contents([], [])

    async def append(self, index, entry):
        written = asyncio.get_running_loop().create_future()
        self.writes.put_nowait(written)
        await written


@asynccontextmanager
async def leading(journal):
    server = Server(History(journal), Committed(), BeginTerm(""), MINUTE)
    async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
        founding = tasks.create_task(server.begin_term())
        (await journal.writes.get()).set_result(None)
        await founding
        writer = tasks.create_task(server.run())
        yield server
        writer.cancel()


async def reach_the_queue():
    for _ in range(10):
        await asyncio.sleep(0)


def test_an_explanation_never_sees_what_failed_to_commit():
    async def scenario():
        journal = HeldJournal()
        async with leading(journal) as server:
            submitted = asyncio.create_task(server.execute(RegisterJob(job())))
            write = await journal.writes.get()
            explained = asyncio.create_task(server.explain("default/web"))
            await reach_the_queue()
            write.set_exception(JournalError("the disk is full"))
            for each in (submitted, explained):
                with pytest.raises(Unavailable):
                    await each

    asyncio.run(scenario())


def test_a_commit_does_not_wait_for_all_the_plans_that_came_before_it():
    async def scenario():
        journal = HeldJournal()
        async with leading(journal) as server:
            first = asyncio.create_task(server.execute(CollectGarbage()))
            write = await journal.writes.get()
            plans = [asyncio.create_task(server.plan(RegisterJob(job()))) for _ in range(50)]
            second = asyncio.create_task(server.execute(RegisterJob(job("other"))))
            await reach_the_queue()
            write.set_result(None)
            write = await journal.writes.get()
            ahead = sum(each.done() for each in plans)
            write.set_result(None)
            await asyncio.gather(first, second, *plans)
            assert ahead < 10

    asyncio.run(scenario())
