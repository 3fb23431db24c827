"""Commands about policies, roles and tokens."""

from roost.core.workspace import Workspace
from roost.model.acl.records import Token, TokenSpec


def enrol_administrator(work: Workspace) -> None:
    """The token that founds a cluster is an ordinary one from then on."""
    cluster, spec = work.cluster, TokenSpec("Administrator", management=True, is_global=True)
    token = Token(accessor_id=cluster.id, digest=cluster.token_digest, spec=spec, **work.birth())
    work.put(work.tokens, token)
