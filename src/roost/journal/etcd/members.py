"""etcd's own members, for servers that run it themselves."""

from typing import NamedTuple

from roost.journal.etcd.client import Client, Message, Refusal

_STATUS_S = 1
_PATIENCE_S = 3  # A second copy of a change is refused, so none is sent in haste.


class EtcdMember(NamedTuple):
    id: str
    name: str  # Empty until it has started.
    peer: str  # HOST:PORT.
    is_learner: bool


class Status(NamedTuple):
    member_id: str
    has_leader: bool
    is_learner: bool


async def status(client: Client) -> Status:
    """Of the first endpoint. A member answers nothing until it has been in a quorum."""
    reply = await client.call_member(client.endpoints[0], "maintenance/status", _STATUS_S)
    return Status(reply["header"]["member_id"], "leader" in reply, reply.get("isLearner", False))


async def listed(client: Client) -> list[EtcdMember]:
    return list(map(_member, (await client.call("cluster/member/list", {}))["members"]))


async def add_learner(client: Client, peer: str) -> None:
    request = {"peerURLs": [peer_url(peer)], "isLearner": True}
    await _change(client, "add", request, done="already exists")


async def promote(client: Client, member_id: str) -> bool:
    """False while the learner is behind."""
    try:
        await _change(client, "promote", {"ID": member_id}, done="")
    except Refusal as refusal:
        if "in sync with leader" in refusal.reason:
            return False
        if "can only promote a learner" not in refusal.reason:
            raise
    return True


async def remove(client: Client, member_id: str) -> None:
    await _change(client, "remove", {"ID": member_id}, done="member not found")


def peer_url(peer: str) -> str:
    return f"https://{peer}"


async def _change(client: Client, verb: str, request: Message, done: str) -> None:
    try:
        await client.call(f"cluster/member/{verb}", request, _PATIENCE_S)
    except Refusal as refusal:
        if not (done and done in refusal.reason):
            raise


def _member(found: Message) -> EtcdMember:
    peer = found["peerURLs"][0].partition("://")[2]
    return EtcdMember(found["ID"], found.get("name", ""), peer, found.get("isLearner", False))
