"""What a container writes over its image: `upper`, in the folder of its run.

As in Nomad, each run of a job file's task starts from the image anew. As under Compose, a stack's
container keeps its files until its settings or its image change. So they pass to its next run, and
to a successor on the same node that has the same `identity`, as after a long reboot. That takes one
rename, so a crash leaves them whole in one of the two places.
"""

import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from roost.keeper import wire
from roost.node.tasks.folders import make_folder, remove_tree


def last_run(private: Path, identity: str, predecessors: Sequence[Path]) -> Path | None:
    """The run that has the container's files. `predecessors` are private folders, newest first."""
    for each in (private, *predecessors):
        if runs := [upper.parent for upper in each.glob("runs/*/upper")]:
            is_same = each == private or _identity(each) == identity
            return max(runs, key=lambda run: (len(run.name), run.name)) if is_same else None
    return None


def fresh_layer(run: Path, image_root: Path) -> wire.Mount:
    return _layer(run, image_root, "overlay")


def lasting_layer(run: Path, image_root: Path, identity: str, last: Path | None) -> wire.Mount:
    private = run.parent.parent
    if _identity(private) != identity:
        (private / "identity").write_text(identity)
    if last:
        run.mkdir(parents=True, exist_ok=True)
        (last / "upper").rename(run / "upper")
    return _layer(run, image_root, "lasting-overlay")


def _identity(private: Path) -> str:
    try:
        return (private / "identity").read_text()
    except FileNotFoundError:
        return ""


def _layer(run: Path, image_root: Path, kind: str) -> wire.Mount:
    for other in run.parent.glob("*"):
        if other != run:
            with suppress(OSError, RecursionError):  # It then goes with the allocation.
                remove_tree(other)
    upper, work, status = run / "upper", run / "work", image_root.stat()
    work.mkdir(parents=True, exist_ok=True)
    make_folder(upper, stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid))
    return wire.Mount("rootfs", kind, str(image_root.resolve()), [str(upper), str(work)])
