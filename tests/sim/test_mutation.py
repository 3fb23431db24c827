"""Whether the planted bugs still apply. No seed is run here."""

import ast
import builtins
import io
import keyword
import tokenize

import pytest

from tests.sim.mutation import DoesNotApply, rewritten
from tests.sim.planted_bugs import BUGS, marks, planted

PYTHONS_OWN = {*keyword.kwlist, *keyword.softkwlist, *dir(builtins)}
PYTHONS_OWN |= {"asyncio", "create_task", "setdefault"}


def renamed(source):
    """Every name but Python's own is changed. Strings and comments stay."""
    lines = source.splitlines(keepends=True)
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(source).readline))):
        if token.type == tokenize.NAME and token.string not in PYTHONS_OWN:
            row, column = token.end
            lines[row - 1] = f"{lines[row - 1][:column]}_renamed{lines[row - 1][column:]}"
    return "".join(lines)


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_applies_and_is_the_same_when_everything_is_renamed(name):
    path, buggy = planted(name)
    assert buggy != ast.unparse(ast.parse(path.read_text()))
    compile(buggy, path, "exec")
    _, after_renaming = planted(name, lambda each: renamed(each.read_text()))
    assert after_renaming == renamed(buggy)


def test_no_comment_outlives_its_planted_bug():
    assert {each.partition(": ")[2] for each in marks()} == set(BUGS)


def test_a_pattern_follows_a_field_that_moved_and_a_line_that_was_wrapped():
    source = "# here\nif fits(\n    a.observed.size < limit\n):\n    b = c < d\n"
    expected = "if fits(a.observed.size <= limit):\n    b = c < d"
    assert rewritten(source, "# here", "A < B", "A <= B") == expected


@pytest.mark.parametrize(("line", "count"), [("a > b", 0), ("a < b or c < d", 2)])
def test_a_pattern_that_does_not_match_exactly_once_is_refused(line, count):
    with pytest.raises(DoesNotApply, match=f"line 2 has {count} matches of `A < B`"):
        rewritten(f"# here\n{line}\n", "# here", "A < B", "A <= B")
