"""Runs an agent until SIGTERM. Its one argument is a NodeConfig as JSON."""

import asyncio
import json
import logging
import signal
import sys
from pathlib import Path

import uvloop

from roost.host.errors import StartupError
from roost.node.agent import run_node
from roost.node.config import NodeConfig


async def main(settings):
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await run_node(NodeConfig(**settings | {"data_dir": Path(settings["data_dir"])}), stop)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    try:
        uvloop.run(main(json.loads(sys.argv[1])))
    except StartupError as error:
        sys.exit(str(error))
