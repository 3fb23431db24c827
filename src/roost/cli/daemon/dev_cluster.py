"""The server and the node of `roost dev`, on one event loop.

They end in the reverse of their start, so the node can report its tasks' ends. Nothing that is
printed may stand in the way of that: the terminal may be gone.
"""

import asyncio
import contextlib
import logging
import shlex
import signal
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any
from urllib.parse import quote

from roost.api.serve import Serving, run_server
from roost.cli.cluster import Cluster, announced, token_in
from roost.cli.command import Failure
from roost.cli.daemon.run import STOP_SIGNALS, run_daemon
from roost.cli.job.source import ReviewedJob
from roost.cli.output import say, warn
from roost.node.agent import run_node
from roost.node.config import NodeConfig
from roost.server.config import ServerConfig

_Daemon = Callable[[asyncio.Event, Callable[..., None]], Coroutine[Any, Any, None]]


def run_dev_cluster(
    bind: tuple[str, int],
    data_dir: Path,
    cluster_range: str | None,
    node_settings: dict[str, Any],
    job: ReviewedJob | None,
) -> None:
    host, port = bind
    config = ServerConfig(
        host=host,
        port=port,
        data_dir=data_dir / "server",
        token=token_in("ROOST_TOKEN"),
        cluster_range=cluster_range,
    )
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    run_daemon(
        lambda stop: _serve(config, data_dir / "node", node_settings, job, stop),
        log_level=logging.WARNING,
        stop_signals=STOP_SIGNALS if under_nohup else (*STOP_SIGNALS, signal.SIGHUP),
    )


async def _serve(
    config: ServerConfig,
    node_dir: Path,
    node_settings: dict[str, Any],
    job: ReviewedJob | None,
    stop: asyncio.Event,
) -> None:
    async with contextlib.AsyncExitStack() as stack:
        serving: Serving | None = await stack.enter_async_context(
            _running(lambda end, ready: run_server(config, end, ready), stop)
        )
        if serving is None or stop.is_set():
            return
        if serving.token is None:
            raise Failure("this data folder was first used with ROOST_TOKEN; set it again")
        cluster = Cluster(serving.address, serving.token)
        node = NodeConfig(
            server=cluster.address,
            token=cluster.token,
            data_dir=node_dir,
            enable_raw_exec=True,
            advertise="127.0.0.1",
            stop_tasks_on_exit=True,
            **node_settings,
        )
        await stack.enter_async_context(
            _running(lambda end, ready: run_node(node, end, ready=ready), stop)
        )
        if stop.is_set():
            return
        try:
            stack.enter_context(announced(cluster))
        except OSError as error:
            warn(f"other terminals need the variables below: {error.filename}: {error.strerror}")
        _greet(cluster)
        if job:
            await _run_job(cluster, job, stop)
        if not stop.is_set():
            say("Press Ctrl-C to stop the cluster and its tasks.")
        await stop.wait()
        with contextlib.suppress(OSError):
            say()
            say("Stopping.")


@contextlib.asynccontextmanager
async def _running(daemon: _Daemon, stop: asyncio.Event) -> AsyncIterator[Any]:
    """Run `daemon` for the block, which gets what it says when ready, or None after a `stop`.

    A daemon that ends by itself sets `stop`, and its error is raised when the block ends.
    """
    end = asyncio.Event()
    ready: asyncio.Future[Any] = asyncio.Future()

    def on_ready(value: object = None) -> None:
        if not ready.done():
            ready.set_result(value)

    task = asyncio.create_task(daemon(end, on_ready))
    task.add_done_callback(lambda _: stop.set())
    try:
        await _unless_stopped(ready, stop)
        yield ready.result() if ready.done() else None
    finally:
        end.set()
        await task


async def _unless_stopped(future: asyncio.Future[Any], stop: asyncio.Event) -> None:
    stopped = asyncio.create_task(stop.wait())
    await asyncio.wait([future, stopped], return_when=asyncio.FIRST_COMPLETED)
    stopped.cancel()


def _greet(cluster: Cluster) -> None:
    say(f"Roost is running at {cluster.address}, with one node.", "green")
    say(f"See it in a browser: {cluster.address}/ui/#token={quote(cluster.token, safe='')}")
    say("In a second terminal, try `roost job status`. For `nomad`, or as another user, first:")
    address, token = shlex.quote(cluster.address), shlex.quote(cluster.token)
    say(f"  export NOMAD_ADDR={address} NOMAD_TOKEN={token}")
    say()


async def _run_job(cluster: Cluster, job: ReviewedJob, stop: asyncio.Event) -> None:
    """As `job run` does it, in a thread. The cluster outlives a failure, to be looked at."""
    from roost.cli.job.run import run_job

    abandon = threading.Event()
    run = asyncio.create_task(asyncio.to_thread(run_job, cluster, job, abandon=abandon))
    await _unless_stopped(run, stop)
    abandon.set()
    await run
    if not stop.is_set():
        say()
