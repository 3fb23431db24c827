"""Drivers. Each turns a task's `config` into a command for the keeper to run."""

import os

from roost.model.job.task import IMAGE_DRIVERS
from roost.node.config import NodeConfig
from roost.node.drivers.cgroups import Cgroups
from roost.node.drivers.docker import Docker
from roost.node.drivers.exec import SYSTEM_PATH, Exec
from roost.node.drivers.java import Java
from roost.node.drivers.raw_exec import RawExec
from roost.node.drivers.runtime import find_runtime
from roost.node.tasks.image_holds import ImageHolds

AnyDriver = Docker | Exec | Java | RawExec


def available_drivers(config: NodeConfig, images: ImageHolds) -> dict[str, AnyDriver]:
    """Every driver, by name. One that this node cannot use says why in its status."""
    search_path = os.pathsep.join([*os.get_exec_path(), SYSTEM_PATH])
    runtime = find_runtime(Cgroups(), search_path)
    docker = Docker(runtime, images, config.data_dir, config.allowances)
    return {
        **dict.fromkeys(IMAGE_DRIVERS, docker),
        "exec": Exec(runtime, config.data_dir),
        "java": Java(runtime, config.data_dir, search_path),
        "raw_exec": RawExec(config.enable_raw_exec),
    }
