"""Commands about the authority that the cluster made for itself."""

from roost.core.commands.keyring import check_key
from roost.core.keys import nodes_on_old_authority
from roost.core.workspace import Workspace
from roost.model.commands import Conflict, NotFound, Receipt
from roost.model.credentials import Authority, pin_of
from roost.model.problem import quoted
from roost.model.rotation import DropBridges, PrepareAuthority, SwitchAuthority

MAX_BRIDGES = 4  # Each goes into every handshake.


def prepare(work: Workspace, command: PrepareAuthority) -> Receipt:
    check_key(work, command.successor.key_id)
    if (authority := _authority(work)).successor is None:
        work.update(work.authorities, authority, successor=command.successor)
    return Receipt(work.index)


def switch(work: Workspace, command: SwitchAuthority) -> Receipt:
    """The old private key is dropped. So are the join tokens, which pin the old certificate."""
    old = _authority(work)
    new = old.successor
    if new is None or (old.certificate, new.certificate) != (command.old, command.new):
        raise Conflict("the authority has just been replaced by another request")
    work.update(
        work.authorities,
        old,
        certificate=new.certificate,
        key_id=new.key_id,
        sealed=new.sealed,
        successor=None,
        bridges=(command.bridge, *old.bridges)[:MAX_BRIDGES],
        retired=(*old.retired, pin_of(old.certificate.encode())),
    )
    for invitation in list(work.invitations):
        work.delete(work.invitations, invitation)
    return Receipt(work.index)


def drop_bridges(work: Workspace, command: DropBridges) -> Receipt:
    authority = _authority(work)
    if authority.bridges and not command.force and (nodes := nodes_on_old_authority(work)):
        more = f" and {len(nodes) - 1:,} more" * (len(nodes) > 1)
        raise Conflict(
            f"that would shut out the node {quoted(nodes[0].name)}{more}, which the new authority "
            "has not reached; `roost authority status` says why"
        )
    work.update(work.authorities, authority, bridges=())
    return Receipt(work.index)


def _authority(work: Workspace) -> Authority:
    for authority in work.authorities:
        return authority
    raise NotFound("this cluster has no authority of its own")
