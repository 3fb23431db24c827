"""Commands beside a container's main process, and the idle one of `roost stack run`."""

import re
import subprocess
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from roost.host.child_environment import child_environment
from roost.model.container.settings import Asked
from roost.node.drivers.docker.users import image_account
from roost.node.drivers.mounts import Bind

if TYPE_CHECKING:
    from roost.node.images import Image

_IDLE_FOLDER = Path("/dev/.idle")


def process_changes(asked: Asked, image: "Image") -> dict[str, object]:
    """Raises CannotStart."""
    changes: dict[str, object] = {"cwd": str(Path("/", asked.work_dir))} if asked.work_dir else {}
    env = asked.env
    if asked.user:
        account = image_account(image.root, asked.user)
        changes["user"] = {
            "uid": account.uid,
            "gid": account.gids[0],
            "additionalGids": account.gids,
        }
        env = {"HOME": account.home} | env
    return changes | ({"env": [*map("=".join, env.items())]} if env else {})


@cache
def idle_process(sleep: Path) -> tuple[list[str], list[Bind]]:
    """The node's own `sleep` with its libraries, since an image may have no program but its own."""
    env = child_environment()
    listed = subprocess.run(["ldd", sleep], env=env, capture_output=True, text=True, check=False)
    libraries = [Path(each) for each in re.findall(r"(/\S+) \(0x", listed.stdout)]
    files = {each.name: each for each in (sleep, *libraries)}
    binds = [Bind(path.resolve(), _IDLE_FOLDER / name, True) for name, path in files.items()]
    loaders = [str(_IDLE_FOLDER / name) for name in files if name.startswith("ld")][:1]
    start = [*loaders, "--library-path", str(_IDLE_FOLDER)] if loaders else []
    return [*start, str(_IDLE_FOLDER / sleep.name), str(2**31 - 1)], binds
