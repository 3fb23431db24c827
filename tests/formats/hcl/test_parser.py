import pytest

from roost.formats.hcl.parser import parse
from roost.formats.hcl.source import Source


def errors_in(text):
    return [(Source("", text).line(error.at), error.message) for error in parse(text).errors]


def test_blocks_have_labels_bodies_and_places():
    text = '# title\njob "a b" c {\n  /* note\n */ n = 1 // why\n  inner { m = 2 }\n}'
    (block,) = parse(text).body
    assert (block.name, block.labels) == ("job", ("a b", "c"))
    assert [(item.name, Source("", text).line(item.at)) for item in block.body] == [
        ("n", 4),
        ("inner", 5),
    ]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a = 1\na = 2", 2, "set twice"),
        ("a =\nb = 1", 1, "expected a value, found the end of the line"),
        ("a = 1 b = 2", 1, "a new line after"),
        ("a = 1,", 1, "a new line after"),
        ("a: 1", 1, '"=" or "{"'),
        ("a = 'b'", 1, "double quotes"),
        ('a = "b\nc = 1', 1, "no closing quote"),
        (r'a = "C:\dir"', 1, "for a backslash"),
        (r'a = "\ud800"', 1, "not an escape"),
        ("a = [\n1\n2\n]", 3, '"," or "]"'),
        ("a = { b.c = 1 }", 1, "in quotes"),
        ("\na = <<EOF\nb\n", 2, 'no closing "EOF"'),
        ("a = <<EOF b\n", 1, "a name and a new line"),
        ('a = "%{if true}"', 1, "endif"),
        ('a = "%{endfor}"', 1, "no opening"),
        ('a = "%{for x in y}%{else}%{endfor}"', 1, "endfor"),
        ('a = "curl -w %{http_code}"', 1, "%%{http_code}"),
        ('a "${b}" {}', 1, "a label is plain text"),
        ("a {\n  b {\n}", 1, 'no closing "}"'),
        ("a {\n}\n}", 3, "closes no block"),
        ("a = 1\n/* b", 2, '"*/"'),
        ("a =\u00a01", 1, "U+00A0"),
    ],
)
def test_a_syntax_error_is_reported_once_with_its_line_and_cause(text, line, words):
    ((found_line, message),) = errors_in(text)
    assert found_line == line
    assert words in message


def test_reading_goes_on_after_a_syntax_error():
    text = """outer {
      a = [1 2,
        "}" ]
      b = <<EOF
    ${x y} }
    ${fine} ${z:-1}
    EOF
      c ? { d = 1 }
      e = 5
    }
    f = )
    """
    assert [line for line, _ in errors_in(text)] == [2, 5, 6, 8, 11]
    outer, _ = parse(text).body
    assert [item.name for item in outer.body] == ["a", "b", "e"]
