"""Who is calling, and what they may do. The journal holds only the digests of secrets."""

import hashlib
import hmac
import logging
import uuid
from pathlib import Path
from typing import NamedTuple

from roost.host.data_folder import unusable_folder, write_secret
from roost.model.acl import ANONYMOUS, EVERYTHING, NOTHING, Grants, Token
from roost.model.allocation import Allocation
from roost.model.commands import Refused
from roost.server.config import ServerConfig
from roost.state.committed import Committed
from roost.state.tables import Tables

TOKEN_FILE = "admin-token"

_log = logging.getLogger(__name__)


class Unidentified(Refused):
    """A secret that is missing, unknown or expired. Nomad's clients match on its first words."""


class Caller(NamedTuple):
    """With neither a token nor a node, it is anonymous."""

    grants: Grants
    token: Token | None = None
    node_id: str = ""


def identify(state: Committed, secret: str, now_ns: int) -> Caller:
    if not secret:
        if state.policies.get(ANONYMOUS) is None:
            raise Unidentified("Permission denied")
        return Caller(state.grants.of((ANONYMOUS,)))
    hashed = digest(secret)
    for token in state.tokens_with[hashed]:
        if token.expired(now_ns):
            raise Unidentified("Permission denied: ACL token expired")
        spec = token.spec
        grants = EVERYTHING if spec.management else state.grants.of(spec.policies, spec.roles)
        return Caller(grants, token)
    for credential in state.credential_with[hashed]:
        return Caller(NOTHING, node_id=credential.node_id)
    raise Unidentified("Permission denied")


def management_token(state: Committed, secret: str, now_ns: int) -> Token | None:
    """The one that has this secret, for a route that lets anyone ask."""
    try:
        caller = identify(state, secret, now_ns)
    except Unidentified:
        return None
    return caller.token if caller.grants.management else None


def grants_of_task(state: Committed, allocation: Allocation, task: str = "") -> Grants:
    """What the policies attached to its job allow. With no task, those for single tasks are out."""
    namespace = state.versions[allocation.job_index].spec.namespace
    own = (founding_job(state, allocation), allocation.group, task)
    names = [
        policy.spec.name
        for policy in state.policies_attached_in[namespace]
        if (to := policy.spec.workload)
        and all(
            part in ("", mine)
            for part, mine in zip((to.job_id, to.group, to.task), own, strict=True)
        )
    ]
    return state.grants.of(tuple(names)) if names else NOTHING


def founding_job(state: Tables, allocation: Allocation) -> str:
    """The id of the job that someone submitted: its own, or the one that launched it."""
    spec = state.versions[allocation.job_index].spec
    # A run of a periodic job that was itself dispatched has a grandparent.
    parent = spec.parent_id and state.current_version(f"{spec.namespace}/{spec.parent_id}")
    return (parent and parent.spec.parent_id) or spec.parent_id or spec.id


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogateescape")).hexdigest()


def admits(state: Tables, token: str) -> bool:
    """Whether the cluster was founded on it. Deleting it as a token does not change that."""
    return bool(token) and hmac.compare_digest(digest(token), state.cluster.token_digest)


def administrators_token(config: ServerConfig, state: Tables) -> str | None:
    """For a new cluster, the given token or a new one; else the cluster's, if it is at hand."""
    path = config.data_dir / TOKEN_FILE
    try:
        if not state.clusters:
            return config.token or _make_token(path)
        if config.token and admits(state, config.token):
            return config.token
        if config.token:
            _log.warning("ROOST_TOKEN is ignored: this cluster has its token from its first start")
        kept = path.read_text(errors="surrogateescape").strip() if path.exists() else ""
        return kept if admits(state, kept) else None
    except OSError as error:
        raise unusable_folder(config.data_dir, error) from None


def _make_token(path: Path) -> str:
    token = str(uuid.uuid4())
    write_secret(path, token)  # Before the cluster is founded on it.
    _log.info(
        "made the administrator's token; it is in %s. Keep a copy: it opens the journal", path
    )
    return token
