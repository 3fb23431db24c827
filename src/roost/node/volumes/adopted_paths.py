"""The paths that this node gave to stacks under the last release, which keep them without a flag.

That release bound a project's folders as paths of the node. The list is made once, from the
node's own records, so nothing that a server says later adds to it.
"""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from roost.host.data_folder import write_secret
from roost.host.errors import StartupError
from roost.model.allowances import AdoptedPaths
from roost.model.binds import may_hold_data, mounts_of
from roost.model.stack_records import stack_key_of
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

FILE = "adopted-paths.json"


def adopted_paths(data_dir: Path, records: Iterable[AllocationRecord]) -> dict[str, AdoptedPaths]:
    """By stack. Raises StartupError."""
    file = data_dir / FILE
    try:
        adopted = msgspec.json.decode(file.read_bytes(), type=dict[str, AdoptedPaths])
    except FileNotFoundError:
        adopted = _in_use(records)
        try:
            write_secret(file, msgspec.json.format(msgspec.json.encode(adopted)).decode())
        except OSError as error:  # A full disk must not keep the agent from starting.
            log.warning("cannot write %s: %s", file, error.strerror)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise StartupError(f"cannot read {file}: {error}; mend it, or write {{}} to it") from None
    for stack, paths in adopted.items():
        log.info("stack %s may bind %s without a flag, as %s says", stack, ", ".join(paths), file)
    return adopted


def _in_use(records: Iterable[AllocationRecord]) -> dict[str, AdoptedPaths]:
    """Without a path that has a link on the way, since a container may have planted that."""
    found: dict[str, AdoptedPaths] = {}
    for record in (each for each in records if each.job.in_stack and each.started_ns):
        for mount in mounts_of(record.group):
            path = mount.source
            is_data = mount.kind == "host" and may_hold_data(path) and os.path.lexists(path)
            if is_data and os.path.realpath(path) == path:
                paths = found.setdefault(stack_key_of(record.job), {})
                paths[path] = paths.get(path, "ro") if mount.read_only else "rw"
    return found
