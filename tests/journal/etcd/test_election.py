"""What a shared journal promises beyond tests/journal/test_contract.py."""

import asyncio

import pytest

from roost.journal.contract import Deposed, Trimmed
from roost.journal.etcd.change_watch import ChangeWatch
from roost.model.server_members import Member, ServerMembers
from tests.journal.etcd.kit import LARGE, Store, asynchronous, until


@asynchronous
async def test_of_many_who_campaign_at_once_one_wins(one_member):
    async with Store(one_member.config()) as store:
        rivals = [await store.member(name) for name in "abcde"]
        for _ in range(3):
            won = await asyncio.gather(*(each.campaign() for each in rivals))
            assert won.count(True) == 1
            await rivals.pop(won.index(True)).leave()


@asynchronous
async def test_a_change_of_the_roll_is_found_between_renewals_though_the_watch_hangs(
    one_member, monkeypatch
):
    monkeypatch.setattr(ChangeWatch, "_watch", lambda *_: asyncio.Event().wait())  # It hangs.
    async with Store(one_member.config()) as store:
        journal = await store.leader("a")
        members = journal.watch_members()
        await anext(members)
        news = asyncio.ensure_future(anext(members))
        await journal.renew()
        await store.member("b")
        while not news.done():
            await journal.renew()
            await asyncio.sleep(0.1)
        assert [each.address for each in news.result().members] == ["a", "b"]


@asynchronous
async def test_a_server_that_was_not_elected_writes_nothing(one_member):
    async with Store(one_member.config()) as store:
        journal = await store.member("a")
        await journal.load()
        with pytest.raises(Deposed):
            await journal.append(1, b"a")
        assert await journal.load() == ([], [])


@asynchronous
async def test_a_leader_that_paused_past_its_lease_changes_no_key(one_member):
    async with Store(one_member.config()) as store:
        paused, heir = await store.leader("a", lease_s=1), await store.member("b")
        await paused.append(1, b"a")
        await until(heir.campaign)
        before = await store.rows()
        for data in (b"small", LARGE):
            with pytest.raises(Deposed):
                await paused.append(2, data)
            with pytest.raises(Deposed):
                await paused.compact(1, [data])
        with pytest.raises(Deposed):
            await paused.renew()
        assert await store.rows() == before


@asynchronous
async def test_a_leader_whose_key_was_deleted_is_deposed_though_its_lease_lives(one_member):
    async with Store(one_member.config()) as store:
        leader = await store.leader()
        await leader.renew()
        await store.delete("roll/leader")
        with pytest.raises(Deposed):
            await leader.renew()
        with pytest.raises(Deposed):
            await leader.append(1, b"a")


@asynchronous
async def test_the_roll_follows_enrolments_and_elections(one_member):
    a, b = Member("a", "1"), Member("b", "1")
    async with Store(one_member.config()) as store:
        members = store.journal().watch_members()
        assert await anext(members) == ServerMembers()
        first = await store.leader("a")
        await store.member("b")
        assert await anext(members) == ServerMembers((a, b), a)
        await first.enrol(a, 60)
        assert await anext(members) == ServerMembers((a, b), None)
        await first.leave()
        assert await anext(members) == ServerMembers((b,), None)


@asynchronous
async def test_a_standby_waits_for_entries_and_can_then_write_after_them(one_member):
    async with Store(one_member.config()) as store:
        leader, standby = await store.leader("a"), await store.member("b")
        assert await standby.entries_after(0, wait=False) == []
        waiting = asyncio.create_task(standby.entries_after(0, wait=True))
        await leader.append(3, LARGE)
        assert await waiting == [LARGE]
        await leader.append(4, b"b")
        await leader.leave()
        assert await standby.campaign()
        assert await standby.entries_after(3, wait=False) == [b"b"]
        await standby.append(5, b"c")
        assert (await leader.load()).log == [LARGE, b"b", b"c"]


@asynchronous
async def test_only_a_standby_behind_the_snapshot_must_reload(one_member):
    async with Store(one_member.config()) as store:
        leader, standby = await store.leader(), store.journal()
        for index in (1, 2, 3):
            await leader.append(index, b"%d" % index)
        await leader.compact(2, [b"12"])
        await store.compact_etcd()
        assert await standby.entries_after(2, wait=True) == [b"3"]
        with pytest.raises(Trimmed):
            await standby.entries_after(1, wait=True)


@asynchronous
async def test_a_change_is_heard_without_polling(one_member, monkeypatch):
    monkeypatch.setattr("roost.journal.etcd.change_watch._POLL_S", 3600)
    async with Store(one_member.config()) as store:
        leader, standby = await store.leader(), store.journal()
        for index in range(5):
            waiting = asyncio.create_task(standby.entries_after(index, wait=True))
            await asyncio.sleep(0.02)
            await leader.append(index + 1, b"a")
            await store.compact_etcd()
            assert await waiting == [b"a"]


A = Member("a", "1")


@asynchronous
async def test_a_challenge_that_stands_deposes_the_leader_though_its_lease_lives(one_member):
    async with Store(one_member.config()) as store:
        leader, heir, third = await store.leader("a"), *[await store.member(n) for n in "bc"]
        challenge = await heir.challenge(A)
        assert await third.challenge(A) == challenge
        assert (await anext(leader.watch_members()))[1:] == (A, True)
        await leader.append(1, b"a challenge alone ends no term")
        assert await heir.depose(challenge)
        assert await heir.campaign()
        assert not await third.depose(challenge)
        for request in (leader.confirm, leader.renew, lambda: leader.append(2, b"a")):
            with pytest.raises(Deposed):
                await request()
        await heir.confirm()


@asynchronous
async def test_a_leader_that_clears_a_challenge_keeps_its_term_and_its_lease(one_member):
    async with Store(one_member.config()) as store:
        leader, rival = await store.leader("a"), await store.member("b")
        first = await rival.challenge(A)
        await leader.confirm()
        assert not await rival.depose(first)
        assert await rival.challenge(A) > first
        assert not await rival.depose(first)
        await leader.renew()
        await leader.append(1, b"a")
        await leader.leave()
        assert await rival.campaign()


@asynchronous
async def test_a_challenge_to_a_former_leader_does_not_touch_its_successor(one_member):
    async with Store(one_member.config()) as store:
        rival = await store.member("b")
        assert not await rival.challenge(A)
        await store.leader("c")
        before = await store.rows()
        assert not await rival.challenge(A)
        assert await store.rows() == before
