"""What a task has at hand: its environment, its node's properties and its files."""

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import Context, TemplateError
from roost.model.problem import quoted


def _env_or_default(context: Context, name: str, default: str) -> str:
    value = context.surroundings.env(name)
    return default if value is None else value


def _env(context: Context, name: str) -> str:
    return _env_or_default(context, name, "")


def _must_env(context: Context, name: str) -> str:
    if not (value := _env(context, name)):
        raise TemplateError(f"{quoted(name)} is not set")
    return value


def _file(context: Context, path: str) -> str:
    return context.surroundings.read_file(path) if path else ""


FUNCTIONS: Functions = {
    "env": _env,
    "envOrDefault": _env_or_default,
    "mustEnv": _must_env,
    "file": _file,
    "sprig_env": _env,
}
