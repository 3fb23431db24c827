"""Commands about policies, roles and tokens. None leaves a cluster without an administrator."""

import re

from roost.core.workspace import Workspace
from roost.model.acl import (
    CreateToken,
    DeletePolicy,
    DeleteRole,
    DeleteToken,
    Policy,
    PutPolicy,
    PutRole,
    Role,
    Token,
    TokenSpec,
    UpdateToken,
    Workload,
)
from roost.model.commands import NotFound, Receipt, Refused
from roost.model.limits import over_limit
from roost.model.problem import did_you_mean, quoted
from roost.model.record import HOUR
from roost.state.table import Row, Table

MAX_LINKS = 64  # From a token or a role, to policies and to roles.
LONGEST_LIFE_NS = 100 * 365 * 24 * HOUR


def enrol_administrator(work: Workspace) -> None:
    """The token that founds a cluster is an ordinary one from then on."""
    cluster, spec = work.cluster, TokenSpec("Administrator", management=True, is_global=True)
    token = Token(accessor_id=cluster.id, digest=cluster.token_digest, spec=spec, **work.birth())
    work.put(work.tokens, token)


def put_policy(work: Workspace, command: PutPolicy) -> Receipt:
    spec = command.spec
    _check_name("policy", spec.name)
    if spec.name == "self":
        raise Refused('a policy cannot be named "self", which is a route of the API')
    if spec.workload:
        _check_workload(spec.workload)
    if known := work.policies.get(spec.name):
        work.update(work.policies, known, spec=spec)
    else:
        work.put(work.policies, Policy(spec=spec, **work.birth()))
    return Receipt(work.index)


def delete_policy(work: Workspace, command: DeletePolicy) -> Receipt:
    """Tokens and roles keep its name, which grants nothing until there is such a policy again."""
    if policy := work.policies.get(command.name):
        work.delete(work.policies, policy)
    return Receipt(work.index)


def put_role(work: Workspace, command: PutRole) -> Receipt:
    spec = command.spec
    _check_name("role", spec.name)
    if any(role.spec.name == spec.name and role.id != command.id for role in work.roles):
        raise Refused(f"there is a role {quoted(spec.name)} already")
    if not spec.policies:
        raise Refused("a role needs at least one policy")
    _check_links(spec.policies)
    for name in spec.policies:
        if not work.policies.get(name):
            hint = did_you_mean(name, (each.spec.name for each in work.policies))
            raise Refused(f"there is no policy {quoted(name)}{hint}")
    if command.is_new:
        work.put(work.roles, Role(id=command.id, spec=spec, **work.birth()))
    else:
        work.update(work.roles, _existing(work.roles, command.id, "role"), spec=spec)
    return Receipt(work.index)


def delete_role(work: Workspace, command: DeleteRole) -> Receipt:
    work.delete(work.roles, _existing(work.roles, command.id, "role"))
    return Receipt(work.index)


def create_token(work: Workspace, command: CreateToken) -> Receipt:
    _check_token(command.spec)
    if work.tokens_with[command.digest]:
        raise Refused("another token has that secret")
    expires_ns = work.now_ns + command.lifetime_ns if command.lifetime_ns else command.expires_ns
    if expires_ns and not 0 < expires_ns - work.now_ns <= LONGEST_LIFE_NS:
        raise Refused("a token must expire in the future, and within 100 years")
    token = Token(
        accessor_id=command.accessor_id,
        digest=command.digest,
        spec=command.spec,
        expires_ns=expires_ns,
        **work.birth(),
    )
    work.put(work.tokens, token)
    return Receipt(work.index)


def update_token(work: Workspace, command: UpdateToken) -> Receipt:
    token = _existing(work.tokens, command.accessor_id, "token")
    _check_token(command.spec)
    if not command.spec.management:
        _check_dispensable(work, token)
    work.update(work.tokens, token, spec=command.spec)
    return Receipt(work.index)


def delete_token(work: Workspace, command: DeleteToken) -> Receipt:
    token = _existing(work.tokens, command.accessor_id, "token")
    _check_dispensable(work, token)
    work.delete(work.tokens, token)
    return Receipt(work.index)


def _existing(table: Table[Row], key: str, noun: str) -> Row:
    row = table.get(key)
    if row is None:
        raise NotFound(f"ACL {noun} {quoted(key)} not found")
    return row


def _check_name(noun: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9-]{1,128}", name):
        raise Refused(f"a {noun}'s name is up to 128 letters, digits and -, not {quoted(name)}")


def _check_links(names: tuple[str, ...]) -> None:
    if len(names) > MAX_LINKS:
        raise Refused(over_limit("the number of policies and roles", len(names), MAX_LINKS))


def _check_workload(workload: Workload) -> None:
    for inner, noun, outer, outer_noun in (
        (workload.task, "task", workload.group, "group"),
        (workload.group, "group", workload.job_id, "job"),
        (workload.job_id, "job", workload.namespace, "namespace"),
    ):
        if inner and not outer:
            raise Refused(f"a policy that is attached to a {noun} must name its {outer_noun}")
    _check_name("namespace", workload.namespace)


def _check_token(spec: TokenSpec) -> None:
    links = (*spec.policies, *spec.roles)
    if spec.management and links:
        raise Refused("a management token may do everything, so it takes no policy or role")
    if not (spec.management or links):
        raise Refused("a client token needs at least one policy or role")
    _check_links(links)
    for name in spec.policies:
        _check_name("policy", name)


def _check_dispensable(work: Workspace, token: Token) -> None:
    lasting = [each for each in work.tokens if each.spec.management and not each.expires_ns]
    if lasting == [token]:
        raise Refused("this is the last management token that never expires; create another first")
