"""Evaluates expressions.

A name that is not in scope is a run-time reference: `node.unique.name` evaluates to the text
`${node.unique.name}`, for a node to fill in later. Every operation is charged to one budget, in
proportion to the size of the values that it has to look through.
"""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from roost.formats.hcl import numbers, syntax
from roost.formats.hcl.conversion import (
    as_bool,
    as_number,
    as_pairs,
    as_seq,
    as_string,
    as_whole_number,
    conversion_cost,
    convert,
    read_type,
    unify,
)
from roost.formats.hcl.errors import AlreadyReported, HclError, LimitExceeded
from roost.formats.hcl.functions import SPECIAL_FORMS, call_function
from roost.formats.hcl.functions.signature import Context
from roost.formats.hcl.limits import Budget, check_length
from roost.formats.hcl.syntax import Expression
from roost.formats.hcl.values import Map, Seq, Value, describe, equal, normalized, size
from roost.model.problem import quoted

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": numbers.divide,
    "%": numbers.remainder,
}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_STEPS_PER_DIVISION = 20


class Namespace:
    """Named values that are filled in one by one, as those of `var` and `local` are."""

    def __init__(self, noun: str, declared: Collection[str]) -> None:
        self._noun = noun
        self._declared = declared
        self.values: dict[str, Value] = {}
        self.failed: set[str] = set()

    def get(self, name: str) -> Value:
        if name in self.values:
            return self.values[name]
        if name in self.failed:
            raise AlreadyReported
        raise HclError(f"no {self._noun} {quoted(name)}", name=name, choices=self._declared)


Scope = Mapping[str, "Value | Namespace"]


