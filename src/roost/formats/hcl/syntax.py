"""The tree of a parsed file. `at` is where a node starts, as an offset into the source.

Chains of operators and of accessors are flat, so the tree is no deeper than the nesting limit.
"""

import msgspec

from roost.formats.hcl.values import Value


class Node(msgspec.Struct, frozen=True, gc=False):
    at: int


class Expression(Node, frozen=True):
    pass


class Unreadable(Expression, frozen=True):
    """Stands where a syntax error was reported."""


class Constant(Expression, frozen=True):
    value: Value


class Reference(Expression, frozen=True):
    """A name with the fixed keys after it, such as `var.ports[0]`, and how that was written."""

    name: str
    keys: tuple[Value, ...]
    text: str


class Splat(Node, frozen=True):
    """Applies `steps` to every item."""

    steps: tuple["Expression | Splat", ...]


class Access(Expression, frozen=True):
    """`subject`, then each step: a key to look up, or a splat."""

    subject: Expression
    steps: tuple[Expression | Splat, ...]


class Call(Expression, frozen=True):
    name: str
    arguments: tuple[Expression, ...]
    spreads_last: bool


class TupleOf(Expression, frozen=True):
    items: tuple[Expression, ...]


class ObjectOf(Expression, frozen=True):
    items: tuple[tuple[Expression, Expression], ...]


class Unary(Expression, frozen=True):
    operator: str
    operand: Expression


class Operation(Expression, frozen=True):
    """`first`, then each operator with its right operand, from left to right."""

    first: Expression
    rest: tuple[tuple[str, Expression], ...]


class Conditional(Expression, frozen=True):
    condition: Expression
    then: Expression
    otherwise: Expression


class Loop(Node, frozen=True):
    """`for key_name, item_name in collection`."""

    key_name: str | None
    item_name: str
    collection: Expression


class For(Expression, frozen=True):
    """Makes an object if it has a `key`, and a tuple otherwise."""

    loop: Loop
    key: Expression | None
    item: Expression
    groups: bool
    condition: Expression | None


class Template(Expression, frozen=True):
    parts: tuple[Expression, ...]


class TemplateFor(Expression, frozen=True):
    loop: Loop
    body: Template


class Attribute(Node, frozen=True):
    name: str
    value: Expression
    references: tuple[Reference, ...]  # all that occur in `value`


class Block(Node, frozen=True):
    name: str
    labels: tuple[str, ...]
    body: tuple["Attribute | Block", ...]


Body = tuple[Attribute | Block, ...]
