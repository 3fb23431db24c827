"""Secrets and configs that are made apart from any stack, and kept in variables.

Each is the variable `roost/KINDs/NAME`. What does not fit in one variable goes on in others under
that path. They are written first, under new names, so a reader finds all of one content or none.
"""

import base64
import re
import uuid
from typing import Literal

from roost.cli.client import Client, Conflict, NotFound, route, variable_route
from roost.cli.command import Failure
from roost.cli.output import Json
from roost.model.limits import over_limit
from roost.model.problem import quoted

Kind = Literal["config", "secret"]

MAX_BYTES = 1_000_000
_PART_BYTES = 45_000  # As base64, and with the other parts' names, it fits in a variable.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Externals:
    def __init__(self, client: Client, kind: Kind) -> None:
        self._client = client
        self._kind = kind
        self._prefix = f"roost/{kind}s/"

    def listed(self) -> list[Json]:
        found = []
        for variable in self._client.get(route("vars"), prefix=self._prefix):
            name = variable["Path"].removeprefix(self._prefix).replace("~", ".")
            if _NAME.fullmatch(name):
                kept = ("Namespace", "CreateTime", "ModifyTime")
                found.append({"Name": name} | {key: variable[key] for key in kept})
        return found

    def read(self, name: str) -> bytes | None:
        if (first := self._first_part(name)) is None:
            return None
        try:
            rest = [self._client.get(variable_route(path)) for path in _other_parts(first)]
            return b"".join(base64.b64decode(part["Items"]["data"]) for part in (first, *rest))
        except (NotFound, KeyError, ValueError):
            complaint = "is damaged, or was replaced just now"
            raise Failure(f"{self._kind} {quoted(name)} {complaint}") from None

    def write(self, name: str, content: bytes, *, replace: bool) -> None:
        if not _NAME.fullmatch(name):
            rule = "up to 64 letters, digits, _, . and -, and starts with a letter or a digit"
            raise Failure(f"a {self._kind}'s name is {rule}, unlike {quoted(name)}")
        if len(content) > MAX_BYTES:
            raise Failure(over_limit(f"the {self._kind}'s size in bytes", len(content), MAX_BYTES))
        old = self._first_part(name)
        if old and not replace:
            raise Failure(f"{self._kind} {quoted(name)} exists already; add --replace to change it")
        first, *rest = (
            base64.b64encode(content[start : start + _PART_BYTES]).decode()
            for start in range(0, len(content) or 1, _PART_BYTES)
        )
        paths = [f"{self._path(name)}/{uuid.uuid4().hex}" for _ in rest]
        for path, data in zip(paths, rest, strict=True):
            self._client.put(variable_route(path), {"Items": {"data": data}})
        try:
            self._client.put(
                variable_route(self._path(name)),
                {"Items": {"data": first, "rest": " ".join(paths)}},
                cas=old["ModifyIndex"] if old else 0,
            )
        except Conflict:
            self._delete(paths)
            raise Failure(f"someone else wrote {self._kind} {quoted(name)} just now") from None
        self._delete(_other_parts(old) if old else [])

    def remove(self, name: str) -> None:
        if first := self._first_part(name):
            self._delete([first["Path"], *_other_parts(first)])

    def _first_part(self, name: str) -> Json | None:
        if not _NAME.fullmatch(name):
            return None
        try:
            variable: Json = self._client.get(variable_route(self._path(name)))
        except NotFound:
            return None
        return variable

    def _path(self, name: str) -> str:
        return self._prefix + name.replace(".", "~")  # A path may hold no dot.

    def _delete(self, paths: list[str]) -> None:
        for path in paths:
            self._client.delete(variable_route(path))


def _other_parts(first: Json) -> list[str]:
    paths = first["Items"].get("rest", "").split()
    return [path for path in paths if path.startswith(f"{first['Path']}/")]
