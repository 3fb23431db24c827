"""`roost check`."""

from collections import Counter
from pathlib import Path

import click

from roost.cli import flags
from roost.cli.check.checking import Checked, Verdict, check_paths
from roost.cli.command import Command, Failure
from roost.cli.output import Json, print_json, printable, problems_as_json, say, say_wrapped
from roost.model.problem import Problem, counted

_WORDS = {
    Verdict.RUNS: ("runs as it is", "green"),
    Verdict.DIFFERS: ("runs with differences", "yellow"),
    Verdict.NEEDS_SETUP: ("needs set-up", "yellow"),
    Verdict.NEEDS_CHANGE: ("needs a change", "red"),
}


@click.command("check", cls=Command)
@click.argument(
    "paths",
    type=click.Path(exists=True, path_type=Path),
    nargs=-1,
    required=True,
    metavar="PATH...",
)
@flags.as_json
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Say whether each Nomad job file and Compose file in the PATHs would run on Roost.

    "Runs" means on a new cluster whose nodes have no flags. Of any other file it lists all that is
    needed: flags, networks, volumes, variables, or changes to the file. Folders are searched to
    any depth. It asks no server, and exits with 1 if any file needs a change.

    \b
    Example:
      roost check jobs/ compose.yaml
    """
    results = check_paths(paths)
    if not results:
        raise Failure(printable(f"no job file or Compose file is in {', '.join(map(str, paths))}"))
    if as_json:
        print_json([_as_json(each) for each in results])
    else:
        for each in results:
            _print(each)
        say()
        say(_summary(results))
    if any(each.verdict is Verdict.NEEDS_CHANGE for each in results):
        raise click.exceptions.Exit(1)


def _print(checked: Checked) -> None:
    words, colour = _WORDS[checked.verdict]
    say(f"{' + '.join(map(str, checked.files))}: {words}", colour)
    lists = {
        "change": checked.changes,
        "need": checked.needs,
        "difference": checked.differences,
        "note": checked.notes,
    }
    for label, problems in lists.items():
        for problem in problems:
            say_wrapped(f"  {label}: {_located(problem, checked)}")


def _located(problem: Problem, checked: Checked) -> str:
    """The heading has the file's name already."""
    if problem.line and [Path(problem.file).absolute()] == [f.absolute() for f in checked.files]:
        return f"line {problem.line}: {problem.message}"
    return str(problem)


def _summary(results: list[Checked]) -> str:
    counts = Counter(each.verdict for each in results)
    return (
        f"{counted(len(results), 'file')}: {counts[Verdict.RUNS]} to run as written, "
        f"{counts[Verdict.DIFFERS]} with differences, {counts[Verdict.NEEDS_SETUP]} to set up for, "
        f"{counts[Verdict.NEEDS_CHANGE]} to change."
    )


def _as_json(checked: Checked) -> Json:
    return {
        "Files": [str(file) for file in checked.files],
        "Kind": checked.kind,
        "Verdict": checked.verdict,
        "Changes": problems_as_json(checked.changes),
        "Needs": problems_as_json(checked.needs),
        "Differences": problems_as_json(checked.differences),
        "Notes": problems_as_json(checked.notes),
    }
