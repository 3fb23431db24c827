"""The shapes of a service's other settings that can be written in several ways."""

import re

from roost.formats.compose.shapes import (
    Context,
    Kept,
    Shape,
    expected,
    fields,
    integer,
    list_of,
    one_or,
    pairs,
    text,
    text_or_null,
    text_set,
    texts,
    whole,
)
from roost.formats.compose.tree import Node
from roost.model.problem import quoted

_PULL_POLICY = re.compile(r"always|never|build|missing|refresh|daily|weekly|every_([0-9]+[wdhms])+")
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*://|git@|github\.com/|service:")


_PIECE = re.compile(
    r"""(?P<gap>[ \t\r\n]+)
      | '(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\]|\\.)*+)"
      | (?P<operator>(?<![^ \t\r\n])[0-9]+>|[;&|<>])
      | (?P<bare>`[^`]*`|\$\([^()]*\)|\\.|[^'"\\])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}


def _command(node: Node, context: Context) -> Node:
    if isinstance(node.value, list):
        node = texts(node, context)
    elif node.value is not None:
        found, rest = split_command(text(node, context).value)
        context.report.spend(node.place, len(found))
        if rest:
            complaint = f"no shell reads it, so {quoted(rest)} is ignored; use sh -c '…'"
            context.report.warn(node.place, complaint)
        node = node.holding(found)
    return node


command = Kept(whole(_command), takes_null=True)


def health_test(node: Node, context: Context) -> Node:
    if not isinstance(node.value, list):
        node = node.holding(["CMD-SHELL", text(node, context).value])
    test = texts(node, context)
    if test.value and test.value[0].value not in ("CMD", "CMD-SHELL", "NONE"):
        raise ValueError('as a list, it must start with "CMD", "CMD-SHELL" or "NONE"')
    return test


def environment(node: Node, context: Context) -> Node:
    """A name with no value takes the caller's, if there is one."""
    written = pairs(text_or_null)(node, context)
    taken = {
        name: each.holding(context.variables.get(name))
        for name, each in written.value.items()
        if each.value is None
    }
    return written.holding(written.value | taken)


def build_arguments(node: Node, context: Context) -> Node:
    arguments = environment(node, context)
    unset = (name for name, each in arguments.value.items() if each.value is None)
    return arguments.without(*(name for name in unset if not arguments.value[name].resets))


def build_context(node: Node, context: Context) -> Node:
    written = text(node, context).value
    return node.holding(written if _REMOTE.match(written) else context.path(written))


def name_servers(node: Node, context: Context) -> Node:
    """An empty one comes from a variable that is not set, and is left out."""
    servers = one_or(text_set)(node, context)
    return servers.holding([server for server in servers.value if server.value])


def extra_hosts(node: Node, context: Context) -> Node:
    """A list of `NAME=ADDRESS`."""
    if isinstance(node.value, dict):
        node = node.holding(
            [
                address.holding(f"{name}={address.value}")
                for name, each in node.value.items()
                for address in context.read(one_or(texts), each).items()
            ]
        )
    return list_of(_extra_host, identity=str)(node, context)


def _extra_host(node: Node, context: Context) -> Node:
    written = text(node, context).value
    name, _, address = written.partition("=" if "=" in written else ":")
    if not name or not address:
        raise expected("NAME=ADDRESS", node)
    return node.holding(f"{name}={address.removeprefix('[').removesuffix(']')}")


def names_or(long_form: Shape, **defaults: object) -> Shape:
    """A map by name, which a list of the names may stand for."""

    def read(node: Node, context: Context) -> Node:
        if isinstance(node.value, list):
            names = text_set(node, context).value
            node = node.holding({each.value: each.holding(defaults or None) for each in names})
        elif not isinstance(node.value, dict):
            raise expected("a list of names, or a map", node)
        return node.holding(
            {
                name: each if each.value is None else context.read(long_form, each)
                for name, each in node.value.items()
            }
        )

    return read


_SOFT_AND_HARD = fields(soft=Kept(integer), hard=Kept(integer))


def ulimit(node: Node, context: Context) -> Node:
    shape = _SOFT_AND_HARD if isinstance(node.value, dict) else integer
    return shape(node, context)


def pull_policy(node: Node, context: Context) -> Node:
    policy = text(node, context).value.replace("if_not_present", "missing")
    if not _PULL_POLICY.fullmatch(policy):
        raise expected('"always", "missing", "never", "build" or a period such as "daily"', node)
    return node.holding(policy)


def device_count(node: Node, context: Context) -> Node:
    return node.holding(-1) if node.value == "all" else integer(node, context)


def all_or(requests: Shape) -> Shape:
    def read(node: Node, context: Context) -> Node:
        if isinstance(node.value, str) and node.value != "all":
            raise ValueError(f'must be "all" or a list, not {quoted(node.value)}')
        return requests(node.holding([{"count": -1}]) if node.value == "all" else node, context)

    return read


def split_command(line: str) -> tuple[list[str], str]:
    """The words as Compose splits them, and the rest of the line. Raises ValueError.

    Quotes and backslashes work much as in a shell, but none runs: the words end at the first `&&`,
    `;`, `|` or redirection.
    """
    words: list[list[str]] = [[]]
    position = 0
    while position < len(line):
        piece = _PIECE.match(line, position)
        if piece is None:
            is_quote = line[position] != "\\"
            raise ValueError(f"a {line[position]} is never closed" if is_quote else "ends with \\")
        if piece["operator"]:
            break
        if piece["gap"]:
            words.append([])
        elif piece["single"] is not None:
            words[-1].append(piece["single"])
        else:
            text = piece["bare"] or piece["double"]
            words[-1].append(_ESCAPE.sub(lambda each: _ESCAPES.get(each[1], each[1]), text))
        position = piece.end()
    return ["".join(word) for word in words if word], line[position:]
