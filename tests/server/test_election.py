import asyncio
from types import SimpleNamespace

import pytest

from roost.journal.contract import Deposed
from roost.model.record import SECOND
from roost.model.server_members import Member, ServerMembers
from roost.server.election import LeaderElection
from roost.server.loop import first_cause
from roost.server.peer_watch import until_refused
from roost.server.runtime import Runtime

ME, OTHER = Member("http://me", "1"), Member("http://other", "1")


class Lapsing:
    """A store that drops every member within a few rounds of the loop of refusing a renewal."""

    name = "store"

    def __init__(self, rounds_between):
        self.enrolled_again = asyncio.Event()
        self._enrolled = False
        self._lapsed = asyncio.Event()
        self._rounds_between = rounds_between

    async def enrol(self, member, lease_s):
        if self._enrolled:
            self.enrolled_again.set()
        self._enrolled = True

    async def renew(self):
        self._lapsed.set()
        for _ in range(self._rounds_between):
            await asyncio.sleep(0)
        raise Deposed("the lease has run out")

    async def watch_members(self):
        yield ServerMembers((ME, OTHER), OTHER)
        await self._lapsed.wait()
        yield ServerMembers()
        await asyncio.Future()

    async def entries_after(self, index, wait):
        return await asyncio.Future() if wait else []

    async def leave(self):
        pass


@pytest.mark.parametrize("rounds_between", range(4))
def test_a_standby_that_wakes_to_a_lapsed_lease_and_no_members_enrols_again(rounds_between):
    def ignore(_):
        pass

    server = SimpleNamespace(
        leads=False,
        runtime=Runtime(),
        state=SimpleNamespace(index=0),
        absorb=ignore,
        resign=ignore,
        name_servers=ignore,
    )

    async def scenario():
        store = Lapsing(rounds_between)
        election = LeaderElection(server, store, ME, 1, 20 * SECOND, until_refused)
        running = asyncio.create_task(election.run())
        async with asyncio.timeout(5):
            await store.enrolled_again.wait()
        running.cancel()

    asyncio.run(scenario())


def test_the_cause_of_standing_down_is_found_inside_nested_groups():
    inner = ExceptionGroup("inner", [Deposed("the lease has run out")])
    assert first_cause(ExceptionGroup("outer", [inner])) == "the lease has run out"
