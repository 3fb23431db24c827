"""The ways to change policies, roles and tokens."""

from roost.model.acl.records import PolicySpec, RoleSpec, TokenSpec
from roost.model.commands import Command


class PutPolicy(Command, frozen=True):
    spec: PolicySpec


class DeletePolicy(Command, frozen=True):
    name: str


class PutRole(Command, frozen=True):
    id: str
    spec: RoleSpec
    is_new: bool


class DeleteRole(Command, frozen=True):
    id: str


class CreateToken(Command, frozen=True):
    accessor_id: str
    digest: str
    spec: TokenSpec
    expires_ns: int = 0
    lifetime_ns: int = 0  # In place of a moment.


class UpdateToken(Command, frozen=True):
    accessor_id: str
    spec: TokenSpec


class DeleteToken(Command, frozen=True):
    accessor_id: str
