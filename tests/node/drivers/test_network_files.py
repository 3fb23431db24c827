import subprocess

import pytest

from tests.node.samples import until

pytestmark = pytest.mark.needs_root()


@pytest.fixture
def own_etc(tmp_path):
    """Changes to /etc stay in this run's mount namespace."""
    for name in ("upper", "work"):
        (tmp_path / name).mkdir()
    layers = f"lowerdir=/etc,upperdir={tmp_path}/upper,workdir={tmp_path}/work"
    subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", "/etc"], check=True)
    yield
    subprocess.run(["umount", "--lazy", "/etc"], check=True)


@pytest.mark.parametrize("driver", ["raw_exec", "exec"])
def test_a_task_keeps_its_resolver_when_the_machine_replaces_its_own(
    own_etc, tasks, sandbox, driver
):
    replace = "echo nameserver 192.0.2.53 > /etc/new; mv /etc/new /etc/resolv.conf"
    subprocess.run(replace, shell=True, check=True)
    script = "while sleep 0.05; do [ ! -e $NOMAD_TASK_DIR/look ] || cat /etc/resolv.conf; done"
    tasks.start(script, driver=driver, sandbox=sandbox)
    subprocess.run(replace, shell=True, check=True)
    (tasks.folders.local / "look").touch()
    until(lambda: "nameserver 127.0.0.11" in tasks.log("stdout"))
    assert subprocess.check_output(["cat", "/etc/resolv.conf"]) == b"nameserver 192.0.2.53\n"
