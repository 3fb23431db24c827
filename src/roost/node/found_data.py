"""Which of the paths that a stack would bind hold data on this node already."""

from collections.abc import Iterable
from contextlib import suppress

from roost.model.allowances import Allowances, Need
from roost.node.drivers.docker.host import allowed_path
from roost.node.drivers.driver import CannotStart


def paths_with_data(paths: Iterable[str], allowances: Allowances) -> tuple[str, ...]:
    """It looks only where a container could write. It may block."""
    found = []
    for each in paths:
        with suppress(CannotStart, OSError):
            path = allowed_path(Need("host-path", each), allowances)
            if path.is_file() or any(child.name != "lost+found" for child in path.iterdir()):
                found.append(each)
    return tuple(found)
