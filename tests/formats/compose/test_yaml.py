import pytest

from roost.formats.compose import report
from tests.formats.compose.projects import errors, project, service, warnings, web


def read(text):
    return project(f"{web()}x-value: {text}").model["x-value"]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *((text, text) for text in ("no", "on", "22:22", "2020-01-01", "1.2.3", ".inf", "1e999")),
        ("True", True),
        ("~", None),
        ("0440", 0o440),
        ("0o440", 0o440),
        ("0x1F", 31),
        ("1_000", 1000),
        ("1.5", 1.5),
        ('"1"', "1"),
        ("!!str 1", "1"),
        ('"\\ud83d\\ude00"', "\N{GRINNING FACE}"),
        ("[80:80, a:b]", ["80:80", "a:b"]),
        ("{1: a, true: b}", {"1": "a", "true": "b"}),
        ("9" * 5000, "9" * 5000),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_word_means_what_it_does_in_yaml_1_2(written, value):
    assert (read(written), type(read(written))) == (value, type(value))


def test_own_keys_outrank_merged_ones_and_the_first_merged_outranks_the_second():
    text = "x-a: &a {k: a, l: a}\nx-b: &b {l: b, m: b}\nx-c: {k: c, <<: [*a, *b]}\n"
    assert project(text + web()).model["x-c"] == {"k": "c", "l": "a", "m": "b"}


def test_a_mistake_under_an_anchor_is_reported_once_where_it_was_made():
    text = "x-base: &base\n  image: a\n  restrat: always\nservices: {a: *base, b: {<<: *base}}"
    assert errors(text) == ['compose.yaml:3: x-base.restrat: no such key; did you mean "restart"?']


def test_tabs_may_be_anywhere_but_in_the_indentation():
    found = service('services:\t\n  web:\n    image:\ta\t# b\n\t\n    user: "c"\t\n    pid: d\te\n')
    assert (found["image"], found["user"], found["pid"]) == ("a", "c", "d\te")


def test_a_file_saved_on_windows_reads_the_same():
    text = "services:\n  web:\n    image: a\n    command:\n      - |\n        b\n        c\n"
    assert service(text.replace("\n", "\r\n").encode("utf-8-sig"))["command"] == ["b\nc\n"]


def test_the_documents_of_one_file_are_merged():
    assert service(f"---\n{web('user: a')}---\n{web('pid: b')}---\n")["user"] == "a"


def test_a_number_that_loses_its_spelling_as_text_is_remarked_on():
    text = web("environment: {UMASK: 022, PORT: 80}")
    assert service(text)["environment"] == {"UMASK": "18", "PORT": "80"}
    assert warnings(text) == [
        "compose.yaml:2: services.web.environment.UMASK: "
        '022 is a number, and reads as "18"; quotes would keep it'
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "compose.yaml: the file is empty"),
        ("- a", 'compose.yaml:1: a Compose file is a map, with keys such as "services"'),
        ("services:\n\tweb: {}", "compose.yaml:2: YAML is indented with spaces, and this is a tab"),
        (web() + "  web: {}", "compose.yaml:3: services.web: is already set on line 2"),
        (web("user: *a"), 'compose.yaml:2: services.web.user: no anchor "a" is complete'),
        ("x-a: &a [*a]", 'compose.yaml:1: x-a[0]: no anchor "a" is complete'),
        (web("<<: a"), "compose.yaml:2: services.web.<<: must be a map, or a list of maps"),
        (web("user: !rest a"), 'there is no tag "!rest"; did you mean "!reset"?'),
        (web("hostname: {{.Node.ID}}"), "compose.yaml:2: services.web.hostname: a key must be"),
        ("a: 'b\n\nc: d", "while scanning a quoted scalar from line 1"),
        ("a:\xa0b\nc: d", "line 1 has a no-break space"),
        ("a:\n  b: \x07", 'compose.yaml:2: YAML has no character "\\x07"'),
        ('a: "\\ud83d"', "compose.yaml:1: a: an escape here is half a character"),
        (b"a:\n  caf\xe9", "compose.yaml:2: this is not UTF-8"),
        ("a: " + "[" * 100, "compose.yaml:1: a[0][0]: lists and maps are nested over 64 deep"),
        (b"#" * (report.MAX_FILE_BYTES + 1), "compose.yaml: the file is over the limit"),
    ],
    ids=lambda each: ascii(each[:30]),
)
def test_what_cannot_be_read_is_an_error_with_its_place(text, error):
    (found,) = errors(text)
    assert error in found


@pytest.mark.parametrize(
    ("first", "each", "limit"),
    [
        ("a", "[*a, *a, *a, *a]", "200,000 values"),
        ("a" * 10_000, "[*a, *a, *a, *a]", "characters"),
        ("a", "[[[[*a]]]]", "64 deep"),
    ],
    ids=["values", "characters", "depth"],
)
def test_anchors_cannot_expand_without_limit(first, each, limit):
    lines = [f"x-{n}: &a {each if n else first}" for n in range(40)]
    assert limit in errors("\n".join(lines))[0]
