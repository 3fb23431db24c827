"""Rules for text that ends up in a name, a path or a process's environment."""

import posixpath
import re
import signal

from roost.formats.nomad.site import Site
from roost.model.limits import MAX_ARGUMENT_BYTES, MAX_NAME_BYTES
from roost.model.problem import did_you_mean

REFERENCE = re.compile(r"\$\{[^}]*\}")
"""To what a node fills in, such as `${meta.rack}`."""

_SIGNALS = frozenset(signal.Signals.__members__) - {"SIGRTMIN", "SIGRTMAX"}


def check_name(site: Site, field: str, limit: int = MAX_NAME_BYTES) -> None:
    name = getattr(site.block, field)
    if not name:
        site.error(field, "is missing")
    elif (size := len(name.encode())) > limit:
        site.error(field, f"is {size:,} bytes long, over the limit of {limit}")
    elif any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
        site.wrong(field, "it cannot hold control characters")


def check_argument(site: Site, field: str, text: str, *steps: str | int) -> None:
    """`text` can be handed to a new process."""
    if "\0" in text:
        site.error(field, "holds a NUL character, which no process can be given", *steps)
    elif (size := len(text.encode())) > MAX_ARGUMENT_BYTES:
        complaint = f"is {size:,} bytes long, over a process's limit of {MAX_ARGUMENT_BYTES:,}"
        site.error(field, complaint, *steps)


def check_meta(site: Site, meta: dict[str, str]) -> None:
    for key, value in meta.items():
        check_argument(site, "meta", f"NOMAD_META_{key}={value}", key)


def check_signal(site: Site, field: str) -> None:
    name = getattr(site.block, field).upper()
    if name and name not in _SIGNALS:
        hint = did_you_mean(name if name.startswith("SIG") else f"SIG{name}", _SIGNALS)
        site.wrong(field, f"there is no such signal{hint}")


def check_destination(site: Site, field: str) -> None:
    """The path, taken from the task's folder, stays within the allocation's."""
    path = getattr(site.block, field)
    from_allocation = posixpath.normpath(f"task/{path}")
    if from_allocation.partition("/")[0] == "..":
        site.wrong(field, "it leads out of the allocation's folder")
    elif "\0" in path:
        site.wrong(field, "it cannot hold a NUL character")
