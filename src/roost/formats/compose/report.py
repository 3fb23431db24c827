"""One reading of a project: what it has found wrong, and how much it may still read."""

import os
from pathlib import Path

from roost.formats.compose.project import InvalidProject, Place
from roost.model.limits import MAX_PROBLEMS
from roost.model.problem import Problem, quoted
from roost.model.text import NotText, decode

MAX_FILE_BYTES = 4 * 2**20
MAX_FILES = 500
MAX_VALUES = 200_000
"""In all of a project's files, counting each use of an anchor and each `extends`."""
MAX_CHARACTERS = 32 * 2**20
"""Likewise, and with variables filled in."""

STDIN = Path("-")


class Report:
    def __init__(self) -> None:
        # Dicts, since a mistake under an anchor is met once for each use.
        self._errors: dict[Problem, None] = {}
        self._warnings: dict[str, Problem] = {}
        self._causes: dict[Place, str] = {}
        self._files = 0
        self.unset_variables: set[str] = set()
        self.values = 0
        self.characters = 0

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return _in_order(list(self._warnings.values()))

    def warn(self, place: Place, complaint: str, *, about: str = "") -> None:
        """Of warnings `about` one thing, only the first is kept."""
        problem = place.problem(complaint)
        self._warnings.setdefault(about or str(problem), problem)

    def unset(self, place: Place, variable: str) -> None:
        """It is a warning, and the likely cause of any error in that value."""
        complaint = f"the variable {quoted(variable)} is not set"
        self.warn(place, f"{complaint}, and reads as empty", about=complaint)
        self._causes[place] = f" ({complaint})"
        self.unset_variables.add(variable)

    def error(self, place: Place, complaint: str) -> None:
        if len(self._errors) == MAX_PROBLEMS:
            raise self.fatal(Place(), f"there are more errors than the {MAX_PROBLEMS} shown")
        self._errors[place.problem(complaint + self._causes.get(place, ""))] = None

    def fatal(self, place: Place, complaint: str) -> InvalidProject:
        """The exception to raise when reading on would tell nothing."""
        return InvalidProject([*_in_order(list(self._errors)), place.problem(complaint)])

    def raise_errors(self) -> None:
        if self._errors:
            raise InvalidProject(_in_order(list(self._errors)), self.unset_variables)

    def spend(self, place: Place, values: int = 0, characters: int = 0) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES:
            raise self.fatal(place, f"the project expands to over {MAX_VALUES:,} values")
        if self.characters > MAX_CHARACTERS:
            raise self.fatal(place, f"the project expands to over {MAX_CHARACTERS:,} characters")

    def read(self, file: Path, named_at: Place) -> str:
        """The file's text, with Unix line ends."""
        name = shown(file)
        self._files += 1
        if self._files > MAX_FILES:
            raise self.fatal(named_at, f"the project reads over {MAX_FILES} files")
        try:
            with (Path("/dev/stdin") if file == STDIN else file).open("rb") as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise self.fatal(named_at, f"cannot read {quoted(name)}: {cause}") from None
        if len(content) > MAX_FILE_BYTES:
            raise self.fatal(Place(name), f"the file is over the limit of {MAX_FILE_BYTES:,} bytes")
        self.spend(Place(name), characters=len(content))
        try:
            return decode(content).replace("\r", "\n")  # In YAML, even a lone one ends a line.
        except NotText as error:
            raise self.fatal(Place(name, error.line), str(error)) from None


def shown(file: Path) -> str:
    """The file's name for a message: from the working folder, if it is in there."""
    if file == STDIN:
        return "<stdin>"
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def absolute(path: Path) -> Path:
    """Without `..`, and with links left as they are: a path may be meant for another host."""
    return Path(os.path.normpath(path.absolute()))


def _in_order(problems: list[Problem]) -> tuple[Problem, ...]:
    files = list(dict.fromkeys(problem.file for problem in problems))
    return tuple(sorted(problems, key=lambda problem: (files.index(problem.file), problem.line)))
