import asyncio

import pytest

from roost.core.what_if.question import Question
from roost.model.commands import Overloaded
from roost.server.what_if import MOST_AT_ONCE, Questions
from tests.core.world import World, job


def test_only_a_few_questions_run_at_once_and_one_that_is_cancelled_makes_room():
    world, questions = World(), Questions()
    world.add_nodes(*(f"n{number}" for number in range(300)))
    world.submit(job(count=300, cpu=600))

    async def crowd():
        long = Question(any_one_node=True)
        asked = [
            asyncio.create_task(questions.answer(world.state, long)) for _ in range(MOST_AT_ONCE)
        ]
        await asyncio.sleep(0)
        with pytest.raises(Overloaded, match="ask again"):
            await questions.answer(world.state, long)
        for each in asked:
            each.cancel()
        await asyncio.wait(asked)
        assert all(each.cancelled() for each in asked)
        return await questions.answer(world.state, Question(lose=("n0",)))

    assert not asyncio.run(crowd()).absorbed
