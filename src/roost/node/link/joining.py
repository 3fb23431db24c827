"""Trades a join token for the node's own credential.

The token's secret goes only to a server that the pinned authority vouches for. A node that is in a
cluster takes nothing from another, so a wrong token cannot cost it the credential that it has.
"""

import asyncio
import logging
import ssl
import time
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
import msgspec
from msgspec.structs import replace
from yarl import URL

from roost.host.trust import trust_for
from roost.model.credentials import AUTHORITY_PATH, JOIN_PATH, JoinToken, pin_of
from roost.model.problem import quoted
from roost.model.server_members import CLUSTER_HEADER
from roost.node.config import NodeConfig
from roost.node.link.contact import HANDSHAKE_S, Contact
from roost.node.link.errors import LinkError, Misconfigured, unreachable
from roost.node.link.membership import Membership, trust_in, write_membership
from roost.node.link.servers import NoAnswer, first_to_answer, with_tls

log = logging.getLogger(__name__)

_MOST_BYTES = 2**20
_JOIN_S = 15  # A standby may hold the request through an election.


class _Admitted(msgspec.Struct, rename="pascal"):
    credential: str


class _Answer(NamedTuple):
    status: int
    cluster_id: str | None
    body: bytes


class Joiner:
    def __init__(
        self, token: JoinToken, config: NodeConfig, node_id: str, contact: Contact
    ) -> None:
        self._token, self._config, self._node_id = token, config, node_id
        self._contact = contact

    @property
    def _kept(self) -> Membership:
        return self._contact.membership

    async def join(self, cluster_id: str) -> None:
        """`cluster_id` is empty if the node has never been in a cluster. Raises NoAnswer."""
        known = self._contact.servers.to_try(time.monotonic())
        servers = list(dict.fromkeys(map(with_tls, known))) if self._token.pin else known
        server, authority = await first_to_answer(
            servers, lambda each: self._identify(each, cluster_id), _nothing, HANDSHAKE_S
        )
        try:
            if self._kept.credential and authority not in ("", self._kept.authority):
                self._keep(replace(self._kept, authority=authority))  # That may be all it lacked.
            credential = await self._apply(server, authority)
            self._keep(replace(self._kept, credential=credential, authority=authority))
        except LinkError as error:
            raise NoAnswer({server: error}) from None
        log.info("this node has a credential of its own, and needs the join token no more")

    async def _identify(self, server: str, cluster_id: str) -> str:
        """The authority that the token pins, if `server` is of the right cluster."""
        authority = await self._pinned_authority(server) if self._token.pin else ""
        trust = trust_in(self._config.ca_file, authority, self._kept.retired)
        answer = await _ask("GET", server, AUTHORITY_PATH, trust_for(server, trust))
        if answer.status == HTTPStatus.BAD_REQUEST:
            raise Misconfigured(f"the join token is for a cluster without TLS, unlike {server}")
        if answer.cluster_id is None:
            raise LinkError(f"{server} answered HTTP {answer.status}, and named no cluster")
        if cluster_id not in ("", answer.cluster_id):
            raise Misconfigured(
                f"not joining {server}: it serves the cluster {answer.cluster_id}, but this node "
                f"is in {cluster_id}; to move the node, give it a new data folder"
            )
        return authority

    async def _pinned_authority(self, server: str) -> str:
        if self._token.pin in self._kept.retired:  # Or its stolen key could win the node back.
            raise Misconfigured(
                "the join token pins an authority that has been replaced, so it is not used; if "
                "a restore brought that one back, run `roost authority rotate` and make a new token"
            )
        answer = await _ask("GET", server, AUTHORITY_PATH, trust=False)
        if answer.status != HTTPStatus.OK:
            raise LinkError(f"{server} answered HTTP {answer.status} when asked for its authority")
        if pin_of(answer.body) != self._token.pin:
            raise Misconfigured(
                f"the authority of {server} is not the one that the join token pins, so the token "
                "was not sent; it is another cluster's or from before `roost authority rotate`, "
                "or something else answers at that address"
            )
        return answer.body.decode()

    async def _apply(self, server: str, authority: str) -> str:
        trust = trust_in(self._config.ca_file, authority, self._kept.retired)
        body = {"NodeID": self._node_id, "NodePool": self._config.node_pool}
        answer = await _ask(
            "PUT", server, JOIN_PATH, trust_for(server, trust), self._token.secret, body
        )
        if answer.status == HTTPStatus.OK:
            try:
                return msgspec.json.decode(answer.body, type=_Admitted).credential
            except msgspec.DecodeError:
                raise LinkError(f"{server} answered, but not as a Roost server does") from None
        text = answer.body.decode(errors="replace").strip().removeprefix("Permission denied: ")
        refusal = f"the server at {server} did not admit this node: "
        refusal += text if text.isprintable() else quoted(text)
        if answer.status == HTTPStatus.FORBIDDEN:
            raise Misconfigured(f"{refusal}; `roost join-token create` makes a new one")
        if answer.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.CONFLICT):
            raise Misconfigured(refusal)
        raise LinkError(refusal)

    def _keep(self, membership: Membership) -> None:
        try:
            write_membership(self._config.data_dir, membership)
        except OSError as error:
            folder = self._config.data_dir
            raise LinkError(f"cannot keep a credential in {folder}: {error.strerror}") from None
        self._contact.adopt(membership, self._config.ca_file)


async def _ask(
    method: str,
    server: str,
    path: str,
    trust: ssl.SSLContext | bool,
    secret: str = "",
    body: object = None,
) -> _Answer:
    url, headers = URL(server).with_path(path), {"X-Nomad-Token": secret} if secret else {}
    try:
        async with (
            asyncio.timeout(_JOIN_S),
            aiohttp.ClientSession(headers=headers, auto_decompress=False) as http,
            http.request(method, url, ssl=trust, json=body, allow_redirects=False) as reply,
        ):
            content = b""
            while len(content) < _MOST_BYTES and (chunk := await reply.content.readany()):
                content += chunk
            return _Answer(reply.status, reply.headers.get(CLUSTER_HEADER), content)
    except (aiohttp.ClientError, OSError) as error:
        raise unreachable(server, error) from None


async def _nothing(_: str) -> None:
    pass
