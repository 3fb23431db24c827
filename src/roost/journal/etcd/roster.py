"""The servers that have started on an operator's etcd, and have not stopped in good order.

These keys are on no lease, so they still name a server that has died.
"""

from roost.journal.etcd import kv
from roost.journal.etcd.client import Client
from roost.journal.etcd.layout import Keys


class Roster:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._folder = client, keys.roster

    async def names(self) -> list[str]:
        everyone = kv.get(self._folder, kv.end_of(self._folder))
        (rows,) = (await kv.transact(self._client, [everyone])).found
        return [row.key.removeprefix(self._folder) for row in rows]

    async def add(self, name: str) -> None:
        await kv.transact(self._client, [kv.put(self._folder + name, b"")])

    async def remove(self, name: str) -> None:
        await kv.transact(self._client, [kv.delete(self._folder + name)])
