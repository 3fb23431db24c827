"""Takes all that a node has put into the kernel out again, with the tasks that depend on it."""

import asyncio
import os
import signal
from pathlib import Path

from roost.host.child_environment import python_environment
from roost.host.data_folder import locked_data_folder
from roost.host.errors import StartupError
from roost.keeper import wire
from roost.model.units import SECOND
from roost.node.network.kernel import Kernel, cause
from roost.node.network.names import Names
from roost.node.network.netns import NamespaceFolders
from roost.node.network.resolver_client import ResolverClient, ResolverError
from roost.node.store.database import opened_store
from roost.node.tasks.keeper_client import KeeperClient, KeeperError

_END_WAIT_S = 30


def reset_node(data_dir: Path, grace_s: int = 0) -> list[str]:
    """Says what it removed, a sentence each. Raises StartupError, as while the agent runs.

    With `grace_s`, tasks first get SIGTERM and that long to exit.
    """
    try:
        if not (data_dir / "node.db").exists():
            raise StartupError(f"{data_dir} is not a node's data folder: it has no node.db")
        with locked_data_folder(data_dir), opened_store(data_dir / "node.db") as store:
            names, folders = Names(store.node_id), NamespaceFolders(data_dir.resolve())
            if os.geteuid() and (names.present() or folders.listed()):
                raise StartupError("only root can remove this node's interfaces and namespaces")
            ended = asyncio.run(_end_processes(data_dir.resolve(), grace_s))
            return ended + ([] if os.geteuid() else Kernel(names, folders).remove_all())
    except (KeeperError, ResolverError) as error:
        raise StartupError(str(error)) from None
    except OSError as error:
        raise StartupError(f"cannot reset the node in {data_dir}: {cause(error)}") from None


async def _end_processes(data_dir: Path, grace_s: int) -> list[str]:
    keeper = await KeeperClient.connect(data_dir / "keeper", python_environment())
    alive = {each.run for each in keeper.statuses if each.state in ("starting", "running")}
    count = len(alive)
    for run in alive:
        keeper.send(wire.Stop(run, signal.SIGTERM if grace_s else signal.SIGKILL, grace_s * SECOND))
    try:
        async with asyncio.timeout(grace_s + _END_WAIT_S):
            while alive and isinstance(status := await keeper.receive(), wire.Status):
                if status.state in ("ended", "failed"):
                    alive.discard(status.run)
    except TimeoutError:
        raise KeeperError(f"{len(alive)} of the node's tasks did not end when killed") from None
    await keeper.dismiss()
    for resolver in "resolver", "dns":  # The tasks', and the one that `--dns` asks for.
        await ResolverClient(data_dir / resolver).dismiss()
    verb = "Stopped" if grace_s else "Killed"
    return [f"{verb} {count} task{'s' * (count > 1)}."] if count else []
