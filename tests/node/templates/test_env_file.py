import pytest

from roost.formats.templates import TemplateError
from roost.node.templates.env_file import parse_env_file


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export A=1", "1"),
        ("  A = two words  # note\r", "two words"),
        (r"""A="a\n\u00e9 #x" 'b\n' c""", "a\né #x b\\n c"),
        ("A=", ""),
        ("A=a#b", "a"),
        (r"A=a\b=c", "a\\b=c"),
    ],
)
def test_a_value_is_read_as_nomad_reads_it(line, value):
    assert parse_env_file(f"# comment\n\n{line}\n") == {"A": value}


@pytest.mark.parametrize(
    "line", ["secret", "1A=secret", 'A="secret', r'A="secret\q"', "A=secret\0"]
)
def test_a_bad_line_is_named_and_not_shown(line):
    with pytest.raises(TemplateError, match=r"^line 2 ") as raised:
        parse_env_file(f"B=1\n{line}")
    assert "secret" not in str(raised.value)
