"""Properties of the language. Its details are compared with Nomad's in `test_against_nomad`."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.functions import all_functions
from roost.formats.hcl.values import equal, normalized, to_json
from tests.formats.hcl.evaluating import evaluate, result_of

seeded = settings(derandomize=True, deadline=None, max_examples=150)

MARKUP = st.sampled_from(["$", "%", "{", "}", "~", '"', "\\", "\n", " ", "#", "/*", "EOF"])
TEXTS = st.lists(MARKUP | st.text(max_size=3), max_size=8).map("".join).map(normalized)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9, width=32) | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


def escaped(text):
    return text.replace("${", "$${").replace("%{", "%%{")


def written(value):
    """The value as HCL."""
    if isinstance(value, str):
        text = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        return f'"{escaped(text)}"'
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, dict):
        return "{\n" + "".join(f"{written(k)} = {written(v)}\n" for k, v in value.items()) + "}"
    return "null" if value is None else repr(value).lower()


@seeded
@given(VALUES)
def test_a_written_value_reads_back(value):
    assert result_of(written(value)) == value


@seeded
@given(VALUES, st.sampled_from(["json", "yaml"]))
def test_an_encoded_value_decodes_to_itself(value, form):
    original = evaluate(written(value))
    assert equal(evaluate(f"{form}decode({form}encode(v))", v=original), original)


@seeded
@given(TEXTS)
def test_a_heredoc_holds_any_text(text):
    assert evaluate(f"<<THE_END\n{escaped(text)}\nTHE_END\n") == f"{text}\n"


SUMS = st.recursive(
    st.integers(0, 99).map(str),
    lambda inner: (
        st.tuples(inner, st.sampled_from([" + ", " - ", " * "]), inner).map("".join)
        | inner.map("({})".format)
        | inner.map("-{}".format)
    ),
    max_leaves=12,
)


@seeded
@given(SUMS)
def test_operators_bind_as_in_ordinary_arithmetic(text):
    assert evaluate(text) == eval(text)


@seeded
@given(st.integers(), st.integers(min_value=1))
def test_a_printed_fraction_reads_back_exactly(above, below):
    number = evaluate(f"{above} / {below}")
    assert evaluate("convert(convert(n, string), number)", n=number) == number


ARGUMENTS = VALUES.map(written) | st.sampled_from([
    "0", "1", "-1", "2.5", "1e299", "1e-299", '""', '"%5.2f%v"', '"(a*)|$1"', '"10.0.0.0/8"',
    '"9999-12-31T23:59:59Z"', '"1h"', '"a: [1"', '"\\u0000"', "range(3)", 'setunion(["a"])',
    "[[1], [true]]", "[null]", "convert({ a = 1 }, map(any))",
])  # fmt: skip


@pytest.mark.parametrize("name", sorted(all_functions().keys() - {"bcrypt", "fileset"}))
@settings(seeded, max_examples=25)
@given(arguments=st.lists(ARGUMENTS, min_size=1, max_size=3))
def test_a_function_gives_a_value_or_an_error_of_the_language(name, arguments, tmp_path_factory):
    with suppress(HclError, LimitExceeded):
        value = evaluate(f"{name}({', '.join(arguments)})", tmp_path_factory.getbasetemp())
        assert to_json(value).encode()


def test_an_error_points_at_the_innermost_expression():
    text = '[1, upper({ a = 1 }["b"])]'
    with pytest.raises(HclError, match='no key "b"') as error:
        evaluate(text)
    assert error.value.at == text.index("{")


def test_try_does_not_hide_a_limit():
    with pytest.raises(LimitExceeded):
        evaluate("try(range(1e9), [])")


def test_dividing_by_zero_is_an_error():
    with pytest.raises(HclError, match="zero"):
        evaluate("1 / 0")