class Evaluator:
    """`folder` is where file functions look, and None forbids them.

    With `constants_only`, references and function calls are errors.
    """

    def __init__(
        self, budget: Budget, folder: Path | None = None, *, constants_only: bool = False
    ) -> None:
        self.budget = budget
        self._context = Context(budget, folder)
        self._constants_only = constants_only

    def evaluate(self, expression: Expression, scope: Scope) -> Value:
        try:
            self.budget.spend(1)
            return _RULES[type(expression)](self, expression, scope)
        except (HclError, LimitExceeded) as error:
            if error.at is None:
                error.at = expression.at
            raise

    def _unreadable(self, node: syntax.Unreadable, scope: Scope) -> Value:
        raise AlreadyReported

    def _constant(self, node: syntax.Constant, scope: Scope) -> Value:
        return node.value

    def _reference(self, node: syntax.Reference, scope: Scope) -> Value:
        keys = node.keys
        if node.name not in scope:
            if self._constants_only:
                raise HclError(
                    f"a variable's value cannot refer to {quoted(node.text)}; "
                    f'put text in quotes, and write "$${{" for a literal "${{"'
                )
            self.budget.spend(size(node.text))
            return f"${{{node.text}}}"
        value = scope[node.name]
        if isinstance(value, Namespace):
            if not keys:
                return self._whole(value)
            value, keys = value.get(as_string(keys[0])), keys[1:]
        for key in keys:
            value = self._index(value, key)
        return value

    def _whole(self, namespace: Namespace) -> Value:
        if namespace.failed:
            raise AlreadyReported
        self.budget.spend(len(namespace.values))
        return Map(namespace.values.items())

    def _index(self, subject: Value, key: Value) -> Value:
        self.budget.spend(size(key))
        if isinstance(subject, Map):
            name = as_string(key)
            if name not in subject.items:
                message = f"no key {quoted(name)} in this {subject.kind}"
                raise HclError(message, name=name, choices=subject.items.keys())
            return subject.items[name]
        if not isinstance(subject, Seq) or subject.kind == "set":
            raise HclError(f"cannot look up {quoted(as_string(key))} in {describe(subject)}")
        position = as_whole_number(key)
        if not 0 <= position < len(subject.items):
            raise HclError(f"no item {position} in a {subject.kind} of {len(subject.items)}")
        return subject.items[position]

    def _access(self, node: syntax.Access, scope: Scope) -> Value:
        return self._follow(self.evaluate(node.subject, scope), node.steps, scope)

    def _follow(
        self, value: Value, steps: Sequence[Expression | syntax.Splat], scope: Scope
    ) -> Value:
        self.budget.spend(1)
        for step in steps:
            if isinstance(step, Expression):
                value = self._index(value, self.evaluate(step, scope))
                continue
            self.budget.spend(1)
            each = value if isinstance(value, Seq) else Seq(() if value is None else (value,))
            items = (self._follow(item, step.steps, scope) for item in each.items)
            value = Seq(items, "tuple" if each.kind == "tuple" else "list")
        return value

    def _tuple(self, node: syntax.TupleOf, scope: Scope) -> Value:
        self.budget.spend(2)
        return Seq(self.evaluate(item, scope) for item in node.items)

    def _object(self, node: syntax.ObjectOf, scope: Scope) -> Value:
        self.budget.spend(2)
        return Map((self._text(key, scope), self.evaluate(item, scope)) for key, item in node.items)

    def _unary(self, node: syntax.Unary, scope: Scope) -> Value:
        operand = self.evaluate(node.operand, scope)
        if node.operator == "!":
            return not as_bool(operand)
        return -self._number(operand)

    def _operation(self, node: syntax.Operation, scope: Scope) -> Value:
        value = self.evaluate(node.first, scope)
        for symbol, operand in node.rest:
            value = self._apply(symbol, value, self.evaluate(operand, scope))
        return value

    def _apply(self, symbol: str, left: Value, right: Value) -> Value:
        if symbol in ("==", "!="):
            self.budget.spend(min(size(left), size(right)))
            return equal(left, right) == (symbol == "==")
        if symbol in ("&&", "||"):
            operands = as_bool(left), as_bool(right)
            return all(operands) if symbol == "&&" else any(operands)
        first, second = self._number(left), self._number(right)
        if symbol in _ORDERINGS:
            return bool(_ORDERINGS[symbol](first, second))
        if symbol == "/" or (symbol == "%" and min(first, second) < 0):
            self.budget.spend(_STEPS_PER_DIVISION)
        return numbers.rounded(_ARITHMETIC[symbol](first, second))

    def _number(self, value: Value) -> numbers.Number:
        number = as_number(value)
        self.budget.spend(size(number))
        return number

    def _conditional(self, node: syntax.Conditional, scope: Scope) -> Value:
        holds = self._truth(node.condition, scope)
        taken, other = (node.then, node.otherwise) if holds else (node.otherwise, node.then)
        result = self.evaluate(taken, scope)
        if isinstance(result, str):
            return result
        # The other branch has a say in the type, as in `true ? 1 : "a"`, but may fail unnoticed.
        try:
            alternative = self.evaluate(other, scope)
        except (HclError, AlreadyReported):
            return result
        self.budget.spend(2 * (size(result) + size(alternative)))
        try:
            return unify((result, alternative))[0]
        except HclError as error:
            raise HclError(f'the results of "?" differ in type: {error.message}') from None

    def _truth(self, expression: Expression, scope: Scope) -> bool:
        value = self.evaluate(expression, scope)
        try:
            return as_bool(value)
        except HclError as error:
            raise HclError(f"in a condition: {error.message}", expression.at) from None

    def _text(self, expression: Expression, scope: Scope) -> str:
        value = self.evaluate(expression, scope)
        self.budget.spend(size(value))
        try:
            return as_string(value)
        except HclError as error:
            raise HclError(error.message, expression.at) from None

    def _rounds(self, loop: syntax.Loop, scope: Scope) -> Iterator[Scope]:
        """The scope of each round, which is good until the next."""
        inner = dict(scope)
        for key, item in as_pairs(self.evaluate(loop.collection, scope)):
            self.budget.spend(1)
            if loop.key_name:
                inner[loop.key_name] = key
            inner[loop.item_name] = item
            yield inner

    def _for(self, node: syntax.For, scope: Scope) -> Value:
        self.budget.spend(4)
        rounds = (
            inner
            for inner in self._rounds(node.loop, scope)
            if node.condition is None or self._truth(node.condition, inner)
        )
        if node.key is None:
            return Seq(self.evaluate(node.item, inner) for inner in rounds)
        groups: dict[str, list[Value]] = {}
        for inner in rounds:
            key = self._text(node.key, inner)
            if key in groups and not node.groups:
                raise HclError(
                    f'the key {quoted(key)} comes twice; "..." after the value groups them'
                )
            groups.setdefault(key, []).append(self.evaluate(node.item, inner))
        return Map((key, Seq(items) if node.groups else items[0]) for key, items in groups.items())

    def _template(self, node: syntax.Template, scope: Scope) -> Value:
        return _join([self._text(part, scope) for part in node.parts])

    def _template_for(self, node: syntax.TemplateFor, scope: Scope) -> Value:
        return _join([self._text(node.body, inner) for inner in self._rounds(node.loop, scope)])

    def _call(self, node: syntax.Call, scope: Scope) -> Value:
        if self._constants_only:
            raise HclError(f"a variable's value cannot call {quoted(node.name)}; a local can")
        if node.name in SPECIAL_FORMS:
            return self._special_form(node, scope)
        arguments = [self.evaluate(argument, scope) for argument in node.arguments]
        if node.spreads_last:
            arguments.extend(as_seq(arguments.pop()).items)
        return call_function(node.name, arguments, self._context)

    def _special_form(self, node: syntax.Call, scope: Scope) -> Value:
        """The functions that take expressions and not values."""
        match node.name, node.arguments, node.spreads_last:
            case "try", (*attempts, last), False:
                for attempt in attempts:
                    if results := self._attempt(attempt, scope):
                        return results[0]
                return self.evaluate(last, scope)
            case "can", (attempt,), False:
                return bool(self._attempt(attempt, scope))
            case "convert", (subject, constraint), False:
                value, to = self.evaluate(subject, scope), read_type(constraint, self.budget)
                self.budget.spend(3 * size(value) * conversion_cost(to))
                converted = convert(value, to)
                self.budget.spend(size(converted))
                return converted
        usage = {"try": "a, b, ...", "can": "expression", "convert": "value, type"}[node.name]
        raise HclError(f"expected {node.name}({usage})")

    def _attempt(self, expression: Expression, scope: Scope) -> tuple[Value, ...]:
        try:
            return (self.evaluate(expression, scope),)
        except HclError:
            self.budget.spend(20)
            return ()


def _join(parts: Sequence[str]) -> str:
    check_length(sum(map(len, parts)))
    return normalized("".join(parts))


_RULES: dict[type[Expression], Callable[[Evaluator, Any, Scope], Value]] = {
    syntax.Unreadable: Evaluator._unreadable,
    syntax.Constant: Evaluator._constant,
    syntax.Reference: Evaluator._reference,
    syntax.Access: Evaluator._access,
    syntax.TupleOf: Evaluator._tuple,
    syntax.ObjectOf: Evaluator._object,
    syntax.Unary: Evaluator._unary,
    syntax.Operation: Evaluator._operation,
    syntax.Conditional: Evaluator._conditional,
    syntax.For: Evaluator._for,
    syntax.Template: Evaluator._template,
    syntax.TemplateFor: Evaluator._template_for,
    syntax.Call: Evaluator._call,
}
