"""A job's document while it is being built, with the place in the file of each part.

Parts keep their places when they are moved or inherited, so a path into the finished document
always leads to the line that its value came from.
"""

from typing import Any

import msgspec

from roost.formats.hcl.limits import CHARACTERS_PER_ELEMENT, Budget
from roost.model.problem import DocumentPath


class Placed(msgspec.Struct):
    at: int
    value: Any
    """A JSON value, whose lists and objects may hold more `Placed` parts."""
    damaged: bool = False
    """A mistake was reported in this block, so it may lack a setting that its author gave."""


Fields = dict[str, Placed]


def plain(part: Any, budget: Budget) -> Any:
    """The JSON alone. Inherited parts are copied, and charged for each time."""
    value = part.value if isinstance(part, Placed) else part
    if isinstance(value, dict):
        budget.spend(1 + sum(map(len, value)) // CHARACTERS_PER_ELEMENT)
        return {key: plain(item, budget) for key, item in value.items()}
    budget.spend(1 + len(value) // CHARACTERS_PER_ELEMENT if isinstance(value, str) else 1)
    return [plain(item, budget) for item in value] if isinstance(value, list) else value


def nearest(root: Placed, path: DocumentPath) -> Placed:
    """The part at `path`, or else its nearest ancestor that has a place."""
    for step in path:
        try:
            child = root.value[step]
        except (LookupError, TypeError):
            break
        if not isinstance(child, Placed):
            break
        root = child
    return root
