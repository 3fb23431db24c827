import asyncio

import pytest

from roost.journal.contract import JournalError
from tests.journal.etcd.kit import LARGE, Store, asynchronous, until
from tests.journal.etcd.relay import relayed


@asynchronous
async def test_every_write_counts_once_though_its_first_answer_is_lost(one_member):
    seen = set()

    async def lose_first_answers(body, send):
        answer, is_repeat = await send(), body in seen
        seen.add(body)
        return answer if is_repeat else None

    async with (
        Store(one_member.config()) as store,
        relayed(store.config, lose_first_answers) as config,
    ):
        leader = await store.leader(config=config)
        await leader.append(1, b"a")
        await leader.compact(1, [b"A"])
        await leader.append(2, LARGE)
        await leader.append(3, b"c")
        await leader.leave()
        assert await store.journal().load() == ([b"A"], [LARGE, b"c"])
        assert await store.rows("roll/") == {}


@asynchronous
async def test_copies_of_old_requests_that_arrive_late_change_nothing(one_member):
    sent = []

    async def remember(body, send):
        sent.append(send)
        return await send()

    async with Store(one_member.config()) as store, relayed(store.config, remember) as config:
        leader = await store.leader(config=config)
        for index in (1, 2):
            await leader.append(index, b"a")
            await leader.compact(index, [b"%d" % index])
        await leader.append(3, b"c")
        before = await store.rows()
        for send in sent[::-1]:
            await send()
        assert await store.rows() == before


@asynchronous
async def test_a_small_commit_is_one_request(one_member):
    writes = []

    async def count(body, send):
        if b"request_put" in body:
            writes.append(body)
        return await send()

    async with Store(one_member.config()) as store, relayed(store.config, count) as config:
        leader = await store.leader(config=config)
        writes.clear()
        await leader.append(1, bytes(60_000))
        assert len(set(writes)) == 1


@asynchronous
async def test_a_torn_write_is_no_damage_and_the_next_leader_sweeps_it(one_member, monkeypatch):
    monkeypatch.setattr("roost.journal.etcd.upkeep.ROUND_S", 0.05)
    async with Store(one_member.config()) as store:
        first = await store.leader("a")
        await first.append(1, LARGE)
        await first.compact(1, [LARGE])
        await first.append(2, LARGE)
        whole = await store.keys("chunks/")
        for write in (first.append(3, LARGE * 20), first.compact(2, [LARGE * 20])):
            count, writing = len(await store.keys("chunks/")), asyncio.create_task(write)
            while len(await store.keys("chunks/")) < count + 2:
                pass
            writing.cancel()
        await first.leave()
        second = await store.leader("b")

        async def swept():
            return await store.keys("chunks/") == whole

        await until(swept)
        await second.append(3, b"c")
        assert await second.load() == ([LARGE], [LARGE, b"c"])


@asynchronous
async def test_a_leader_that_has_not_read_the_last_commit_cannot_write_over_it(one_member):
    async with Store(one_member.config()) as store:
        first, second = await store.leader("a"), await store.member("b")
        await second.load()
        await first.append(1, b"a")
        await first.leave()
        assert await second.campaign()
        with pytest.raises(JournalError, match="changed since this server read it"):
            await second.append(1, b"b")
        assert (await second.load()).log == [b"a"]


@asynchronous
async def test_a_snapshot_leaves_no_key_of_what_it_replaces(one_member):
    async with Store(one_member.config()) as store:
        leader = await store.leader()
        for index in (1, 2):
            await leader.append(index, LARGE)
            await leader.compact(index, [LARGE])
        assert await store.rows("log/") == {}
        assert len(await store.keys("chunks/")) == 3
