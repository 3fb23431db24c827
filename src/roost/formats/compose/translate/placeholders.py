"""Swarm's placeholders, such as `{{.Node.Hostname}}`, and text that is to stay as it is.

A node fills in `${...}` in a job. So a placeholder becomes such a reference, and a user's own `${`
is escaped. Only an action that names one of Swarm's fields is filled in; any other `{{` is text, as
it is in Compose.
"""

import json
import re
from typing import Any

from roost.formats.compose.translate.names import job_id
from roost.formats.compose.translate.part import Part
from roost.model.problem import did_you_mean, quoted

SLOT = "ROOST_REPLICA"
NODE_ID, NODE_NAME, TASK_ID = "node.unique.id", "node.unique.name", "NOMAD_ALLOC_ID"

_DOLLAR = "${roost.dollar}"
_ACTION = re.compile(r"(\{\{[^{}]*+\}\})")
_FIELD = re.compile(r"(?<![\w.)])\.(?:Service|Node|Task)(?:\.\w+)+")
_LABEL = re.compile(r'index\s+\.Service\.Labels\s+"([^"\\]*)"')


class Reference(str):
    """The name of what only a node can fill in."""

    __slots__ = ()


Pieces = list[str]
"""Text and References."""


def literal_config(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("${", "$${")
    if isinstance(value, list):
        return [literal_config(each) for each in value]
    if isinstance(value, dict):
        return {key: literal_config(each) for key, each in value.items()}
    return value


def with_references(pieces: Pieces) -> str:
    """For any setting that a node fills in: `env` and tags know no `$${`."""
    if len(pieces) == 1 and "${" not in pieces[0] and not isinstance(pieces[0], Reference):
        return pieces[0]
    return "".join(
        f"${{{each}}}" if isinstance(each, Reference) else each.replace("$", _DOLLAR)
        for each in pieces
    )


def filled(part: Part, service: Part) -> str:
    """Its text for a job, which a node completes."""
    return with_references(pieces_of(part, service))


def has_logic(part: Part, service: Part) -> bool:
    """Whether it does more with Swarm's fields than print them."""
    bodies = (_body(action) for action in _ACTION.findall(part.text))
    involved = (each for each in bodies if not (_FIELD.fullmatch(each) or _LABEL.fullmatch(each)))
    named = (field for each in involved for field in _FIELD.findall(each))
    return any(each in _fields(service) or each.startswith(".Service.Labels") for each in named)


def pieces_of(part: Part, service: Part) -> Pieces:
    """No two pieces of text are adjacent."""
    if has_logic(part, service):
        part.wrong("only environment values can do more than print a field, as {{.Task.Slot}} does")
        return [part.text]
    chunks = _ACTION.split(part.text)
    pieces: Pieces = [chunks[0]]
    for action, after in zip(chunks[1::2], chunks[2::2], strict=True):
        meaning = _meaning(_body(action), part, service)
        if meaning is not None and action.startswith("{{- "):
            pieces[-1] = pieces[-1].rstrip()
        rest = after.lstrip() if meaning is not None and action.endswith(" -}}") else after
        for each in (*(meaning or [action]), rest):
            if isinstance(each, Reference) or isinstance(pieces[-1], Reference):
                pieces.append(each)
            else:
                pieces[-1] += each
    return pieces


def as_template(part: Part, service: Part) -> str:
    """A Go template that prints the part, rendered with Swarm's fields, as a JSON string."""
    tree: dict[str, Any] = {"Service": {"Labels": {k: [v] for k, v in _labels(service).items()}}}
    for field, pieces in _fields(service).items():
        *branches, leaf = field.split(".")[1:]
        holder = tree
        for branch in branches:
            holder = holder.setdefault(branch, {})
        holder[leaf] = pieces
    # The full stop keeps a last "{" of the text apart from the action after it.
    definition = '{{define "value"}}' + part.text + ".{{end}}"
    call = f'executeTemplate "value" {_expression(tree)} | trimSuffix "." | toJSON'
    return definition + "{{" + call + "}}"


def _expression(value: dict[str, Any] | Pieces) -> str:
    if isinstance(value, dict):
        pairs = (f" {_string(key)} {_expression(each)}" for key, each in value.items())
        return f"(sprig_dict{''.join(pairs)})"
    terms = [
        f"(env {_string(each)})" if isinstance(each, Reference) else _string(each) for each in value
    ]
    return terms[0] if len(terms) == 1 else f"(print {' '.join(terms)})"


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _body(action: str) -> str:
    return action[2:-2].removeprefix("- ").removesuffix(" -").strip()


def _meaning(body: str, part: Part, service: Part) -> Pieces | None:
    """None for an action that is not Swarm's."""
    if label := _LABEL.fullmatch(body):
        return [_labels(service).get(label[1], "")]
    if not _FIELD.fullmatch(body):
        return None
    if body.startswith(".Service.Labels."):
        return [_labels(service).get(body.removeprefix(".Service.Labels."), "")]
    fields = _fields(service)
    if body not in fields:
        hint = did_you_mean(body, fields)
        part.warn(f"names {quoted(body)}, which is no placeholder and stays as it is{hint}")
    return fields.get(body)


def _fields(service: Part) -> dict[str, Pieces]:
    name = job_id(service.stack, service.name)
    is_global = service["deploy"]["mode"].text.startswith("global")
    seat = Reference(NODE_ID if is_global else SLOT)
    return {
        ".Service.ID": [name],
        ".Service.Name": [name],
        ".Node.ID": [Reference(NODE_ID)],
        ".Node.Hostname": [Reference(NODE_NAME)],
        ".Node.Platform.Architecture": [Reference("attr.kernel.arch")],
        ".Node.Platform.OS": [Reference("attr.kernel.name")],
        ".Task.ID": [Reference(TASK_ID)],
        ".Task.Name": [f"{name}.", seat, ".", Reference(TASK_ID)],
        ".Task.Slot": [seat],
    }


def _labels(service: Part) -> dict[str, str]:
    given = {each.name: each.text for each in service["deploy"]["labels"]}
    return given | {
        "com.docker.stack.image": service["image"].text,
        "com.docker.stack.namespace": service.stack,
    }
