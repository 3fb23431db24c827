import pytest

from roost.model.container.settings import Limits
from roost.model.job import Resources
from roost.node.drivers.limits import MAX_PROCESSES, cgroup_limits
from tests.node.drivers.test_cgroups import V1, V2, laid_out

MB = 2**20
LIMIT = 64 * MB


def limits(cgroups, cpu=500, memory_max_mb=0, **own):
    resources = Resources(cpu=cpu, memory_mb=64, memory_max_mb=memory_max_mb)
    return cgroup_limits(resources, Limits(**own), cgroups)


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
    }


@pytest.mark.parametrize(("cpu", "shares"), [(1, 2), (10**6, 2**18)])
def test_a_share_stays_within_what_the_kernel_takes(tmp_path, cpu, shares):
    assert limits(laid_out(tmp_path, V2), cpu)["cpu"] == {"shares": shares}


@pytest.mark.parametrize(
    ("given", "limit_mb"),
    [
        ({"memory_max_mb": 100}, 100),
        ({"memory_mb": 200, "memory_max_mb": 100}, 200),
        ({"memory_mb": 200, "memory_max_mb": -1}, 200),
        ({"memory_max_mb": -1}, None),
    ],
)
def test_with_a_higher_limit_memory_is_the_reservation(tmp_path, given, limit_mb):
    limit = {"limit": limit_mb * MB, "swap": limit_mb * MB} if limit_mb else {}
    assert limits(laid_out(tmp_path, V2), **given)["memory"] == {"reservation": LIMIT, **limit}


@pytest.mark.parametrize(
    ("given", "period", "quota"),
    [
        ({"cpus": 1.5}, 100_000, 150_000),
        ({"cpus": 0.5, "cpu_period_us": 10_000}, 10_000, 5000),
        ({"cpus": 0.001}, 100_000, 1000),
    ],
)
def test_a_number_of_processors_becomes_a_quota(tmp_path, given, period, quota):
    cpu = limits(laid_out(tmp_path, V2), **given)["cpu"]
    assert (cpu["period"], cpu["quota"]) == (period, quota)
