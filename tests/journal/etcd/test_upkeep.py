from dataclasses import replace

import pytest
from aiohttp import web

from roost.journal.contract import JournalError
from roost.journal.etcd import kv
from roost.journal.etcd.client import Refusal
from roost.model.server_members import Member
from tests.etcd import Etcd
from tests.journal.etcd.kit import LARGE, Store, asynchronous, until
from tests.journal.etcd.relay import relayed

QUOTA = 6 * 2**20


@pytest.fixture
def small(tmp_path):
    with Etcd(tmp_path, flags=[f"--quota-backend-bytes={QUOTA}"]) as etcd:
        yield etcd


def size(etcd):
    return int(etcd.members[0].ask("maintenance/status")["dbSize"])


@asynchronous
async def test_a_full_etcd_is_cleared_and_no_commit_fails(small, caplog):
    async with Store(small.config()) as store:
        leader = await store.leader()
        for index in range(1, 2 * QUOTA // len(LARGE)):
            await leader.append(index, LARGE)
            await leader.compact(index, [b"%d" % index])
        assert await leader.load() == ([b"%d" % index], [])
    assert "out of space" in caplog.text


@asynchronous
async def test_a_torn_write_that_fills_etcd_is_named_and_then_swept_with_no_leader(small):
    async with Store(small.config()) as store:
        leader = await store.leader()
        await leader.append(1, b"a")
        with pytest.raises(JournalError, match=r"is full .*NOSPACE.* --quota-backend-bytes"):
            await leader.append(2, LARGE * 30)
        await leader.leave()
        heir = await store.leader("b")
        await heir.append(2, b"b")
        assert (await heir.load()).log == [b"a", b"b"]


@asynchronous
async def test_enrolments_are_compacted_though_nobody_leads(one_member, monkeypatch):
    monkeypatch.setattr("roost.journal.etcd.upkeep.ROUND_S", 0.05)
    async with Store(one_member.config()) as store:
        journal = await store.member("a")
        start = (await kv.transact(store.client, [kv.get("any")])).revision
        await journal.enrol(Member("a", "1"), 60)

        async def compacted():
            try:
                await kv.transact(store.client, [kv.get("any", revision=start)])
            except Refusal as refusal:
                return "compacted" in refusal.reason

        await until(compacted)


@asynchronous
async def test_a_user_that_may_not_compact_is_told_the_remedy(one_member, monkeypatch, caplog):
    monkeypatch.setattr("roost.journal.etcd.upkeep.ROUND_S", 0.05)
    is_root = False

    async def as_newer_etcds_do(body, send):
        if b'"physical"' in body and not is_root:
            denial = {"error": "denied", "code": 7, "message": "etcdserver: permission denied"}
            return web.json_response(denial, status=403)
        return await send()

    async def is_troubled():
        return "etcdctl user grant-role USER root" in journal.upkeep_trouble

    async def is_mended():
        return not journal.upkeep_trouble

    async with relayed(one_member.config(), as_newer_etcds_do) as config, Store(config) as store:
        journal = await store.member("a")
        await until(is_troubled)
        assert journal.upkeep_trouble in caplog.text
        is_root = True
        await until(is_mended)


@pytest.mark.parametrize("is_managed", [False, True], ids=["by the leader", "by its own server"])
@asynchronous
async def test_the_space_of_a_trimmed_log_is_given_back(tmp_path, monkeypatch, is_managed):
    monkeypatch.setattr("roost.journal.etcd.upkeep.ROUND_S", 0.1)
    monkeypatch.setattr("roost.journal.etcd.upkeep.WASTE_BYTES", 2**19)
    with Etcd(tmp_path) as etcd:
        async with Store(replace(etcd.config(), is_managed=is_managed)) as store:
            leader = await store.leader()

            async def grown():
                return size(etcd) > 3 * 2**20

            async def shrunk():
                await store.put("other", b"")  # etcd counts its free pages when it writes.
                return size(etcd) < 2**20

            await leader.append(1, LARGE * 4)
            await until(grown)
            await leader.compact(1, [b"small"])
            if is_managed:  # Then a standby does it too.
                await leader.leave()
            await until(shrunk)
