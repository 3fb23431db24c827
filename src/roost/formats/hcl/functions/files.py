"""Functions of paths and files.

Relative paths start at the context's folder. Without one, as on a server, every function that could
tell anything about the machine is refused before it looks.
"""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from roost.formats.hcl.conversion import as_string
from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.functions.encoding import to_base64
from roost.formats.hcl.functions.signature import Context, Function
from roost.formats.hcl.functions.strings import compile_pattern
from roost.formats.hcl.limits import MAX_FILE_BYTES
from roost.formats.hcl.values import Value, make_set
from roost.model.problem import quoted

_GLOB_PART = re.compile(r"\*\*/|\*\*|\[[^]]{1,200}\]|\\?.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
_FIXED_FOLDERS = re.compile(r"(?:[^/*?[{\\]*/)*")
_STEPS_PER_ENTRY = 10


def _on_disk(run: Callable[..., Value], arguments: int = 1) -> Function:
    """`run` gets the context, the first argument, the path that it names, and the others."""

    def guarded(context: Context, name: str, *others: str) -> Value:
        if context.folder is None:
            raise HclError("a job that is sent to a server as text cannot use the server's files")
        context.budget.spend(_STEPS_PER_ENTRY)
        try:
            return run(context, name, context.folder / _expand_home(name), *others)
        except OSError as error:
            raise HclError(f"cannot read {quoted(name)}: {error.strerror}") from None
        except ValueError:
            raise HclError(f"{quoted(name)} is not a path") from None

    return Function(guarded, *[as_string] * arguments, takes_context=True)


def _expand_home(name: str) -> str:
    return str(Path.home() / name[2:]) if name == "~" or name.startswith("~/") else name


def _require_regular(name: str, path: Path) -> None:
    """Reading a pipe or a device might never end."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise HclError(f"{quoted(name)} is not a regular file")


def _read(context: Context, name: str, path: Path) -> bytes:
    _require_regular(name, path)
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise LimitExceeded(f"{quoted(name)} passes the size limit of {MAX_FILE_BYTES:,} bytes")
    context.budget.spend(len(content) // 1000)
    return content


def _file(context: Context, name: str, path: Path) -> str:
    try:
        return _read(context, name, path).decode()
    except UnicodeDecodeError:
        raise HclError(f"{quoted(name)} is not UTF-8 text; filebase64() reads any file") from None


def _fileexists(context: Context, name: str, path: Path) -> bool:
    try:
        _require_regular(name, path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def _fileset(context: Context, name: str, path: Path, pattern: str) -> Value:
    pattern = _clean(pattern)
    matcher = compile_pattern(_glob_to_regex(pattern), 0, context)
    fixed = match[0] if (match := _FIXED_FOLDERS.match(pattern)) else ""
    levels = None if "**" in pattern else pattern.count("/", len(fixed))
    found = (fixed + each for each in _files_below(context, path / fixed, levels))
    return make_set([each for each in found if matcher.fullmatch(each)])


def _glob_to_regex(pattern: str) -> str:
    parts, open_braces = [], 0
    for part in _GLOB_PART.findall(pattern):
        open_braces += (part == "{") - (part == "}")
        if part == "," and open_braces:
            parts.append("|")
        elif part.startswith("[") and len(part) > 1:
            parts.append(re.sub(r"^\[!", "[^", part))
        else:
            parts.append(_WILDCARDS.get(part) or f"\\x{{{ord(part[-1]):x}}}")
    return "".join(parts)


def _files_below(context: Context, top: Path, levels: int | None) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        context.budget.spend(_STEPS_PER_ENTRY * (len(folders) + len(names)))
        relative = Path(folder).relative_to(top)
        if len(relative.parts) == levels:
            folders.clear()
        yield from (str(relative / name) for name in names if Path(folder, name).is_file())


def _clean(path: str) -> str:
    return re.sub("^//", "/", posixpath.normpath(path))


def _basename(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or ("/" if path else ".")


FUNCTIONS = {
    "abspath": _on_disk(lambda context, name, path: _clean(str(path.absolute()))),
    "basename": Function(_basename, as_string),
    "dirname": Function(lambda path: _clean(posixpath.dirname(path)), as_string, cost=5),
    "file": _on_disk(_file),
    "filebase64": _on_disk(lambda context, name, path: to_base64(_read(context, name, path))),
    "fileexists": _on_disk(_fileexists),
    "fileset": _on_disk(_fileset, arguments=2),
    "pathexpand": _on_disk(lambda context, name, path: _expand_home(name)),
}
