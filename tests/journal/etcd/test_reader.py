import pytest
from aiohttp import web

from roost.journal.contract import JournalError, Trimmed
from tests.journal.etcd.kit import LARGE, Store, asynchronous
from tests.journal.etcd.relay import relayed


async def filled(store):
    leader = await store.leader()
    await leader.append(1, b"a")
    await leader.compact(1, [LARGE])
    for index, entry in ((2, b"b"), (3, LARGE), (4, b"d")):
        await leader.append(index, entry)
    return leader


@pytest.mark.parametrize(
    ("folder", "at", "change", "cause"),
    [
        ("log/", 0, "delete", "the commits between index 1 and 2 are missing"),
        ("log/", 2, "delete", "the commits between index 3 and 4 are missing"),
        ("log/", 0, "cut", "log/00000000000000000002 fails its checksum"),
        ("chunks/log/", 1, "delete", "commit 3 is incomplete"),
        ("chunks/log/", 1, "cut", "commit 3 fails its checksum"),
        ("chunks/snapshot/", 2, "delete", "its snapshot at index 1 is incomplete"),
        ("chunks/snapshot/", 0, "cut", "its snapshot at index 1 fails its checksum"),
        ("snapshot", 0, "delete", "the commits between index 0 and 1 are missing"),
        ("snapshot", 0, "cut", "snapshot fails its checksum"),
        ("tip", 0, "delete", "tip does not name the last commit, 4"),
        ("layout", 0, "cut", "layout is not a number"),
    ],
)
@asynchronous
async def test_damage_is_refused_by_name(one_member, folder, at, change, cause):
    async with Store(one_member.config()) as store:
        await filled(store)
        rows = await store.rows()
        key = [each for each in rows if each.startswith(folder)][at]
        await (store.delete(key) if change == "delete" else store.put(key, rows[key][:-1]))
        with pytest.raises(JournalError, match=f"the journal etcd://.* is damaged: .*{cause}"):
            await store.journal().load()


@asynchronous
async def test_a_newer_layout_is_neither_read_nor_led(one_member):
    async with Store(one_member.config()) as store:
        await store.put("layout", b"2")
        journal = await store.member("a")
        for attempt in (journal.load, journal.campaign):
            with pytest.raises(JournalError, match="has layout 2, and this release reads up to 1"):
                await attempt()


@asynchronous
async def test_a_log_of_several_pages_is_read_whole(one_member, monkeypatch):
    monkeypatch.setattr("roost.journal.etcd.reader._SHORT_PAGE_ROWS", 2)
    monkeypatch.setattr("roost.journal.etcd.reader._LONG_PAGE_ROWS", 4)
    async with Store(one_member.config()) as store:
        leader, entries = await store.leader(), [b"%d" % each for each in range(10)]
        for index, entry in enumerate(entries, 1):
            await leader.append(index, entry)
        assert (await leader.load()).log == entries


@asynchronous
async def test_a_page_that_is_too_large_for_the_gateway_is_read_in_short_ones(one_member):
    async def refuse_long_pages(body, send):
        refusal = {"code": 8, "message": "grpc: received message larger than max"}
        return web.json_response(refusal, status=429) if b'"limit":500' in body else await send()

    async with Store(one_member.config()) as store:
        leader, entries = await store.leader(), [b"%d" % each for each in range(50)]
        for index, entry in enumerate(entries, 1):
            await leader.append(index, entry)
        async with relayed(store.config, refuse_long_pages) as config:
            assert (await store.journal(config).load()).log == entries


@pytest.mark.parametrize("compacted", [False, True])
@asynchronous
async def test_a_load_is_of_one_moment_though_the_leader_trims(one_member, compacted):
    async with Store(one_member.config()) as store:
        leader, trimmed = await filled(store), []

        async def trim_after_the_first_read(body, send):
            answer = await send()
            if not trimmed:
                trimmed.append(True)
                await leader.compact(4, [b"new"])
                if compacted:
                    await store.compact_etcd()
            return answer

        async with relayed(store.config, trim_after_the_first_read) as config:
            loaded = await store.journal(config).load()
        assert loaded in (([LARGE], [b"b", LARGE, b"d"]), ([b"new"], []))


@asynchronous
async def test_a_server_ahead_of_etcd_reloads_unless_etcd_is_empty(one_member):
    async with Store(one_member.config()) as store:
        with pytest.raises(JournalError, match="is empty, though it had reached index 9"):
            await store.journal().entries_after(9, wait=True)
        await filled(store)
        with pytest.raises(Trimmed):
            await store.journal().entries_after(9, wait=True)
