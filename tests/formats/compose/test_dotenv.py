import pytest

from tests.formats.compose.projects import errors, project, service, web


def variables(text):
    found = service(web("env_file: a.env"), beside={"a.env": text}, environment={"OUTER": "o"})
    return found["environment"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("# a\n\n  export A = 1 \nB: 2\nC=", {"A": "1", "B": "2", "C": ""}),
        ("A=1 # a\nB=1#b\nC=a=b c", {"A": "1", "B": "1#b", "C": "a=b c"}),
        ('A="a # b" # c\nB="x\ny"', {"A": "a # b", "B": "x\ny"}),
        (r'A="\n \" \\ \$OUTER $OUTER \q \0101"', {"A": '\n " \\ $OUTER o \\q A'}),
        (r"A='$OUTER \n it\'s'", {"A": r"$OUTER \n it's"}),
        ("A=1\nB=$A${C:-2}\nA=3", {"A": "3", "B": "12"}),
        ("OUTER=mine\nB=$OUTER", {"OUTER": "mine", "B": "o"}),
        ("# a\rA=1\rB=2", {"A": "1", "B": "2"}),
        ("OUTER\nUNSET", {"OUTER": "o"}),
        (b'\xef\xbb\xbfA=1\r\nB="2"\r\n', {"A": "1", "B": "2"}),
    ],
)
def test_a_file_of_variables_reads_as_in_compose(text, values):
    assert variables(text) == values


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('A="1\n2"\nmy secret\n', "a.env:3: expected NAME=value, with no space in the name"),
        ('\nA="1', "a.env:2: A: the value's opening \" is never closed"),
        ("A='it's'", "a.env:1: A: text follows the closing '; write \\' for one within"),
        ("A=${B:?}", 'a.env:1: A: the variable "B" is not set'),
    ],
)
def test_a_mistake_has_its_line_and_shows_no_value(text, error):
    assert errors(web("env_file: a.env"), beside={"a.env": text}) == [error]


def test_variables_cannot_double_without_limit():
    assert "characters" in errors(web(), beside={".env": "A=aaaa\n" + "A=$A$A\n" * 60})[0]


def test_a_raw_file_keeps_quotes_and_dollars():
    text = web("env_file: [{path: a.env, format: raw}]")
    assert service(text, beside={"a.env": 'A= "$B" # c'})["environment"] == {"A": ' "$B" # c'}


def test_environment_outranks_a_later_file_which_outranks_an_earlier():
    files = {"1.env": "A=1\nB=1\nC=1", "2.env": "B=$A$B\nC=2"}
    found = service(web("env_file: [1.env, 2.env], environment: [C=3]"), beside=files)
    assert found["environment"] == {"A": "1", "B": "11", "C": "3"}
    assert "env_file" not in found


def test_a_missing_file_is_an_error_unless_it_is_optional_or_its_service_is_off():
    assert errors(web("env_file: a.env")) == [
        'compose.yaml:2: services.web.env_file: cannot read "a.env": No such file or directory'
    ]
    assert "environment" not in service(web("env_file: [{path: a.env, required: false}]"))
    assert project(web("env_file: a.env, profiles: [debug]")).model["services"] == {}


def test_labels_may_come_from_a_file():
    found = service(web("label_file: l, labels: [b=2]"), beside={"l": "a.x/y=1\nb=1"})
    assert found["labels"] == {"a.x/y": "1", "b": "2"}


def test_a_variable_from_a_file_has_its_place_there():
    found = project(web("env_file: a.env"), beside={"a.env": "\nA=1"})
    assert (
        str(found.place_of(("services", "web", "environment", "A")).problem("x")) == "a.env:2: A: x"
    )
