"""The stages of reading a job file: text, syntax, variables, locals, and the job itself."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.evaluator import Evaluator, Scope
from roost.formats.hcl.limits import Budget
from roost.formats.hcl.source import Source
from roost.formats.hcl.syntax import Block
from roost.formats.jobfile import json_text
from roost.formats.jobfile.decoder import Decoder
from roost.formats.jobfile.placed import Placed, nearest, plain
from roost.formats.jobfile.report import Report, in_order
from roost.formats.jobfile.shapes import misplaced
from roost.formats.jobfile.variables import Variables, evaluate_locals
from roost.model.limits import MAX_PROBLEMS
from roost.model.problem import DocumentPath, InvalidJob, Problem, quoted

_TOP_LEVEL = ("job", "variable", "variables", "locals")
_NOTHING: Mapping[str, str] = MappingProxyType({})


class JobFile:
    """`document` is the job as `nomad job run -output` prints it: not validated, no defaults."""

    def __init__(
        self, document: dict[str, Any], report: Report, find: Callable[[DocumentPath], int]
    ) -> None:
        self.document = document
        self.warnings: tuple[Problem, ...] = report.warnings
        self.text: str = report.source.text
        self._source: Source = report.source
        self._find = find

    def locate(self, problem: Problem) -> Problem:
        """The problem with the file and line of its path, or else of the nearest ancestor."""
        if problem.file:
            return problem
        line = self._source.line(self._find(problem.path))
        return problem._replace(file=self._source.name, line=line)


class PartlyRead(InvalidJob):
    """`file` has all of the job but the settings that could not be read."""

    def __init__(self, problems: Sequence[Problem], file: JobFile) -> None:
        super().__init__(problems)
        self.file = file


def read_job_file(
    content: bytes,
    name: str,
    *,
    variables: Mapping[str, str] = _NOTHING,
    variable_files: Sequence[tuple[str, bytes]] = (),
    environment: Mapping[str, str] = _NOTHING,
    folder: Path | None = None,
) -> JobFile:
    """Raises InvalidJob if the file cannot be read.

    The exception then holds what validation finds in the rest of the job too. A file that can be
    read is not validated here: pass its document to `review_job`, and the problems to `locate`.
    `folder` is where `file()` and the like look; None forbids them.
    """
    report = Report.of_file(name, content)
    if json_text.is_json(report.source.text):
        if variables or variable_files:
            report.error(HclError("a JSON job has no variables to set"))
        return _read_json(report)
    evaluator = Evaluator(Budget(), folder)
    blocks = _top_level(report)
    inputs = Variables(report, evaluator)
    for block in blocks:
        if block.name in ("variable", "variables"):
            inputs.declare(block)
    inputs.assign_environment(environment)
    for file_name, file_content in variable_files:
        inputs.assign_file(file_name, file_content)
    inputs.assign_arguments(variables)
    var = inputs.finish()
    local = evaluate_locals([b for b in blocks if b.name == "locals"], var, evaluator, report)
    return _read_job(blocks, {"var": var, "local": local}, evaluator, report)


def _top_level(report: Report) -> list[Block]:
    blocks = []
    for item in report.parse():
        if isinstance(item, Block) and item.name in _TOP_LEVEL:
            blocks.append(item)
        else:
            report.error(misplaced(item, "the top level of a job file", _TOP_LEVEL))
    return blocks


def _read_job(blocks: list[Block], scope: Scope, evaluator: Evaluator, report: Report) -> JobFile:
    jobs = [block for block in blocks if block.name == "job"]
    if not jobs and not report.errors:
        report.error(HclError('there is no job here; one starts with job "name" {', 0))
    for other in jobs[1:]:
        report.error(HclError("a file holds one job only", other.at))
    for block in jobs[:1]:
        with report.catching(block.at):
            decoder = Decoder(evaluator, report)
            root = decoder.decode(block, scope)
            document = plain(root, evaluator.budget)
            file = JobFile(document, report, partial(_offset, root))
            if not report.errors:
                return file
            if not (decoder.lost_blocks or report.lost_syntax):
                raise PartlyRead(in_order([*report.errors, *_further_errors(file, root)]), file)
    raise InvalidJob(in_order(report.errors))


def _offset(root: Placed, path: DocumentPath) -> int:
    return nearest(root, path).at


def _further_errors(file: JobFile, root: Placed) -> list[Problem]:
    """What validation finds, except that a setting which could not be read is missing."""
    from roost.formats.nomad import review_job

    errors = review_job(file.document).errors[:MAX_PROBLEMS]
    return [file.locate(error) for error in errors if not nearest(root, error.path).damaged]


def _read_json(report: Report) -> JobFile:
    text = report.source.text
    with report.catching(None):
        document = json_text.load(text, json_text.plain_json)
        keys = document if isinstance(document, dict) else {}
        wrapper = tuple(key for key in keys if key.lower() == "job")[:1]
        document = document[wrapper[0]] if wrapper else document
        if not isinstance(document, dict):
            raise HclError('expected a job as an object, alone or as {"Job": {...}}', 0)
        places = json_text.Places(text)
        for key in keys if wrapper else ():
            if key not in wrapper and keys[key]:
                report.warn(f'{quoted(key)} is outside "Job", and is ignored', places.find((key,)))
        if not report.errors:
            return JobFile(document, report, lambda path: places.find((*wrapper, *path)))
    raise InvalidJob(report.errors)
