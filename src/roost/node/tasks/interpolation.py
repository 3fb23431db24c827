"""Fills in the `${...}` references that a job leaves for its node.

A reference names a property of the node or an environment variable. As in Nomad, an unknown one
stays as written in `env` and `meta`, and is an error in a driver's `config`, where `$${` stands for
a plain `${`. What is filled in is not searched again, so `${roost.dollar}{` is a plain `${`
anywhere. In `config`, the braces may also hold an HCL expression over such references.
"""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from roost.model.node import Fingerprint
from roost.model.problem import quoted

_REFERENCE = re.compile(r"\$\{([^${}]*)\}")
_ESCAPE_OR_REFERENCE = re.compile(rf"\$\$\{{|{_REFERENCE.pattern}")
_INDEX = re.compile(r'\["([^"]*)"\]')
_LONG_FORM = re.compile(r"^(env\.|node\.(?=attr\.|meta\.))")


class UnknownReference(Exception):
    pass


@dataclass(frozen=True)
class Scope:
    node: Fingerprint
    variables: Mapping[str, str]

    def fill_known(self, text: str) -> str:
        def fill(match: re.Match[str]) -> str:
            value = self._lookup(match[1])
            return match[0] if value is None else value

        return _REFERENCE.sub(fill, text)

    def fill_config(self, value: Any) -> Any:
        if isinstance(value, str):
            return _ESCAPE_OR_REFERENCE.sub(self._fill_strictly, value)
        if isinstance(value, list | tuple):
            return [self.fill_config(item) for item in value]
        if isinstance(value, dict):
            return {key: self.fill_config(item) for key, item in value.items()}
        return value

    def _lookup(self, name: str) -> str | None:
        value = "$" if name == "roost.dollar" else self.node.lookup(name)
        return self.variables.get(name) if value is None else value

    def _evaluated(self, text: str) -> str | None:
        """None unless it is an expression whose references are all known, as `${X:-a}` is not."""
        from roost.formats.hcl.references import evaluate_text  # Few tasks need it.

        try:
            return evaluate_text(text, lambda reference: self._lookup(_name(reference)))
        except ValueError as error:
            raise UnknownReference(f"{quoted(text)} in the task's config: {error}") from None

    def _fill_strictly(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return "${"
        name = _name(match[1])
        value = self._lookup(name)
        if value is None:
            value = self._evaluated(match[1])
        if value is not None:
            return value
        known = [*self.variables, *(f"attr.{key}" for key in self.node.attributes)]
        known += (f"meta.{key}" for key in self.node.meta)
        close = difflib.get_close_matches(name, known, n=1, cutoff=0.8)
        advice = "for a shell's variable, leave out the braces, or write $$${ in a job file"
        raise UnknownReference(
            f"{quoted(match[0])} in the task's config names no variable and nothing of this node; "
            + (f"did you mean {quoted(close[0])}?" if close else advice)
        )


def _name(reference: str) -> str:
    """`env["A"]` is `A`, and `node.meta["rack"]` is `meta.rack`."""
    return _LONG_FORM.sub("", _INDEX.sub(r".\1", reference.strip()))
