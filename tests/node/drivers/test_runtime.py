import os

import pytest

from roost.node.drivers.exec import Exec
from roost.node.drivers.runtime import find_runtime
from tests.node.drivers.test_cgroups import V1, V2, laid_out

HYBRID = V1 | {"unified/cgroup.controllers": "hugetlb\n"}


def found(folder, files, **exit_codes):
    for name, code in exit_codes.items():
        (folder / name).write_text(f"#!/bin/sh\nexit {code}")
        (folder / name).chmod(0o755)
    return find_runtime(laid_out(folder / "cgroups", files), str(folder))


@pytest.mark.parametrize(
    ("files", "programs", "words"),
    [
        (V2, {}, "neither runc nor crun"),
        (V2, {"runc": 1}, "runc --version` fails"),
        (HYBRID, {"crun": 0}, "crun refuses"),
        ({"cgroup.controllers": "cpu"}, {"runc": 0}, "no controller for memory, pids"),
    ],
)
def test_a_node_says_what_it_lacks(tmp_path, files, programs, words):
    status = Exec(found(tmp_path, files, **programs), tmp_path).status()
    assert (status.detected, status.healthy) == (False, False)
    assert (words if os.geteuid() == 0 else "does not run as root") in status.description


@pytest.mark.needs_root
@pytest.mark.parametrize(("runc", "chosen"), [(0, "runc"), (1, "crun")])
def test_crun_stands_in_for_runc(tmp_path, runc, chosen):
    assert found(tmp_path, V2, runc=runc, crun=0).program.name == chosen
