"""Reads a type constraint, such as `list(object({ port = number }))`, from its expression."""

from roost.formats.hcl.conversion import Type
from roost.formats.hcl.errors import AlreadyReported, HclError
from roost.formats.hcl.limits import Budget
from roost.formats.hcl.syntax import (
    Call,
    Constant,
    Expression,
    ObjectOf,
    Reference,
    TupleOf,
    Unreadable,
)
from roost.model.problem import quoted

_KEYWORDS = ("string", "number", "bool", "any")
_EXAMPLES = {
    "list": "list(string)",
    "set": "set(string)",
    "map": "map(string)",
    "tuple": "tuple([string, number])",
    "object": "object({ name = string })",
}


def read_type(expression: Expression, budget: Budget) -> Type:
    budget.spend(3)
    match expression:
        case Reference(name=name, keys=()) if name in _KEYWORDS:
            return Type(name)
        case Call(name="list" | "set" | "map" as kind, arguments=(element,)):
            return Type(kind, (read_type(element, budget),))
        case Call(name="tuple", arguments=(TupleOf(items=items),)):
            return Type("tuple", tuple(read_type(item, budget) for item in items))
        case Call(name="object", arguments=(ObjectOf() as attributes,)):
            return _object_type(attributes, budget)
        case Unreadable():
            raise AlreadyReported
        case Reference(name=name) | Call(name=name) if name in _EXAMPLES:
            raise HclError(f"a {name} type is written like {_EXAMPLES[name]}", expression.at)
        case Reference(name=name) | Call(name=name) if name != "optional":
            choices = (*_KEYWORDS, *_EXAMPLES)
            raise HclError(f"no type {quoted(name)}", expression.at, name=name, choices=choices)
    raise HclError("expected a type without quotes, such as string or list(number)", expression.at)


def _object_type(expression: ObjectOf, budget: Budget) -> Type:
    attributes: dict[str, Type] = {}
    optional = set()
    for key, item in expression.items:
        if not (isinstance(key, Constant) and isinstance(key.value, str)):
            raise HclError("expected the name of an attribute", key.at)
        if isinstance(item, Call) and item.name == "optional":
            if len(item.arguments) != 1:
                raise HclError("optional() takes a type, and no default", item.at)
            optional.add(key.value)
            item = item.arguments[0]
        attributes[key.value] = read_type(item, budget)
    return Type("object", attributes=attributes, optional=frozenset(optional))


def conversion_cost(to: Type) -> int:
    """How many elements one element can become, since absent optional attributes are added."""
    parts = (*to.elements, *to.attributes.values())
    return max(map(conversion_cost, parts), default=1) + len(to.optional)
