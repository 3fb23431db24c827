"""Finds job files and Compose files, and reviews them as a deploy does, with no server."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

from roost.cli.check.needs import job_needs, job_obstacles, stack_needs, stack_obstacles
from roost.cli.command import Failure
from roost.cli.job.source import read_file
from roost.formats.compose import InvalidProject, Project, load
from roost.formats.compose.loading import default_files
from roost.formats.compose.translate import translate
from roost.formats.jobfile import JobFile, read_job_file
from roost.formats.jobfile.reading import PartlyRead
from roost.formats.nomad import decode_job, review_job
from roost.model.job import Job
from roost.model.left_behind import left_behind
from roost.model.problem import InvalidJob, Problem
from roost.model.text import decode

Kind = Literal["job", "stack"]
_JOB_ENDINGS = (".nomad", ".nomad.hcl", ".nomad.json")
_YAML_ENDINGS = (".yaml", ".yml")
_COMPOSE_NAME = re.compile(r"(docker-)?(compose|stack)[.-]")
_JOB_BLOCK = re.compile(r'^[ \t]*job[ \t]+["\w]', re.MULTILINE)
# Other tools' files have `services` too, but mostly as a list.
_SERVICES_MAP = re.compile(r"^services:(?:\s|#.*)*+[^-\[]", re.MULTILINE)
_SERVICE_KEY = re.compile(r"\b(image|build|extends|deploy)\s*:")
_SNIFFED_BYTES = 2**20


class Verdict(StrEnum):
    RUNS = "runs"
    DIFFERS = "differs"
    NEEDS_SETUP = "needs-setup"
    NEEDS_CHANGE = "needs-change"


@dataclass(frozen=True)
class Checked:
    kind: Kind
    files: tuple[Path, ...]
    """More than one for a Compose file with its override."""
    changes: tuple[Problem, ...] = ()
    needs: tuple[Problem, ...] = ()
    """What a new cluster of nodes with no flags lacks."""
    differences: tuple[Problem, ...] = ()
    notes: tuple[Problem, ...] = ()
    """What is the same in Compose and may yet surprise, such as a variable that is not set."""
    parts: tuple[Path, ...] = ()
    """The files that it includes or extends."""

    @property
    def verdict(self) -> Verdict:
        if self.changes:
            return Verdict.NEEDS_CHANGE
        if self.needs:
            return Verdict.NEEDS_SETUP
        return Verdict.DIFFERS if self.differences else Verdict.RUNS


def check_paths(paths: Sequence[Path]) -> list[Checked]:
    """A file that another includes or extends is checked with that one, unless it is named."""
    found = {
        tuple(file.resolve() for file in each.files): each
        for path in paths
        for each in _candidates(path)
    }
    results = [_job(*files) if kind == "job" else _stack(files) for kind, files in found.values()]
    parts = {part.resolve() for each in results for part in each.parts}
    return [r for r in results if r.files[-1] in paths or r.files[-1].resolve() not in parts]


def _job(path: Path) -> Checked:
    checked = Checked("job", (path,))
    try:
        file = _job_file(path)
    except PartlyRead as invalid:
        return replace(checked, changes=invalid.problems, needs=_needs(invalid.file))
    except InvalidJob as invalid:
        return replace(checked, changes=invalid.problems)
    except Failure as failure:
        return replace(checked, changes=(Problem(failure.message),))
    review = review_job(file.document)
    # A server accepts a driver that no node offers, but the task never runs.
    drivers = [each for each in review.warnings if each.path[-1:] == ("Driver",)]
    others = [each for each in review.warnings if each not in drivers]
    job = _as_far_as_readable(file)
    obstacles = job_obstacles(job) if job else ()
    return replace(
        checked,
        changes=tuple(map(file.locate, (*review.errors, *drivers, *obstacles))),
        needs=_needs(file),
        differences=(*file.warnings, *map(file.locate, others)),
        notes=tuple(map(file.locate, left_behind(job))) if job else (),
    )


def _needs(file: JobFile) -> tuple[Problem, ...]:
    job = _as_far_as_readable(file)
    return tuple(map(file.locate, job_needs(job))) if job else ()


def _as_far_as_readable(file: JobFile) -> Job | None:
    """So that a file with errors has its needs listed too."""
    with suppress(InvalidJob):
        return decode_job(file.document)
    return None


def _job_file(path: Path) -> JobFile:
    """`file()` reads from where the job is run, which is likely to be here or its own folder."""
    content = read_file(str(path))
    with suppress(InvalidJob):
        return read_job_file(content, str(path), environment=os.environ, folder=Path.cwd())
    return read_job_file(content, str(path), environment=os.environ, folder=path.parent)


def _stack(files: tuple[Path, ...]) -> Checked:
    """What is no project alone may be meant to go over the folder's main file."""
    try:
        return _translated(files)
    except InvalidProject as invalid:
        main = default_files(files[0].parent)[:1]
        if main and main[0] != files[0]:
            with suppress(InvalidProject):
                return _translated((*main, *files))
        needs = _needs_once_set(files, invalid.unset_variables)
        return Checked("stack", files, changes=invalid.problems, needs=needs)


def _needs_once_set(files: tuple[Path, ...], unset: tuple[str, ...]) -> tuple[Problem, ...]:
    """A word does for most variables that a project cannot be read without, and else a number."""
    for stand_ins in ({name: name for name in unset}, dict.fromkeys(unset, "1")) if unset else ():
        with suppress(InvalidProject):
            project = replace(_project(files, stand_ins), unset_variables=unset)
            return tuple(stack_needs(project, translate(project)))
    return ()


def _project(files: tuple[Path, ...], more: dict[str, str]) -> Project:
    profiles = () if os.environ.get("COMPOSE_PROFILES") else ("*",)
    return load(files, environment=os.environ | more, profiles=profiles)


def _translated(files: tuple[Path, ...]) -> Checked:
    project = _project(files, {})
    stack = translate(project)
    own = {file.resolve() for file in files}
    parts = tuple(file for file in project.files if file.resolve() not in own)
    return Checked(
        "stack",
        files,
        changes=(*stack.errors, *stack_obstacles(project, stack)),
        needs=tuple(stack_needs(project, stack)),
        differences=tuple(each for each in stack.warnings if each not in stack.needs),
        notes=project.warnings,
        parts=parts,
    )


class _Candidate(NamedTuple):
    kind: Kind
    files: tuple[Path, ...]


def _candidates(path: Path) -> Iterator[_Candidate]:
    """A file that is named is always one. Hidden things and links to folders are passed over."""
    if not path.is_dir():
        is_stack = path.name.lower().endswith(_YAML_ENDINGS) or _has_services(path)
        yield _Candidate("stack" if is_stack else "job", (path,))
        return
    for parent, folders, names in os.walk(path, onerror=_fail):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "node_modules")
        if main := default_files(Path(parent)):
            yield _Candidate("stack", tuple(main))
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if file not in main and file.is_file() and (kind := _kind(file)):
                yield _Candidate(kind, (file,))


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
