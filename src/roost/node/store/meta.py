"""A node's meta: what its flags say, and over that what operators have set while it ran."""

from collections.abc import Mapping

import msgspec

from roost.model.messages import Failure, NodeMeta
from roost.node.store.database import Store, StoreError

MAX_DYNAMIC_BYTES = 64 * 2**10


class Meta:
    def __init__(self, static: Mapping[str, str], store: Store) -> None:
        self._static, self._store = dict(static), store
        self._dynamic = store.meta

    @property
    def current(self) -> NodeMeta:
        merged = {**self._static, **self._dynamic}
        effective = {name: value for name, value in merged.items() if value is not None}
        return NodeMeta(effective, self._static, self._dynamic)

    def apply(self, changes: Mapping[str, str | None]) -> NodeMeta | Failure:
        """None unsets a name. It is remembered only where it hides a flag's value."""
        dynamic = {
            name: value
            for name, value in {**self._dynamic, **changes}.items()
            if value is not None or name in self._static
        }
        if len(msgspec.json.encode(dynamic)) > MAX_DYNAMIC_BYTES:
            return Failure(400, f"the node's meta would be over {MAX_DYNAMIC_BYTES:,} bytes")
        if dynamic != self._dynamic:
            try:
                self._store.write_meta(dynamic)
            except StoreError as error:
                return Failure(503, f"the node cannot store its meta: {error}")
            self._dynamic = dynamic
        return self.current
