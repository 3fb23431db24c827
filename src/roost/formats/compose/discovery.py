"""The files that Compose reads when it is told of none."""

from pathlib import Path

_MAIN = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDES = (
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
)


def default_files(folder: Path) -> list[Path]:
    """The folder's Compose file, if it has one, and then its override file, if it has one."""
    main = _first(folder, _MAIN)
    return main + _first(folder, _OVERRIDES) if main else []


def _first(folder: Path, names: tuple[str, ...]) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()][:1]
