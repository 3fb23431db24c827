"""What each data key encrypts, and who has yet to follow a change of authority."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from roost.model.node import Node
from roost.model.variable import variable_key
from roost.state.tables import Tables


class SealedValue(NamedTuple):
    key_id: str
    sealed: bytes
    namespace: str = ""
    path: str = ""  # Empty for an authority's private key.

    @property
    def key(self) -> str:
        return variable_key(self.namespace, self.path)


def sealed_values(state: Tables) -> Iterator[SealedValue]:
    """A stack's file comes once as a variable, and again for each revision that has it."""
    for row in (
        *state.variables,
        *state.contents,
        *state.repositories,
        *state.routings,
        *state.certificates,
    ):
        yield SealedValue(row.key_id, row.sealed, row.namespace, row.path)
    for revision in state.stack_revisions:
        namespace = revision.stack.partition("/")[0]
        for file in revision.spec.files:
            yield SealedValue(file.key_id, file.sealed, namespace, file.path)
    for authority in state.authorities:
        yield SealedValue(authority.key_id, authority.sealed)
        if successor := authority.successor:
            yield SealedValue(successor.key_id, successor.sealed)


def key_use(state: Tables) -> Counter[str]:
    return Counter(each.key_id for each in sealed_values(state))


def nodes_on_old_authority(state: Tables) -> list[Node]:
    """Those that have not said that they gave it up. A revoked one never could."""
    retired = next((each.retired[-1] for each in state.authorities if each.retired), "")
    revoked = {each.node_id for each in state.credentials if each.revoked}
    nodes = (each for each in state.nodes if retired and each.id not in revoked)
    behind = (each for each in nodes if each.fingerprint.retired_authority != retired)
    return sorted(behind, key=lambda each: each.name)
