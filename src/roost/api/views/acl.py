"""Policies, roles and tokens, as Nomad shows them."""

import base64
import hashlib

import msgspec

from roost.api.views import Json
from roost.api.views.fields import indexes, timestamp
from roost.model.acl import ANONYMOUS, Policy, Role, Token
from roost.model.duration import format_duration
from roost.model.record import Record
from roost.state.tables import Tables

ANONYMOUS_TOKEN: Json = {
    "AccessorID": ANONYMOUS,
    "SecretID": "",
    "Name": "Anonymous Token",
    "Type": "client",
    "Policies": [ANONYMOUS],
    "Roles": None,
    "Global": False,
    "ExpirationTime": None,
    "Hash": None,
}


def policy_stub(policy: Policy) -> Json:
    spec, to = policy.spec, policy.spec.workload
    return {
        "Name": spec.name,
        "Description": spec.description,
        "JobACL": to
        and {"Namespace": to.namespace, "JobID": to.job_id, "Group": to.group, "Task": to.task},
        "Hash": content_hash(spec),
        **indexes(policy),
    }


def policy_view(policy: Policy) -> Json:
    return policy_stub(policy) | {"Rules": policy.spec.text, "Warnings": policy.spec.rules.warnings}


def role_view(role: Role) -> Json:
    return {
        "ID": role.id,
        "Name": role.spec.name,
        "Description": role.spec.description,
        "Policies": [{"Name": name} for name in role.spec.policies],
        "Hash": content_hash(role.spec),
        **indexes(role),
    }


def token_stub(state: Tables, token: Token) -> Json:
    spec = token.spec
    roles = [role for each in spec.roles if (role := state.roles.get(each))]
    return {
        "AccessorID": token.accessor_id,
        "Name": spec.name,
        "Type": "management" if spec.management else "client",
        "Policies": spec.policies or None,
        "Roles": [{"ID": role.id, "Name": role.spec.name} for role in roles] or None,
        "Global": spec.is_global,
        "CreateTime": timestamp(token.create_ns),
        "ExpirationTime": timestamp(token.expires_ns),
        "Hash": content_hash(spec),
        **({"Error": error} if (error := state.error_of("tokens", token.accessor_id)) else {}),
        **indexes(token),
    }


def token_view(state: Tables, token: Token, secret: str = "") -> Json:
    """The secret is known only to the request that made or brought it."""
    lifetime = format_duration(token.expires_ns - token.create_ns) if token.expires_ns else ""
    return token_stub(state, token) | {"SecretID": secret, "ExpirationTTL": lifetime}


def content_hash(spec: Record) -> str:
    """Clients compare it to see whether anything has changed."""
    digest = hashlib.sha256(msgspec.json.encode(spec, order="deterministic")).digest()
    return base64.b64encode(digest).decode()
