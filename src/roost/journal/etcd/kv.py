"""etcd's keys, comparisons and transactions, in the gateway's JSON.

The gateway sends bytes in base 64 and numbers as strings, and leaves out whatever is zero.
"""

from base64 import b64decode
from collections.abc import Sequence
from typing import NamedTuple

from roost.journal.contract import JournalError
from roost.journal.etcd.client import PATIENCE_S, Client, Message


class Row(NamedTuple):
    key: str
    value: bytes
    created: int  # A revision, as is `modified`.
    modified: int
    lease: int


class Outcome(NamedTuple):
    succeeded: bool
    revision: int
    raft_term: int
    found: list[list[Row]]  # For each operation of the branch that ran.


def end_of(folder: str) -> str:
    """The first key after all of those in a folder, whose name ends with a slash."""
    return folder[:-1] + "0"


def get(key: str, end: str = "", **options: int) -> Message:
    return {"request_range": {**span(key, end), **options}}


def put(key: str, value: bytes, lease: int = 0) -> Message:
    return {"request_put": {"key": key.encode(), "value": value, "lease": str(lease)}}


def rewrite(key: str, value: bytes) -> Message:
    """The key must exist. It keeps its lease and its creation revision."""
    return {"request_put": {"key": key.encode(), "value": value, "ignore_lease": True}}


def delete(key: str, end: str = "") -> Message:
    return {"request_delete_range": span(key, end)}


def span(key: str, end: str = "") -> Message:
    return {"key": key.encode(), "range_end": end.encode()} if end else {"key": key.encode()}


def created_at(key: str, revision: int) -> Message:
    """A key that does not exist was created, and modified, at revision 0."""
    return {**span(key), "target": "CREATE", "create_revision": str(revision)}


def modified_at(key: str, revision: int) -> Message:
    return {**span(key), "target": "MOD", "mod_revision": str(revision)}


def move(key: str, value: bytes, lease: int, new_lease: int) -> Message:
    """If the key is on that lease. It keeps its creation revision."""
    is_there = {**span(key), "target": "LEASE", "lease": str(lease)}
    return {"request_txn": {"compare": [is_there], "success": [put(key, value, new_lease)]}}


async def transact(
    client: Client,
    then: Sequence[Message],
    *,
    given: Sequence[Message] = (),
    otherwise: Sequence[Message] = (),
    patience_s: float = PATIENCE_S,
) -> Outcome:
    request = {"compare": given, "success": then, "failure": otherwise}
    reply = await client.call("kv/txn", request, patience_s)
    if "header" not in reply:
        raise JournalError(f"what answers at {client.favourite} is not etcd")
    found = [
        [_row(row) for row in each.get("response_range", {}).get("kvs", ())]
        for each in reply.get("responses", ())
    ]
    revision, raft_term = int(reply["header"]["revision"]), int(reply["header"]["raft_term"])
    return Outcome(reply.get("succeeded", False), revision, raft_term, found)


def _row(row: Message) -> Row:
    return Row(
        b64decode(row["key"]).decode(errors="surrogateescape"),
        b64decode(row.get("value", "")),
        int(row["create_revision"]),
        int(row["mod_revision"]),
        int(row.get("lease", 0)),
    )
