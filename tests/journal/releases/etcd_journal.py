"""Writes CONTENTS to the etcd at an address. make.py runs it with the last release's Python."""

import asyncio
import sys

from roost.journal.etcd.config import EtcdConfig
from roost.journal.etcd.journal import EtcdJournal
from roost.model.server_members import Member

PREFIX = "/roost"
_TWO_CHUNKS = b"large" * 120_000
SNAPSHOT = [b"a part", _TWO_CHUNKS]
LOG = [b"a commit", _TWO_CHUNKS, b"the last commit"]
LAST_INDEX = 40


async def write(endpoint):
    journal = EtcdJournal(EtcdConfig(endpoints=(endpoint,), prefix=PREFIX))
    await journal.enrol(Member("server", "1"), 60)
    assert await journal.campaign()
    await journal.load()
    for index, entry in zip((10, 20, 30, LAST_INDEX), [b"compacted", *LOG], strict=True):
        await journal.append(index, entry)
    await journal.compact(10, SNAPSHOT)
    await journal.leave()
    await journal.close()


if __name__ == "__main__":
    asyncio.run(write(sys.argv[1]))
