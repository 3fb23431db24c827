"""Rewrites the code under a comment by its shape, whatever its names are.

A pattern is Python in which a capital letter stands for any expression or attribute name, and for
the same one wherever it recurs. `A < B` with the replacement `A <= B` plants an off-by-one.
"""

import ast
import re
from copy import deepcopy


class DoesNotApply(Exception):
    pass


def rewritten(source, comment, pattern, replacement, known=()):
    """With no pattern, the whole statement is replaced."""
    tree = ast.parse(source)
    found, bound = _find(tree, _line_under(source, comment), pattern)
    new = [_filled(each, {**dict(known), **bound}) for each in ast.parse(replacement).body]

    class Replace(ast.NodeTransformer):
        def visit(self, node):
            if node is not found:
                return self.generic_visit(node)
            return new if isinstance(node, ast.stmt) else new[0].value

    return ast.unparse(ast.fix_missing_locations(Replace().visit(tree)))


def bindings(source, comment, pattern):
    """What each of the pattern's letters stands for."""
    return _find(ast.parse(source), _line_under(source, comment), pattern)[1]


def _line_under(source, comment):
    lines = [each.strip() for each in source.splitlines()]
    below = range(lines.index(comment), len(lines))
    return next(at + 1 for at in below if not lines[at].startswith("#"))


def _find(tree, line, pattern):
    """The one match among what begins on the line. A match within a match does not count."""
    shape = ast.parse(pattern).body[0] if pattern else None
    shape = shape.value if isinstance(shape, ast.Expr) else shape

    def search(node, is_marked):
        is_marked |= getattr(node, "lineno", 0) == line
        bound = {}
        if is_marked and (_matches(shape, node, bound) if shape else isinstance(node, ast.stmt)):
            yield node, bound
            return
        for child in ast.iter_child_nodes(node):
            yield from search(child, is_marked and not isinstance(child, ast.stmt))

    found = list(search(tree, False))
    if len(found) != 1:
        raise DoesNotApply(f"line {line} has {len(found)} matches of `{pattern or 'a statement'}`")
    return found[0]


def _letter(part):
    name = part.id if isinstance(part, ast.Name) else part
    return name if isinstance(name, str) and re.fullmatch("[A-Z]", name) else None


def _matches(shape, part, bound):
    if letter := _letter(shape):
        kind = ast.expr if isinstance(shape, ast.Name) else str
        return isinstance(part, kind) and _text(bound.setdefault(letter, part)) == _text(part)
    if type(shape) is not type(part):
        return False
    if isinstance(shape, list):
        pairs = zip(shape, part, strict=False)
        return len(shape) == len(part) and all(_matches(a, b, bound) for a, b in pairs)
    if isinstance(shape, ast.AST):
        return all(_matches(each, getattr(part, f), bound) for f, each in ast.iter_fields(shape))
    return shape == part


def _text(part):
    return part if isinstance(part, str) else ast.unparse(part)


def _filled(part, bound):
    if letter := _letter(part):
        return deepcopy(bound[letter])
    if isinstance(part, list):
        return [_filled(each, bound) for each in part]
    if isinstance(part, ast.AST):
        return type(part)(**{f: _filled(each, bound) for f, each in ast.iter_fields(part)})
    return part
