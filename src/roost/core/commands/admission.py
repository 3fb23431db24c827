"""Commands about who may be a node or a server, and about the authority that nodes trust."""

from roost.core.commands.cluster import check_holds_nodes
from roost.core.nodes import change
from roost.core.workspace import Workspace
from roost.model.commands import (
    AdmitNode,
    AdmitServer,
    Conflict,
    FoundAuthority,
    Invite,
    NotFound,
    Receipt,
    Refused,
    RevokeInvitation,
    RevokeNode,
)
from roost.model.credentials import Authority, Invitation, NodeCredential
from roost.model.node import Fingerprint
from roost.model.problem import quoted
from roost.state.tables import Tables

MAX_INVITATIONS = 1000


def found_authority(work: Workspace, command: FoundAuthority) -> Receipt:
    """The first one stands, so servers cannot come to differ."""
    if work.authorities:
        return Receipt(work.index)
    authority = Authority(
        id=work.new_id(),
        certificate=command.certificate,
        key_id=command.key_id,
        sealed=command.sealed,
        **work.birth(),
    )
    work.put(work.authorities, authority)
    return Receipt(work.index)


def invite(work: Workspace, command: Invite) -> Receipt:
    if command.node_id and command.for_server:
        raise Refused("a join token is for a known node or for a server, and not both")
    if command.node_id:
        _check_known(work, command.node_id)
    if command.node_pool:
        check_holds_nodes(work, command.node_pool)
    for expired in [each for each in work.invitations if each.expires_ns <= work.now_ns]:
        work.delete(work.invitations, expired)
    if len(work.invitations) >= MAX_INVITATIONS:
        raise Refused(f"there are {MAX_INVITATIONS:,} join tokens, which is the limit; revoke some")
    invitation = Invitation(
        id=command.id,
        digest=command.digest,
        expires_ns=command.expires_ns,
        description=command.description,
        node_id=command.node_id,
        node_pool=command.node_pool,
        for_server=command.for_server,
        **work.birth(),
    )
    work.put(work.invitations, invitation)
    return Receipt(work.index)


def revoke_invitation(work: Workspace, command: RevokeInvitation) -> Receipt:
    invitation = work.invitations.get(command.id)
    if invitation is None:
        raise NotFound(f"join token {quoted(command.id)} not found")
    work.delete(work.invitations, invitation)
    return Receipt(work.index)


def admit(work: Workspace, command: AdmitNode) -> Receipt:
    node_id, invitation = command.node_id, work.invitations.get(command.invitation_id)
    if command.invitation_id and (invitation is None or invitation.expires_ns <= work.now_ns):
        raise Refused("the join token has expired or was revoked")
    if invitation and invitation.node_id not in ("", node_id):
        raise Refused("the join token was made for another node")
    if invitation and invitation.for_server:
        _check_no_other_node(work, node_id, invitation)
    if not (invitation and invitation.node_id):
        _check_vacant(work, node_id, invitation)
    pool = pool_on_joining(work, node_id, invitation)
    _put(
        work,
        node_id,
        command.digest,
        command.invitation_id,
        pool,
        "Node was given a new credential",
    )
    return Receipt(work.index)


def admit_server(work: Workspace, command: AdmitServer) -> Receipt:
    invitation = work.invitations.get(command.invitation_id)
    if invitation is None or invitation.expires_ns <= work.now_ns:
        raise Refused("the join token has expired or was revoked")
    if not (command.has_joined and invitation.server_name == command.name):
        check_admits_server(invitation, command.name)
    work.update(
        work.invitations, invitation, server_name=command.name, server_has_joined=command.has_joined
    )
    return Receipt(work.index)


def check_admits_server(invitation: Invitation, name: str) -> None:
    remedy = "`roost join-token create --server` makes"
    if not invitation.for_server:
        raise Refused(f"the join token is for nodes; {remedy} one for a server")
    if invitation.server_has_joined or invitation.server_name not in ("", name):
        raise Conflict(
            f"the join token was used by the server {invitation.server_name}; {remedy} another"
        )


def revoke_node(work: Workspace, command: RevokeNode) -> Receipt:
    _check_known(work, command.node_id)
    bar(work, command.node_id)
    return Receipt(work.index)


