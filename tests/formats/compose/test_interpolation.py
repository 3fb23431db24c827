import json

import pytest

from tests.formats.compose.projects import errors, service, warnings, web

VARIABLES = {"SET": "s", "EMPTY": "", "DOLLAR": "$SET", "THREE": "3", "YES": "true"}


def as_user(text):
    return web(f"user: {json.dumps(text)}")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$SET-${SET}x$SETx", "s-sx"),
        ("$$SET $${SET} $$$SET", "$SET ${SET} $s"),
        ("$ $1 $(a) }{ a$", "$ $1 $(a) }{ a$"),
        ("${SET:-d} ${EMPTY:-d} ${UNSET:-d}", "s d d"),
        ("${SET-d} ${EMPTY-d} ${UNSET-d}", "s  d"),
        ("${SET:+d} ${EMPTY:+d} ${UNSET:+d}", "d  "),
        ("${SET+d} ${EMPTY+d} ${UNSET+d}", "d d "),
        ("${SET:?e}${EMPTY?e}", "s"),
        ("${UNSET:-${EMPTY:-<$SET>}}", "<s>"),
        ("${UNSET:-{{.Node.ID}}}.${SET}}", "{{.Node.ID}}.s}"),
        ("${SET:-${UNSET:?not needed}}", "s"),
        ("$DOLLAR", "$SET"),
    ],
)
def test_variables_are_filled_in(text, value):
    assert service(as_user(text), environment=VARIABLES)["user"] == value


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("${UNSET?set it to $SET}", 'the variable "UNSET" is not set: set it to s'),
        ("${EMPTY:?}", 'the variable "EMPTY" is empty'),
        ("a ${SET:1} b", '"${SET:1}" is not a variable such as'),
        ("${}", '"${}" is not a variable such as'),
        ("${SET:-a", 'a "${" has no "}"'),
        ("${A:-" * 2000, "variables are nested over 32 deep"),
    ],
    ids=lambda each: each[:20],
)
def test_a_missing_or_malformed_variable_is_an_error(text, error):
    (found,) = errors(as_user(text), environment=VARIABLES)
    assert found.startswith(f"compose.yaml:2: services.web.user: {error}")


def test_an_unset_variable_is_named_once_and_only_if_it_is_used():
    assert warnings(as_user("$A $A ${SET:-$B}"), environment=VARIABLES) == [
        'compose.yaml:2: services.web.user: the variable "A" is not set, and reads as empty'
    ]


def test_an_error_names_the_unset_variable_that_caused_it():
    assert errors(web('volumes: ["$DATA:/data"]'))[0].endswith('(the variable "DATA" is not set)')


def test_numbers_and_flags_may_come_from_variables():
    found = service(web("init: $YES, deploy: {replicas: $THREE}"), environment=VARIABLES)
    assert found["init"] is True
    assert found["deploy"]["replicas"] == 3


def test_the_keys_of_a_map_are_left_alone_and_those_in_a_list_are_not():
    found = service(web("labels: {$SET: a}, environment: [$SET=a]"), environment=VARIABLES)
    assert (found["labels"], found["environment"]) == ({"$SET": "a"}, {"s": "a"})


def test_a_variable_that_is_not_utf_8_is_an_error_where_it_is_used():
    variables = {"NAME": b"caf\xe9".decode(errors="surrogateescape"), "SET": "s"}
    (error,) = errors(as_user("$NAME"), environment=variables)
    assert 'services.web.user: the variable "NAME" is not UTF-8 text' in error
    assert service(as_user("${SET:-$NAME}"), environment=variables)["user"] == "s"
