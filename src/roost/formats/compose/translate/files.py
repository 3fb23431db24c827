"""Configs and secrets: variables that a template renders and the driver mounts.

A variable's path is a digest of its content. So a job changes exactly when one of its files does,
and an earlier version of the job still finds what it had. The digest is keyed, since whoever may
read the job could otherwise test guesses at a secret.
"""

import base64
import hmac
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roost.formats.compose.project import Project
from roost.formats.compose.translate.guests import host_of
from roost.formats.compose.translate.names import job_id, unique_slug
from roost.formats.compose.translate.part import Part, Report
from roost.formats.compose.translate.placeholders import literal_config
from roost.formats.compose.translate.stack import External, FileKind, Secrets, StackVariable
from roost.model.hints import suggested
from roost.model.job import Template
from roost.model.problem import quoted
from roost.model.variable import job_files_prefix

MAX_FILE_BYTES = 1_000_000
_PART_BYTES = 45_000  # As base64 it fits in a variable.
_DIGEST_LENGTH = 24
_LONGEST_JOB_ID = 85  # So that a variable's path keeps within its 128 characters.
_LONGEST_SLUG = 60

_KINDS: tuple[FileKind, ...] = ("config", "secret")
_RENDERED_IN = {"config": "local", "secret": "secrets"}
_MOUNTED_IN = {"config": "/", "secret": "/run/secrets"}


@dataclass
class Files:
    templates: list[Template] = field(default_factory=list)
    driver_mounts: list[dict[str, Any]] = field(default_factory=list)
    variables: list[StackVariable] = field(default_factory=list)


def externals(project: Project) -> list[External]:
    """Those that its services use."""
    services = Report(project).root["services"]
    used = ((kind, declared) for service in services for kind, _, declared in _uses(service))
    return sorted({_external(kind, declared) for kind, declared in used if declared["external"]})


def files(service: Part, secrets: Secrets | None) -> Files:
    found = Files()
    job = job_id(service.stack, host_of(service).name)
    for kind, use, declared in _uses(service):
        if len(job) > _LONGEST_JOB_ID:
            limit = f"its name and the stack's must be under {_LONGEST_JOB_ID} characters together"
            service.error(f"has configs or secrets, so {limit}")
        content = _content(kind, declared, secrets)
        variables = _variables(job, content, secrets.key if secrets else b"")
        target = posixpath.join(_MOUNTED_IN[kind], use["target"].text or use["source"].text)
        template = Template(
            data="".join(_reading(each.path) for each in variables),
            destination=f"{_RENDERED_IN[kind]}/{unique_slug(target, _LONGEST_SLUG)}",
            change_mode="noop",
            once=True,
            perms=use["mode"].text or "0444",
            uid=use["uid"].count() if use["uid"] else None,
            gid=use["gid"].count() if use["gid"] else None,
        )
        mount = {"type": "bind", "source": template.destination, "target": target, "readonly": True}
        found.templates.append(use.gives(template))
        found.driver_mounts.append(use.gives(literal_config(mount)))
        found.variables += variables
    return found


def _uses(service: Part) -> Iterator[tuple[FileKind, Part, Part]]:
    for kind in _KINDS:
        uses = service[f"{kind}s"]
        for use in sorted(uses, key=lambda each: (each["target"].text, each["source"].text)):
            yield kind, use, service.root[f"{kind}s"][use["source"].text]


def _external(kind: FileKind, declared: Part) -> External:
    return External(kind, declared["name"].text)


def _content(kind: FileKind, declared: Part, secrets: Secrets | None) -> bytes:
    """What is not at hand is an error only in a deploy, since a check may run anywhere."""
    content: bytes | None
    if declared["external"]:
        external = _external(kind, declared)
        content = secrets.external.get(external) if secrets else b""
        namespace = secrets.namespace if secrets else "default"
        command = suggested(f"{kind} create", namespace, quoted(external.name)[1:-1], "FILE")
        source, lack = declared, f"is external, and does not exist; make it with `{command}`"
    elif source := declared["file"]:
        content, lack = _read(Path(source.text))
    elif source := declared["environment"]:
        value = declared.report.project.environment.get(source.text)
        content = None if value is None else os.fsencode(value)
        lack = f"the variable {quoted(source.text)} is not set"
    else:
        source, lack = declared["content"], ""
        content = source.text.encode()
    if content is None and secrets:
        source.error(lack)
    elif content is None:
        source.need(f"{lack}; a deploy will need it")
    elif len(content) > MAX_FILE_BYTES:
        source.error(f"is over the limit of {MAX_FILE_BYTES:,} bytes for a {kind}")
        return b""
    return content or b""


def _read(path: Path) -> tuple[bytes | None, str]:
    """The content, or else why there is none."""
    name = quoted(path.name)
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1), ""
    except OSError as error:
        return None, f"cannot read {name}: {error.strerror}"
    except ValueError:
        return None, f"{name} is not a file's name"


def _variables(job: str, content: bytes, key: bytes) -> list[StackVariable]:
    path = job_files_prefix(job) + hmac.new(key, content, "sha256").hexdigest()[:_DIGEST_LENGTH]
    starts = range(0, len(content) or 1, _PART_BYTES)
    return [
        StackVariable(
            f"{path}-{index}" if index else path,
            {"data": base64.b64encode(content[start : start + _PART_BYTES]).decode()},
        )
        for index, start in enumerate(starts)
    ]


def _reading(path: str) -> str:
    return '{{ with nomadVar "' + path + '" }}{{ .data.Value | base64Decode }}{{ end }}'
