import pytest

from tests.formats.jobfile.reading import errors_in, job_with, read


def in_task(body):
    return f'job "web" {{\ntask "t" {{ driver = "raw_exec"\n{body}\n}}\n}}'


def task_of(text):
    return read(text).document["TaskGroups"][0]["Tasks"][0]


COMMAND = '\nconfig { command = "true" }'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "kill_timout = 1",
            'no setting "kill_timout" in a task block; did you mean "kill_timeout"?',
        ),
        ("resource {}", 'no block "resource" in a task block; did you mean "resources"?'),
        ("resources = {}", '"resources" is a block; write resources { ... } without "="'),
        ("user {}", '"user" is a setting, not a block; write user = ...'),
        ("logs {}\nlogs {}", 'a task block can have "logs" only once'),
        ("env {}\nenv = {}", 'a task block can have "env" only once'),
        ('logs "a" {}', "a logs block takes no label"),
        ("action {}", 'an action block takes one label, as in action "name" {'),
        ('scaling "disk" {}', 'the label of a task\'s scaling block is "cpu" or "mem"'),
        ('leader = "yes"', 'leader: expected true or false, not "yes"'),
        ("resources { cpu = 1.5 }", "cpu: expected a whole number, not 1.5"),
        ("env = { a = [] }", 'env: "a": expected a string, not a tuple'),
        ("user = uper(1)", 'user: no function "uper"; did you mean "upper"?'),
        ('dynamic "service" {}', 'a dynamic block needs "for_each" and one "content" block'),
    ],
)
def test_a_mistake_is_one_error_with_its_line_and_cause(body, message):
    line = 3 + body.count("\n")
    assert errors_in(in_task(body + COMMAND)) == [f"web.hcl:{line}: {message}"]


def test_a_mistake_in_a_dynamic_block_is_reported_once():
    body = 'dynamic "meta" {\nfor_each = [1]\ncontent { a = meta.valeu }\n}'
    many = 'dynamic "spread" {\nfor_each = range(500)\ncontent { wieght = 1 }\n}'
    assert len(errors_in(job_with(f"{body}\n{many}"))) == 2


def test_null_leaves_a_setting_unset():
    assert "KillTimeout" not in task_of(in_task("kill_timeout = null"))


def test_a_dynamic_block_works_inside_a_config():
    body = (
        'config {\ndynamic "mount" {\nfor_each = ["/a", "/b"]\ncontent { to = mount.value }\n}\n}'
    )
    assert task_of(in_task(body))["Config"] == {"mount": [{"to": "/a"}, {"to": "/b"}]}


def test_a_setting_that_a_shorthand_overrides_gets_a_warning():
    file = read(job_with('constraint {\nvalue = "a"\nregexp = "b"\n}'))
    assert [str(each) for each in file.warnings] == [
        'web.hcl:3: "value" is ignored beside "regexp"'
    ]


def test_two_shorthands_cannot_share_a_constraint():
    (error,) = errors_in(job_with('constraint {\nattribute = "a"\nregexp = "b"\nversion = "1"\n}'))
    assert error == 'web.hcl:5: "regexp" and "version" each need a block of their own'


def test_an_env_name_with_dots_works_in_the_map_form_which_the_block_forms_error_shows():
    """nomad#9606"""
    assert task_of(in_task('env = { "discovery.type" = "a" }'))["Env"] == {"discovery.type": "a"}
    for name in ("discovery.type", '"discovery.type"'):
        (error,) = errors_in(in_task(f'env {{\n{name} = "a"\n}}'))
        assert error.startswith("web.hcl:4: ")
        assert 'env = { "discovery.type" = ... }' in error


def test_a_meta_key_that_starts_with_a_digit_gets_a_spelling_that_works():
    """nomad#11222"""
    (error,) = errors_in(job_with('constraint { attribute = "${meta.10g}" }'))
    spelling = error.rpartition("write ")[2]
    (constraint,) = read(job_with(f"constraint {{ attribute = {spelling} }}")).document[
        "Constraints"
    ]
    assert constraint["LTarget"] == "${meta.10g}"


def test_a_shell_default_in_a_heredoc_gets_its_line_and_the_escape():
    """nomad#9838"""
    (error,) = errors_in(
        in_task("template {\ndata = <<EOF\n#!/bin/sh\necho ${NAME:-default}\nEOF\n}")
    )
    assert error.startswith("web.hcl:6: ")
    assert error.endswith('write "$${NAME:-default}"')
