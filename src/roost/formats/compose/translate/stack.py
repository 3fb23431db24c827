"""What a translation is given beside the project, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from roost.formats.compose.project import Place
from roost.model.job import Job
from roost.model.problem import Problem

FileKind = Literal["config", "secret"]


class External(NamedTuple):
    """A config or a secret that was created apart from any stack."""

    kind: FileKind
    name: str


@dataclass(frozen=True)
class Secrets:
    """What only a cluster can tell."""

    key: bytes = field(repr=False)
    """Random, and the same at each deploy of a stack. Files' versions are digests keyed by it."""
    external: Mapping[External, bytes] = field(default_factory=dict, repr=False)
    namespace: str = "default"


@dataclass(frozen=True)
class StackNetwork:
    name: str
    place: Place
    subnet: str = ""
    """Empty to leave it to Roost."""
    external: bool = False
    """It must exist, and is not the stack's to make or remove."""
    internal: bool = False


@dataclass(frozen=True)
class StackVolume:
    name: str
    place: Place
    external: bool = False
    """It must exist. Any other is made where its service is first placed."""


@dataclass(frozen=True)
class StackVariable:
    """One version of a config or a secret, for one job. A path never gets other items."""

    path: str
    items: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Stack:
    name: str
    jobs: tuple[Job, ...]
    """Canonical, and each after those that it depends on. Empty if there are errors."""
    networks: tuple[StackNetwork, ...]
    volumes: tuple[StackVolume, ...]
    variables: tuple[StackVariable, ...]
    errors: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    needs: tuple[Problem, ...]
    """Those of the warnings that say what must be provided."""
    drafts: tuple[Job, ...]
    """A job for each service, whatever is wrong with it. They are only good to look at."""
