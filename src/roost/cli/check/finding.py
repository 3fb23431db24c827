"""Which files are jobs and which are Compose files, by their names or else by how they read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from roost.cli.check.verdict import Kind
from roost.formats.compose.discovery import default_files
from roost.model.text import decode

_JOB_ENDINGS = (".nomad", ".nomad.hcl", ".nomad.json")
_YAML_ENDINGS = (".yaml", ".yml")
_COMPOSE_NAME = re.compile(r"(docker-)?(compose|stack)[.-]")
_JOB_BLOCK = re.compile(r'^[ \t]*job[ \t]+["\w]', re.MULTILINE)
# Other tools' files have `services` too, but mostly as a list.
_SERVICES_MAP = re.compile(r"^services:(?:\s|#.*)*+[^-\[]", re.MULTILINE)
_SERVICE_KEY = re.compile(r"\b(image|build|extends|deploy)\s*:")
_SNIFFED_BYTES = 2**20


class Candidate(NamedTuple):
    kind: Kind
    files: tuple[Path, ...]


def candidates(path: Path) -> Iterator[Candidate]:
    """A file that is named is always one. Hidden things and links to folders are passed over."""
    if not path.is_dir():
        is_stack = path.name.lower().endswith(_YAML_ENDINGS) or _has_services(path)
        yield Candidate("stack" if is_stack else "job", (path,))
        return
    for parent, folders, names in os.walk(path, onerror=_fail):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "node_modules")
        if main := default_files(Path(parent)):
            yield Candidate("stack", tuple(main))
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if file not in main and file.is_file() and (kind := _kind(file)):
                yield Candidate(kind, (file,))


def _fail(error: OSError) -> NoReturn:
    raise error


def _kind(file: Path) -> Kind | None:
    name = file.name.lower()
    if name.endswith(_JOB_ENDINGS) or (name.endswith(".hcl") and _JOB_BLOCK.search(_start(file))):
        return "job"
    if name.endswith(_YAML_ENDINGS) and (_COMPOSE_NAME.match(name) or _has_services(file)):
        return "stack"
    return None


def _has_services(file: Path) -> bool:
    """A job may hold such a file in a template."""
    start = _start(file)
    is_like_compose = _SERVICES_MAP.search(start) and _SERVICE_KEY.search(start)
    return bool(is_like_compose) and not _JOB_BLOCK.search(start)


def _start(file: Path) -> str:
    if not file.is_file():
        return ""  # A pipe can be read only once.
    with file.open("rb") as stream:
        return decode(stream.read(_SNIFFED_BYTES), "ignore")  # It may be cut within a character.
