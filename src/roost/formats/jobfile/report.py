"""Collects the mistakes in a job file and its variables, so that one reading shows them all."""

from itertools import islice

import msgspec

from roost.formats.hcl.errors import AlreadyReported, HclError, LimitExceeded
from roost.formats.hcl.parser import parse
from roost.formats.hcl.source import Source, Undecodable, decode
from roost.formats.hcl.syntax import Body
from roost.model.limits import MAX_PROBLEMS
from roost.model.problem import InvalidJob, Problem, did_you_mean

_MAX_CHOICES = 500


class Report:
    """The problems of one source. Those of related sources go to the same lists.

    A mistake is listed once, however often a loop passes over it.
    """

    def __init__(self, source: Source, shared_with: "Report | None" = None) -> None:
        self.source = source
        self.lost_syntax = False
        """Whether a syntax error may have hidden a setting or a block."""
        self._errors: dict[tuple[str, int, str], Problem] = (
            shared_with._errors if shared_with else {}
        )
        self._warnings: dict[Problem, None] = shared_with._warnings if shared_with else {}

    @classmethod
    def of_file(cls, name: str, content: bytes, shared_with: "Report | None" = None) -> "Report":
        try:
            return cls(Source(name, decode(content)), shared_with)
        except Undecodable as error:
            raise cls(Source(name, error.before), shared_with).give_up(error) from None
        except LimitExceeded as error:
            raise cls(Source(name, ""), shared_with).give_up(error) from None

    @property
    def errors(self) -> list[Problem]:
        return list(self._errors.values())

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return tuple(sorted(self._warnings, key=lambda problem: problem.line))

    def error(self, error: HclError) -> None:
        key = self.source.name, self.source.line(error.at), error.message
        if key in self._errors:
            return
        if len(self._errors) == MAX_PROBLEMS:
            raise self.give_up(LimitExceeded(f"stopped at the limit of {MAX_PROBLEMS} errors"))
        hint = did_you_mean(error.name, islice(error.choices, _MAX_CHOICES)) if error.name else ""
        self._errors[key] = self._problem(error.message + hint, error.at)

    def warn(self, message: str, at: int) -> None:
        if len(self._warnings) < MAX_PROBLEMS:
            self._warnings[self._problem(message, at)] = None

    def give_up(self, last: HclError | LimitExceeded) -> InvalidJob:
        """The exception to raise after an error that ends the reading."""
        return InvalidJob([*in_order(self.errors), self._problem(last.message, last.at)])

    def _problem(self, message: str, at: int | None) -> Problem:
        return Problem(message, file=self.source.name, line=self.source.line(at))

    def catching(self, at: int | None, subject: str = "") -> "_Catching":
        """Note an error in the code within, and carry on after it. `at` is its default place."""
        return _Catching(self, at, subject)

    def parse(self) -> Body:
        """The source as HCL. Gives up if its errors leave nothing to go on with."""
        parsed = parse(self.source.text)
        self.lost_syntax = bool(parsed.errors)
        for error in parsed.errors:
            if isinstance(error, LimitExceeded):
                raise self.give_up(error)
            self.error(error)
        if parsed.body is None:
            raise InvalidJob(in_order(self.errors))
        return parsed.body


class _Catching(msgspec.Struct):
    """No generator, since one is entered for each setting."""

    report: Report
    at: int | None
    subject: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if error is None or isinstance(error, AlreadyReported):
            return True
        if not isinstance(error, HclError | LimitExceeded):
            return False
        error.at = self.at if error.at is None else error.at
        if isinstance(error, LimitExceeded):
            raise self.report.give_up(error) from None
        error.message = f"{self.subject}: {error.message}" if self.subject else error.message
        self.report.error(error)
        return True


def in_order(problems: list[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: (problem.file, problem.line))
