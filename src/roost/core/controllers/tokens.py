"""Forgetting tokens some time after they have expired."""

from collections.abc import Iterable

from roost.core import retention
from roost.core.controllers.base import Changes, SimpleController


class Tokens(SimpleController):
    name = "tokens"

    def keys(self) -> Iterable[str]:
        return [each.accessor_id for each in self.work.tokens if each.expires_ns]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        if changes.collects_garbage(self.work):
            return self.keys()
        return [each.accessor_id for each in changes.rows(self.work.tokens) if each.expires_ns]

    def settle(self, key: str) -> int | None:
        token = self.work.tokens.get(key)
        return retention.expire_token(self.work, token) if token and token.expires_ns else None
