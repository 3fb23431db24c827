"""From files to one tree in the long form: `extends` and `include` followed, and all merged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from roost.formats.compose import yaml
from roost.formats.compose.dotenv import read_variables
from roost.formats.compose.interpolation import interpolated
from roost.formats.compose.project import Place
from roost.formats.compose.report import Report, absolute, shown
from roost.formats.compose.schema import DOCUMENT, SECTIONS, SERVICE
from roost.formats.compose.shapes import Context
from roost.formats.compose.tree import Node, merged, places, plain, settled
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
        self._including: list[Path] = []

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
            for document in self.written(file, named_at):
                whole = merged(whole, self._document(document, file, context))
            self._including.pop()
        return whole or Node({}, Place())

    def _document(self, written: Node, file: Path, context: Context) -> Node:
        self._spend_on(written)
        filled = interpolated(written, context.variables, self._report)
        document = context.read(DOCUMENT, filled)
        if version := document.at("version"):
            self._report.warn(version.place, "is obsolete, and is ignored", about="version")
        if services := document.entries("services"):
            extended = {
                name: self._extended(service, services, context, [(file, name)])
                for name, service in services.items()
            }
            document = document.updated(services=document.value["services"].holding(extended))
        extensions = {key: each for key, each in filled.value.items() if key.startswith("x-")}
        own = document.holding(document.without("version", "include").value | extensions)
        return merged(self._included(document.items("include"), context), own)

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
        if extends.get("file"):
            context = replace(context, folder=file.parent)
            neighbours = _Services(self.written(file, extends.place), context)
        if (file, name) in chain or len(chain) > _LONGEST_CHAIN:
            names = " > ".join([*(each for _, each in chain), name])
            raise self._report.fatal(extends.place, f"the services extend each other: {names}")
        if name not in neighbours:
            complaint = f"{shown(file)} has no service {quoted(name)}"
            self._report.error(extends.place, complaint + did_you_mean(name, neighbours))
            return service
        base = self._extended(neighbours[name], neighbours, context, [*chain, (file, name)])
        self._spend_on(base)
        return merged(settled(base), service.without("extends"))

    def _included(self, includes: list[Node], context: Context) -> Node | None:
        whole = None
        for include in includes:
            project = settled(self._project(include, context))
            project = project.holding({k: v for k, v in project.value.items() if k in SECTIONS})
            whole = merged(whole, project)
        return whole

    def _project(self, include: Node, context: Context) -> Node:
        """An included project has its own folder, and its own `.env` under the includer's."""
        files = [(absolute(Path(each.value)), each.place) for each in include.items("path")]
        if not files:
            raise self._report.fatal(include.place, 'needs "path"')
        folder = Path(include.get("project_directory") or files[0][0].parent)
        env_files = [(Path(context.path(e.value)), e.place) for e in include.items("env_file")]
        if not env_files and (folder / ".env").is_file():
            env_files = [(folder / ".env", include.place)]
        variables = with_env_files(context.variables, env_files, self._report)
        return self.combined(files, Context(folder, variables, self._report))

    def _spend_on(self, copied: Node) -> None:
        self._report.spend(copied.place, len(places(copied)), len(str(plain(copied))))


class _Services(Mapping[str, Node]):
    """The services of a file that `extends` names. Only those that are asked for are read."""

    def __init__(self, documents: list[Node], context: Context) -> None:
        self._written = {k: v for each in documents for k, v in each.entries("services").items()}
        self._context = context

    def __getitem__(self, name: str) -> Node:
        context = self._context
        filled = interpolated(self._written[name], context.variables, context.report)
        return context.read(SERVICE, filled)

    def __iter__(self) -> Iterator[str]:
        return iter(self._written)

    def __len__(self) -> int:
        return len(self._written)
