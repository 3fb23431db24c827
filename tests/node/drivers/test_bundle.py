from pathlib import Path

import pytest

from roost.model.job import Resources
from roost.node.drivers.bundle import MAX_PROCESSES, Container, container_command
from roost.node.drivers.driver import Account
from roost.node.drivers.runtime import Runtime
from tests.node.drivers.test_cgroups import V1, V2, laid_out

LIMIT = 64 * 2**20


def limits(cgroups, cpu=500):
    container = Container(
        argv=["true"],
        env={},
        work_dir=Path("/"),
        account=Account("nobody", "/", 65534, [65534]),
        capabilities=[],
        resources=Resources(cpu=cpu, memory_mb=64),
        binds=[],
        hidden=[],
        sandbox=None,
        own_processes=True,
        own_ipc=True,
    )
    command = container_command(container, Runtime(Path("runc"), Path("sleep"), cgroups))
    return command.container["linux"]["resources"]


@pytest.mark.parametrize(
    ("files", "swap"),
    [
        (V2, {"swap": LIMIT}),  # It has no swappiness, and crun would refuse that.
        (V1 | {"memory/memory.memsw.limit_in_bytes": ""}, {"swap": LIMIT}),
        (V1, {"swappiness": 0}),
    ],
)
def test_limits_are_put_in_terms_that_the_machine_has(tmp_path, files, swap):
    assert limits(laid_out(tmp_path, files)) == {
        "memory": {"limit": LIMIT, **swap},
        "cpu": {"shares": 500},
        "pids": {"limit": MAX_PROCESSES},
        "devices": [{"allow": False, "access": "rwm"}],
    }


@pytest.mark.parametrize(("cpu", "shares"), [(1, 2), (10**6, 2**18)])
def test_a_share_stays_within_what_the_kernel_takes(tmp_path, cpu, shares):
    assert limits(laid_out(tmp_path, V2), cpu)["cpu"] == {"shares": shares}
