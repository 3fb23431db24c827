import asyncio
import time

import pytest

from roost.api.limits.turns import BUDGET_S, Turns


def test_a_crowd_that_is_woken_at_once_gets_one_budget_a_round_and_delays_no_other_lane():
    order = []

    async def costly(name, go):
        await go.wait()
        time.sleep(BUDGET_S)
        order.append(name)

    async def scene():
        turns, go = Turns(), asyncio.Event()

        async def request(lane):
            await turns.run(lane, costly(lane, go))

        tasks = [asyncio.create_task(request(lane)) for lane in ["crowd"] * 10 + ["other"]]
        for _ in range(5):
            await asyncio.sleep(0)
        go.set()
        while not all(each.done() for each in tasks):
            await asyncio.sleep(0)
            order.append("|")
        assert turns.waiting == 0

    asyncio.run(scene())
    rounds = "".join(order).split("|")
    assert set(rounds) == {"", "crowd", "other"}
    assert [each for each in rounds if each].index("other") <= 2


def test_timeouts_and_cancellation_reach_work_that_waits_for_its_turn():
    seen = []

    async def work():
        try:
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0):
                    await asyncio.Event().wait()
            time.sleep(BUDGET_S)
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
            await asyncio.Event().wait()
        finally:
            seen.append("cleaned up")

    async def scene():
        turns = Turns()

        async def request():
            await turns.run("", work())

        ends = await asyncio.gather(request(), request(), request(), return_exceptions=True)
        assert [type(each) for each in ends] == [asyncio.CancelledError] * 3
        assert turns.waiting == 0

    asyncio.run(scene())
    assert seen == ["cleaned up"] * 3
