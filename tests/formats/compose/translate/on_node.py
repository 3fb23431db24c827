"""What a node makes of a translated job."""

from roost.formats.templates import parse, render
from roost.formats.templates.values import to_bytes
from roost.model.container.fields import Fields
from roost.model.container.settings import read_settings
from roost.node.tasks.interpolation import Scope
from roost.node.templates.env_file import parse_env_file
from tests.node.samples import NODE

SCOPE = Scope(NODE, {"ROOST_REPLICA": "2", "NOMAD_ALLOC_ID": "a1", "HOME": "/root"})


class Surroundings:
    namespace = "default"

    def __init__(self, variables):
        times = dict.fromkeys(("CreateIndex", "ModifyIndex", "CreateTime", "ModifyTime"), 1)
        self._variables = {
            each.path: {"Namespace": "default", "Path": each.path, "Items": each.items, **times}
            for each in variables
        }

    def ask(self, query):
        return self._variables.get(query.name)

    def env(self, name):
        return NODE.lookup(name) or SCOPE.variables.get(name)


def rendered(template, variables=()):
    return to_bytes(render(parse(template.data, "{{", "}}"), Surroundings(variables)))


def environment(task):
    env = {name: SCOPE.fill_known(value) for name, value in task.env.items()}
    for template in (each for each in task.templates if each.env):
        env |= parse_env_file(rendered(template).decode())
    return env


def settings(task):
    fields = Fields(SCOPE.fill_config(task.config), is_filled=True)
    read = read_settings(fields)
    assert not fields.complaints
    return read
