import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.formats.compose.translate.placeholders import Reference, literal_config, with_references
from tests.formats.compose.translate import on_node

TEXTS = [
    "${HOME} ${NOMAD_ALLOC_ID} ${meta.rack} ${X:-a} ${roost.dollar}",
    "$ $$ $${HOME} ${ ${${HOME}}",
    '{{ .Name }} {{ env "HOME" }} {{ {{{ }} {{ range .Service.Tags }}',
]


def written(text):
    return json.dumps(text.replace("$", "$$"))


def value_of(compose, text, keys=""):
    return on_node.environment(compose.task(f"environment: {{V: {written(text)}}}, {keys}"))["V"]


@pytest.mark.parametrize("text", TEXTS)
def test_a_users_text_reaches_the_container_and_the_catalogue_unchanged(compose, text):
    group = compose.group(
        "environment: {V: @}, command: [@], entrypoint: [@], labels: {k: @},"
        " healthcheck: {test: [CMD, @]}".replace("@", written(text))
    )
    [task] = group.tasks
    config = on_node.SCOPE.fill_config(task.config)
    assert on_node.environment(task) == {"V": text}
    assert config["args"] == config["entrypoint"] == config["healthcheck"]["test"][1:] == [text]
    assert on_node.SCOPE.fill_known(group.services[0].tags[0]) == f"k={text}"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from(["$", "{", "}", "HOME"]), max_size=8).map("".join)] * 2)
def test_no_text_around_a_reference_is_taken_for_one(before, after):
    spelled = with_references([before, Reference("ROOST_REPLICA"), after])
    scope = on_node.SCOPE
    assert scope.fill_known(spelled) == scope.fill_config(spelled) == f"{before}2{after}"
    assert scope.fill_config(literal_config(before)) == before


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("http://{{.Node.Hostname}}:80", "http://n1:80"),
        ("{{ .Service.Name }}.{{.Task.Slot}} {{.Service.ID}}", "shop_web.2 shop_web"),
        ("{{.Task.Name}} {{.Task.ID}}", "shop_web.2.a1 a1"),
        ("{{.Node.Platform.OS}}", "linux"),
        ('{{index .Service.Labels "com.docker.stack.namespace"}}', "shop"),
        ("{{.Service.Labels.tier}}", "gold"),
        ("a {{- .Task.Slot -}} b", "a2b"),
        ("${{.Task.Slot}} {{ .Other }}", "$2 {{ .Other }}"),
    ],
)
def test_swarms_placeholders_are_filled_in_on_the_node(compose, text, value):
    assert value_of(compose, text, "deploy: {labels: {tier: gold}}") == value


def test_a_value_with_logic_is_rendered_with_swarms_fields(compose):
    text = (
        '"${HOME}"\n{{if eq .Task.Slot "1"}}one{{else}}{{.Task.Name}}{{end}} {{.Node.Hostname}} {'
    )
    assert value_of(compose, text) == '"${HOME}"\nshop_web.2.a1 n1 {'


def test_a_global_services_slot_is_its_node(compose):
    assert value_of(compose, "{{.Task.Slot}}", "deploy: {mode: global}") == on_node.NODE.id


def test_a_misspelled_placeholder_stays_and_is_named(compose):
    keys = "environment: {V: '{{.Node.Hostnme}}'}"
    assert compose.task(keys).env == {"V": "{{.Node.Hostnme}}"}
    assert compose.warning(keys).endswith('did you mean ".Node.Hostname"?')


def test_a_broken_template_is_an_error_at_its_variable(compose):
    error = compose.error("environment: {V: '{{if .Task.Slot}}'}")
    assert error.startswith("services.web.environment.V: ")


def test_a_hostname_takes_placeholders_but_no_logic(compose):
    [network] = compose.group("hostname: 'db{{.Task.Slot}}'").networks
    assert on_node.SCOPE.fill_known(network.hostname) == "db2"
    assert "only environment values" in compose.error("hostname: '{{len .Task.ID}}'")
