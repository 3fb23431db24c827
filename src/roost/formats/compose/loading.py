"""The stages of reading a project: its files, variables and name, then merge, complete, check."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from roost.formats.compose import consistency
from roost.formats.compose.completion import completed
from roost.formats.compose.documents import Documents, with_env_files
from roost.formats.compose.interpolation import interpolate
from roost.formats.compose.project import Place, Project
from roost.formats.compose.report import STDIN, Report, absolute
from roost.formats.compose.shapes import Context
from roost.formats.compose.tree import Node, places, plain, settled
from roost.model.problem import did_you_mean, quoted

_NOTHING: Mapping[str, str] = MappingProxyType({})
_NOWHERE = Place()
_NAME_RULE = 'use a to z, digits, "-" and "_", and start with a letter or a digit'


_MAIN = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDES = (
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
)


def load(
    files: Sequence[Path] = (),
    *,
    name: str | None = None,
    environment: Mapping[str, str] = _NOTHING,
    env_files: Sequence[Path] = (),
    profiles: Sequence[str] = (),
) -> Project:
    """Raises InvalidProject. Without `files`, they are looked for from the working folder up."""
    report = Report()
    documents = Documents(report)
    files = files or _unnamed_files(environment, env_files, report)
    files = [file if file == STDIN else absolute(file) for file in files]
    folder = absolute(files[0].parent)
    variables = _variables(folder, environment, env_files, report)
    written = [document for file in files for document in documents.written(file, _NOWHERE)]
    name = _name(name, written, folder, variables, report)
    context = Context(folder, variables | {"COMPOSE_PROJECT_NAME": name}, report)

    root = settled(documents.combined([(file, _NOWHERE) for file in files], context))
    report.raise_errors()
    if not root.at("services"):
        raise report.fatal(root.place, 'there are no "services"')
    inactive = _inactive(root, profiles or _listed(variables, "COMPOSE_PROFILES"), report)
    if inactive:
        root = root.updated(services=root.value["services"].without(*inactive))
    root = completed(root, name, context)
    consistency.check(root, inactive, report)
    report.raise_errors()
    root = consistency.without_unused(root)
    return Project(
        name,
        folder,
        plain(root),
        context.variables,
        report.warnings,
        places(root),
        documents.files,
        tuple(sorted(report.unset_variables)),
    )


def _listed(variables: Mapping[str, str], name: str, separator: str = ",") -> list[str]:
    return [each.strip() for each in variables.get(name, "").split(separator) if each.strip()]


def _unnamed_files(
    environment: Mapping[str, str], env_files: Sequence[Path], report: Report
) -> list[Path]:
    here = Path.cwd()
    variables = _variables(here, environment, env_files, report)
    if named := _listed(variables, "COMPOSE_FILE", variables.get("COMPOSE_PATH_SEPARATOR") or ":"):
        return [Path(each) for each in named]
    for folder in (here, *here.parents):
        if found := default_files(folder):
            return found
    raise report.fatal(_NOWHERE, "there is no compose.yaml in this folder or above; name a file")


def _variables(
    folder: Path, environment: Mapping[str, str], env_files: Sequence[Path], report: Report
) -> dict[str, str]:
    files = env_files or [Path(each) for each in _listed(environment, "COMPOSE_ENV_FILES")]
    is_disabled = environment.get("COMPOSE_DISABLE_ENV_FILE", "").lower() in ("1", "true")
    if not files and not is_disabled and (folder / ".env").is_file():
        files = [folder / ".env"]
    return with_env_files(environment, [(file, _NOWHERE) for file in files], report)


def _name(
    chosen: str | None,
    documents: list[Node],
    folder: Path,
    variables: Mapping[str, str],
    report: Report,
) -> str:
    """A name that was chosen must be valid, and any other is made so."""
    if chosen := chosen or variables.get("COMPOSE_PROJECT_NAME"):
        if chosen != _normal(chosen):
            raise report.fatal(_NOWHERE, f"{quoted(chosen)} cannot name a stack; {_NAME_RULE}")
        return chosen
    for document in reversed(documents):
        node = document.at("name")
        if node and node.value is not None:
            written = interpolate(node.spelling, variables, node.place, report)
            if _normal(written) != written.lower():
                report.warn(node.place, f"loses what a stack's name cannot have; {_NAME_RULE}")
            if name := _normal(written):
                return name
    if name := _normal(folder.name):
        return name
    raise report.fatal(
        _NOWHERE, f'the folder {quoted(folder.name)} cannot name a stack; set "name"'
    )


def _normal(name: str) -> str:
    return re.sub("[^a-z0-9_-]", "", name.lower()).lstrip("_-")


def _inactive(root: Node, chosen: Sequence[str], report: Report) -> dict[str, Node]:
    """The services that have profiles, none of them chosen."""
    services = root.entries("services")
    profiles = {k: {each.value for each in v.items("profiles")} for k, v in services.items()}
    known = {profile for each in profiles.values() for profile in each}
    for profile in chosen:
        if profile != "*" and profile not in known:
            complaint = f"no service has the profile {quoted(profile)}"
            report.warn(_NOWHERE, complaint + did_you_mean(profile, known))
    active = known if "*" in chosen else set(chosen)
    return {name: services[name] for name, own in profiles.items() if own and not own & active}


def default_files(folder: Path) -> list[Path]:
    """The folder's Compose file, if it has one, and then its override file, if it has one."""
    main = _first(folder, _MAIN)
    return main + _first(folder, _OVERRIDES) if main else []


def _first(folder: Path, names: tuple[str, ...]) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()][:1]
