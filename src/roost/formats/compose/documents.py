"""From files to one tree in the long form: `extends` and `include` followed, and all merged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from roost.formats.compose import yaml
from roost.formats.compose.completion import with_build_defaults
from roost.formats.compose.dotenv import read_variables
from roost.formats.compose.interpolation import interpolated
from roost.formats.compose.project import Place
from roost.formats.compose.report import Report, absolute, shown
from roost.formats.compose.schema import DOCUMENT, SECTIONS
from roost.formats.compose.shapes import Context
from roost.formats.compose.tree import Node, merged, plain, settled, size
from roost.model.problem import did_you_mean, quoted

_LONGEST_CHAIN = 32


def with_env_files(
    outer: Mapping[str, str], files: Sequence[tuple[Path, Place]], report: Report
) -> dict[str, str]:
    """`outer` outranks the files, and a later file an earlier one."""
    found: dict[str, str] = {}
    for file, named_at in files:
        entries = read_variables(file, named_at, outer, report, above=found)
        found |= {name: node.value for name, node in entries.items()}
    return found | dict(outer)


class Documents:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._parsed: dict[Path, list[Node]] = {}
        self._used: set[Path] = set()
        self._bases: dict[tuple[Path, Context], dict[str, Node]] = {}
        self._including: list[Path] = []

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(self._parsed)

    def written(self, file: Path, named_at: Place) -> list[Node]:
        """The file's YAML documents, as they are."""
        if file not in self._parsed:
            name = shown(file)
            documents = yaml.parse(self._report.read(file, named_at), name, self._report)
            if not documents:
                raise self._report.fatal(Place(name), "the file is empty")
            for document in documents:
                if not isinstance(document.value, dict):
                    complaint = 'a Compose file is a map, with keys such as "services"'
                    raise self._report.fatal(document.place, complaint)
            self._parsed[file] = documents
        return self._parsed[file]

    def combined(self, files: Sequence[tuple[Path, Place]], context: Context) -> Node:
        whole = None
        for file, named_at in files:
            if file in self._including or len(self._including) > _LONGEST_CHAIN:
                chain = " > ".join(map(shown, [*self._including, file]))
                raise self._report.fatal(named_at, f"the files include each other: {chain}")
            self._including.append(file)
            for document in self._copy_of(file, named_at):
                whole = merged(whole, self._document(document, file, context))
            self._including.pop()
        return whole or Node({}, Place())

    def _document(self, written: Node, file: Path, context: Context) -> Node:
        document = self._long_form(written, context)
        if version := document.at("version"):
            self._report.warn(version.place, "is obsolete, and is ignored", about="version")
        included = self._included(document.items("include"), context)
        if services := document.entries("services"):
            neighbours = included.entries("services") | services
            extended = {
                name: self._extended(service, neighbours, context, [(file, name)])
                for name, service in services.items()
            }
            document = document.updated(services=document.value["services"].holding(extended))
        return merged(included, document.without("version", "include"))

    def _long_form(self, written: Node, context: Context) -> Node:
        filled = interpolated(written, context.variables, self._report)
        document = context.read(DOCUMENT, filled)
        return document.updated(**{k: v for k, v in filled.value.items() if k.startswith("x-")})

    def _extended(
        self,
        service: Node,
        neighbours: Mapping[str, Node],
        context: Context,
        chain: list[tuple[Path, str]],
    ) -> Node:
        """The service merged onto the one it extends. `chain` ends with its own file and name."""
        extends = service.at("extends")
        if extends is None or extends.resets:
            return service
        name, file = extends.get("service"), Path(extends.get("file") or chain[-1][0])
        if (file, name) in chain or len(chain) > _LONGEST_CHAIN:
            names = " > ".join([*(each for _, each in chain), name])
            complaint = f"the services extend each other in a circle, or over {_LONGEST_CHAIN} deep"
            raise self._report.fatal(extends.place, f"{complaint}: {names}")
        if extends.get("file"):
            neighbours = self._services_of(file, extends.place, context)
        if name not in neighbours:
            complaint = f"{shown(file)} has no service {quoted(name)}"
            self._report.error(extends.place, complaint + did_you_mean(name, neighbours))
            return service
        base = self._extended(neighbours[name], neighbours, context, [*chain, (file, name)])
        self._report.spend(extends.place, *size(base))
        return merged(settled(base), service.without("extends"))

    def _services_of(self, file: Path, named_at: Place, context: Context) -> dict[str, Node]:
        """Paths in a file that is extended start at that file."""
        if (file, context) not in self._bases:
            there = replace(context, folder=file.parent)
            documents = (self._long_form(each, there) for each in self._copy_of(file, named_at))
            self._bases[file, context] = reduce(merged, documents).entries("services")
        return self._bases[file, context]

    def _copy_of(self, file: Path, named_at: Place) -> list[Node]:
        """Each use of a file after the first counts against the limits again."""
        documents = self.written(file, named_at)
        for document in documents if file in self._used else ():
            self._report.spend(named_at, *size(document))
        self._used.add(file)
        return documents

    def _included(self, includes: list[Node], context: Context) -> Node:
        sections: dict[str, dict[str, Node]] = {}
        for include in includes:
            project = self._project(include, context)
            for section in SECTIONS:
                for name, later in project.entries(section).items():
                    taken = sections.setdefault(section, {})
                    if plain(taken.setdefault(name, later)) != plain(later):
                        first = taken[name].place.file
                        self._report.warn(later.place, f"is also in {first}, which outranks this")
                        taken[name] = merged(later, taken[name])
        return Node(None, Place()).holding(sections)

    def _project(self, include: Node, context: Context) -> Node:
        """An included project has its own folder, and its own `.env` under the includer's."""
        files = [(absolute(Path(each.value)), each.place) for each in include.items("path")]
        if not files:
            raise self._report.fatal(include.place, 'needs "path"')
        folder = Path(include.get("project_directory") or files[0][0].parent)
        env_files = [(Path(each.value), each.place) for each in include.items("env_file")]
        if not env_files and (folder / ".env").is_file():
            env_files = [(folder / ".env", include.place)]
        variables = with_env_files(context.variables, env_files, self._report)
        project = self.combined(files, Context(folder, variables, self._report))
        return with_build_defaults(settled(project), folder)