def bar(work: Workspace, node_id: str) -> None:
    old = work.credentials.get(node_id)
    _withdraw_invitations(work, node_id)
    _put(
        work,
        node_id,
        "",
        old.invitation_id if old else "",
        _granted_pool(work, node_id),
        "Node was revoked",
    )


def note_arrival(work: Workspace, node_id: str) -> None:
    """Once a node has registered, its credential is not for any join token to replace."""
    credential = work.credentials.get(node_id)
    if credential and credential.revoked:
        raise Refused("the node is revoked")
    if credential and not credential.used:
        work.update(work.credentials, credential, used=True)
        invitation = work.invitations.get(credential.invitation_id)
        if invitation and invitation.node_id:
            work.delete(work.invitations, invitation)


def pool_on_joining(state: Tables, node_id: str, invitation: Invitation | None) -> str:
    return (invitation and invitation.node_pool) or _granted_pool(state, node_id)


def pool_of(state: Tables, fingerprint: Fingerprint) -> str:
    """Only a node that holds a management token is believed, and only until it is moved."""
    if state.credentials.get(fingerprint.id):
        return _granted_pool(state, fingerprint.id)
    node = state.nodes.get(fingerprint.id)
    return (node and node.assigned_pool) or fingerprint.node_pool


def remember_pool(work: Workspace, node_id: str, pool: str) -> None:
    if (credential := work.credentials.get(node_id)) and credential.node_pool != pool:
        work.update(work.credentials, credential, node_pool=pool)


def check_name(state: Tables, fingerprint: Fingerprint) -> None:
    """A node keeps the name that it has, even if an earlier release let two nodes share it."""
    node = state.nodes.get(fingerprint.id)
    if node and node.name == fingerprint.name:
        return
    for other in state.nodes_named[fingerprint.name]:
        if other.status != "down":
            raise Refused(
                f"the name {quoted(other.name)} belongs to node {other.id[:8]}, which is "
                f"{other.status}; give this one another --name, or if that one is gone for good, "
                f"run `roost node purge {other.id[:8]}`"
            )


def _granted_pool(state: Tables, node_id: str) -> str:
    credential, node = state.credentials.get(node_id), state.nodes.get(node_id)
    if credential and credential.node_pool:
        return credential.node_pool
    return node.fingerprint.node_pool if node else "default"


def _check_vacant(work: Workspace, node_id: str, invitation: Invitation | None) -> None:
    """A management token may replace a credential, but even that undoes no revocation."""
    old = work.credentials.get(node_id)
    remedy = f"`roost join-token create --node {node_id}` makes a token that admits it again"
    if old and old.revoked:
        raise Conflict(f"this node is revoked; {remedy}")
    if invitation is None:
        return
    claimed = old and (old.used or old.invitation_id != invitation.id)
    if claimed or work.nodes.get(node_id) or work.volumes_on_node[node_id]:
        raise Conflict(f"a node with this id has joined already; {remedy}")


def _check_no_other_node(work: Workspace, node_id: str, invitation: Invitation) -> None:
    for each in work.credentials:
        if each.invitation_id == invitation.id and each.node_id != node_id:
            raise Conflict(
                "a server's join token admits one node, and that has joined; "
                "`roost join-token create` makes one for nodes"
            )


def _check_known(work: Workspace, node_id: str) -> None:
    if not (
        work.nodes.get(node_id) or work.credentials.get(node_id) or work.volumes_on_node[node_id]
    ):
        raise NotFound(f"node {quoted(node_id)} not found")


def _withdraw_invitations(work: Workspace, node_id: str) -> None:
    for invitation in [each for each in work.invitations if each.node_id == node_id]:
        work.delete(work.invitations, invitation)


def _put(
    work: Workspace, node_id: str, digest: str, invitation_id: str, pool: str, event: str
) -> None:
    new = NodeCredential(
        node_id=node_id, digest=digest, invitation_id=invitation_id, node_pool=pool, **work.birth()
    )
    work.put(work.credentials, new)
    if node := work.nodes.get(node_id):
        change(work, node, event)
