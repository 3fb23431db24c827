"""`--config FILE`: TOML whose keys are the command's own flags, without their dashes.

Its values become the flags' defaults. So a flag wins, a value is read by the flag's own reader,
and a new flag needs no code here.
"""

import re
import tomllib
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from roost.cli.command import Failure
from roost.model.problem import did_you_mean, quoted
from roost.model.text import NotText, decode

_MAX_BYTES = 2**16
_PLACE = re.compile(r"at line (\d+), column (\d+)\)$")


def apply_config(context: click.Context, own: click.Parameter, path: Path) -> None:
    options = {
        max(each.opts, key=len).lstrip("-"): each
        for each in context.command.params
        if isinstance(each, click.Option) and each is not own
    }
    text, folder, defaults = _read(path), path.absolute().parent, {}
    try:
        settings = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Failure(f"{path} is not TOML: {error}{_lookalike(str(error), text)}") from None
    for key, value in settings.items():
        if (option := options.get(key)) is None:
            problem = f"no setting {quoted(key)}{_hint(key, value, list(options))}"
            raise Failure(f"{path}:{_line_of(key, text)}: {problem}")
        try:
            defaults[option.name or ""] = words = _as_given(option, value, folder)
            option.process_value(context, words)
        except (ValueError, click.BadParameter) as error:
            raise Failure(f"{path}:{_line_of(key, text)}: {key} is wrong: {error}") from None
    context.default_map = defaults


def _read(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise Failure(f"{path} is over the limit of {_MAX_BYTES:,} bytes")
    try:
        return decode(data)
    except NotText as error:
        raise Failure(f"{path}:{error.line}: {error}") from None


def _lookalike(complaint: str, text: str) -> str:
    """Text that is copied from a page may have spaces and quotes that only look like TOML's."""
    if not (place := _PLACE.search(complaint)):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if found.isascii():
        return ""
    return f"; that is U+{ord(found):04X}, {unicodedata.name(found, 'unnamed').lower()}"


def _hint(key: str, value: object, keys: list[str]) -> str:
    if key == "token":
        return "; give the token as ROOST_TOKEN"
    if isinstance(value, dict):
        return did_you_mean(key, keys) or "; settings stand at the top, in no section"
    return did_you_mean(key, keys)


def _as_given(option: click.Option, value: Any, folder: Path) -> bool | str | list[str]:
    """The value as the command line would give it."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise ValueError("it must be true or false, without quotes")
        return value
    if not option.multiple:
        return _word(option, value, folder)
    if isinstance(value, dict) and "=" in (option.metavar or ""):
        if odd := [name for name in value if "=" in name]:
            raise ValueError(f'the name {quoted(odd[0])} cannot hold "="')
        value = [f"{name}={_text(each, quoted(name))}" for name, each in value.items()]
    return [_word(option, each, folder) for each in (value if type(value) is list else [value])]


def _word(option: click.Option, value: object, folder: Path) -> str:
    word = _text(value, "it")
    if isinstance(option.type, click.Choice) and word not in option.type.choices:
        choices = list(map(str, option.type.choices))
        hint = did_you_mean(word, choices)
        raise ValueError(f"{quoted(word)} is not one of {', '.join(choices)}{hint}")
    if isinstance(option.type, click.Path):
        return _within(folder, word)
    if "=PATH" in (option.metavar or "") and "=" in word:
        name, _, path = word.partition("=")
        return f"{name}={_within(folder, path)}"
    return word


def _text(value: object, subject: str) -> str:
    # A fraction or a date would not come out as it was written: 1.10 as 1.1.
    if type(value) not in (str, int):
        raise ValueError(f"{subject} must be one text in quotes, or a whole number")
    if "\0" in str(value):
        raise ValueError(f"{subject} holds a NUL character")
    return str(value)


def _within(folder: Path, path: str) -> str:
    if not path:
        raise ValueError("the path is empty")
    try:
        return str(folder / Path(path).expanduser())
    except RuntimeError:
        raise ValueError(f"{quoted(path)} begins with no user's home") from None


def _line_of(key: str, text: str) -> int:
    """tomllib keeps no places. A key stands just after the longest valid start that lacks it."""
    lines, before = text.split("\n"), 0
    for count in range(1, len(lines) + 1):
        with suppress(tomllib.TOMLDecodeError):
            if key in tomllib.loads("\n".join([*lines[:count], ""])):
                break
            before = count
    return before + 1
