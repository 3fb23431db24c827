"""Journals on a real etcd, and a way to reach behind them."""

import asyncio
from contextlib import AsyncExitStack
from functools import wraps

from roost.journal.etcd import kv
from roost.journal.etcd.client import Client
from roost.journal.etcd.journal import EtcdJournal
from roost.model.server_members import Member

LARGE = bytes(range(256)) * 4100  # Three chunks.


class Store:
    """One prefix. It closes what it opened."""

    def __init__(self, config):
        self.config = config
        self.client = Client(config)
        self._stack = AsyncExitStack()
        self._stack.push_async_callback(self.client.close)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    def journal(self, config=None):
        journal = EtcdJournal(config or self.config)
        self._stack.push_async_callback(journal.close)
        return journal

    async def member(self, name, lease_s=60, config=None):
        journal = self.journal(config)
        await journal.enrol(Member(name, "1"), lease_s)
        return journal

    async def leader(self, name="a", lease_s=60, config=None):
        journal = await self.member(name, lease_s, config)
        assert await journal.campaign()
        await journal.load()
        return journal

    async def keys(self, folder):
        return list(await self.rows(folder, keys_only=True))

    async def rows(self, folder="", **options):
        folder = f"{self.config.prefix}/{folder}"
        everything = kv.get(folder, kv.end_of(folder), **options)
        (rows,) = (await kv.transact(self.client, [everything])).found
        return {row.key.removeprefix(f"{self.config.prefix}/"): row.value for row in rows}

    async def put(self, key, value):
        await kv.transact(self.client, [kv.put(f"{self.config.prefix}/{key}", value)])

    async def delete(self, key):
        await kv.transact(self.client, [kv.delete(f"{self.config.prefix}/{key}")])

    async def compact_etcd(self):
        now = await kv.transact(self.client, [kv.put(f"{self.config.prefix}/other", b"")])
        await self.client.call("kv/compaction", {"revision": now.revision})


def asynchronous(test):
    @wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 50))

    return run


async def until(condition):
    while not await condition():
        await asyncio.sleep(0.02)
