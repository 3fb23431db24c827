import shutil
from pathlib import Path

import psutil
import pytest

from roost.keeper import wire
from roost.model.job import VolumeMount
from roost.model.volume import VolumeLease
from tests.images import PROGRAMS
from tests.node.samples import alive, until

pytestmark = pytest.mark.needs_root("runc crun", *PROGRAMS)

SEEDED = "stat -c '%u %a' /data /data/seed; cat /data/seed; readlink /data/link"
AS_IN_THE_IMAGE = ["1000 750", "1000 640", "from the image", "/etc/passwd"]


def local_volume(target, **options):
    driver = {"name": "local", "options": [options]}
    return {"type": "volume", "target": target, "volume_options": [{"driver_config": [driver]}]}


def mounts_of(folder):
    """In the namespace of any process."""
    found = set()
    for pid in filter(alive, psutil.pids()):
        try:
            lines = Path(f"/proc/{pid}/mountinfo").read_text().splitlines()
        except OSError:
            continue
        found |= {line for line in lines if str(folder) in line}
    return found


def test_a_run_writes_over_the_image_and_the_next_starts_anew(containers):
    script = "test ! -e /made; echo 1 > /made; rm /bin/vi; mv /home /house; stat -c %a /"
    assert containers.output(script) == containers.output(script) == ["755"]
    assert len(list((containers.folders.private / "runs").iterdir())) == 1


def test_a_read_only_root_leaves_the_mounts_writable(containers):
    config = {
        "readonly_rootfs": True,
        "tmpfs": ["/run:size=1m"],
        "mount": [{"type": "tmpfs", "target": "/tmp", "tmpfs_options": [{"mode": 0o1770}]}],
    }
    script = "touch /x || echo no; touch /run/x /tmp/x /local/x /alloc/x; stat -c %a /tmp"
    assert containers.output(script, config=config) == ["no", "1770"]


def test_any_user_of_the_container_reaches_the_tasks_folders(containers):
    containers.output("su app -c 'touch /local/a /secrets/b /alloc/data/c'")
    folders = containers.folders
    assert all(
        map(Path.exists, [folders.local / "a", folders.secrets / "b", folders.shared / "data/c"])
    )
    assert folders.task.stat().st_mode & 0o077 == 0


def test_the_tasks_own_files_are_mounted_by_a_relative_path(containers):
    containers.output("echo one > /local/file; echo two > /alloc/data/file; ln -s file /local/link")
    config = {
        "volumes": ["local/link:/etc/a.conf:ro", "${NOMAD_ALLOC_DIR}/data:/shared", "new/one:/new"],
        "mounts": [{"type": "bind", "source": "local/file", "target": "/shared/inner"}],
    }
    script = (
        "cat /etc/a.conf /shared/file /shared/inner; touch /new/x; touch /etc/a.conf || echo no"
    )
    assert containers.output(script, user="app", config=config) == ["one", "two", "one", "no"]
    assert (containers.folders.task / "new/one/x").exists()
    config = {"mount": [{"type": "bind", "source": "local/none", "target": "/x"}]}
    reason = containers.finish("true", config=config).reason
    assert reason == 'The task has no file or folder "local/none" to mount at "/x"'


@pytest.mark.parametrize("source", ["local/link", "local/link/new"])
def test_a_link_that_a_task_left_does_not_lead_a_mount_to_the_node(containers, tmp_path, source):
    (outside := tmp_path / "outside").mkdir()
    containers.output(f"ln -s {outside} /local/link")
    failed = containers.finish("touch /x/made", config={"volumes": [f"{source}:/x"]})
    assert "link" in failed.reason
    assert list(outside.iterdir()) == []


def test_an_images_volume_is_seeded_and_outlasts_a_restart_and_a_sticky_successor(containers):
    assert containers.output(f"{SEEDED}; echo kept > /data/seed", image="app") == AS_IN_THE_IMAGE
    assert containers.output("cat /data/seed", image="app") == ["kept"]
    containers.succeed("b")
    assert containers.output("cat /data/seed", image="app", inherits=("a",)) == ["kept"]
    containers.succeed("c")
    assert containers.output("cat /data/seed", image="app") == ["from the image"]
    containers.launcher.folders.discard("c")
    assert not containers.folders.private.parent.exists()


@pytest.mark.parametrize("provisioned", [True, False])
def test_only_a_volume_that_roost_made_is_seeded(containers, tmp_path, provisioned):
    (volume := tmp_path / "volume").mkdir()
    settings = {
        "image": "app",
        "volumes": (VolumeLease("v", "id", str(volume), "write", provisioned=provisioned),),
        "volume_mounts": (VolumeMount(volume="v", destination="/data"),),
    }
    if provisioned:
        assert containers.output(SEEDED, **settings) == AS_IN_THE_IMAGE
    assert containers.output("ls -A /data", **settings) == (["link", "seed"] if provisioned else [])


def test_two_mounts_at_one_place_are_refused(containers, tmp_path):
    failed = containers.finish(
        config={"tmpfs": ["/data/"]},
        volumes=(VolumeLease("v", "id", str(tmp_path), "write"),),
        volume_mounts=(VolumeMount(volume="v", destination="data"),),
    )
    assert failed.reason == 'A volume_mount and the config both mount "/data"'


def test_a_named_volume_stays_on_the_node_for_any_task_of_the_namespace(containers):
    config = {"mount": [{"source": "store", "target": "/data"}]}
    containers.output("echo kept > /data/seed", image="app", config=config)
    containers.succeed("b")
    config = {"volumes": ["store:/elsewhere"], "volume_driver": "local"}
    assert containers.output("cat /elsewhere/seed", config=config) == ["kept"]


def test_an_allowed_path_of_the_node_is_mounted_and_made_if_it_is_missing(containers, tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    containers.allow(host_paths=(str(allowed),))
    config = {
        "volumes": [f"{allowed}/new/one:/a", f"{allowed}:/b:ro,rslave"],
        "mount": [local_volume("/c", type="none", o="bind", device=str(allowed))],
    }
    script = "echo hi > /a/file; cat /b/new/one/file /c/new/one/file; touch /b/x || echo no"
    assert containers.output(script, config=config) == ["hi", "hi", "no"]
    (allowed / "link").symlink_to(tmp_path)
    reason = containers.finish("true", config={"volumes": [f"{allowed}/link:/a"]}).reason
    assert reason.endswith("which this node does not allow")


def test_the_nodes_data_folder_stays_hidden_in_an_allowed_path(containers, tmp_path):
    containers.allow(read_only_host_paths=(str(tmp_path),))
    config = {"volumes": [f"{tmp_path}:/host:ro"]}
    assert containers.output("ls /host; ls /host/data*", config=config) == [
        containers.data_dir.name
    ]


def test_the_local_drivers_tmpfs_has_its_options(containers):
    config = {"mount": [local_volume("/fast", type="tmpfs", device="tmpfs", o="size=2m,uid=1000")]}
    script = "stat -c %u /fast; df -k /fast | awk 'NR == 2 {print $2}'"
    assert containers.output(script, config=config) == ["1000", "2048"]


def test_a_share_is_mounted_by_its_servers_address_with_the_options_that_are_its_own(containers):
    containers.allow(remote_volumes=True)
    share = local_volume("/n", type="nfs", device=":/export", o="addr=127.1,ro,noatime,vers=4")
    start = containers.prepare(config={"mount": [share]})
    place = start.mounts[-1].place
    assert start.mounts[-1] == wire.Mount(place, "nfs", ":/export", ["vers=4", "addr=127.0.0.1"])
    mount = next(each for each in start.container["mounts"] if each["source"] == place)
    assert mount["destination"] == "/n"
    assert {"ro", "noatime"} <= set(mount["options"])


def test_a_file_system_is_mounted_for_the_container_alone_or_the_cause_is_named(containers):
    def with_share(kind):
        share = local_volume("/n", type="nfs", device=":/export", o="password=hidden")
        start = containers.prepare("stat -f -c %T /n", config={"mount": [share]})
        start.mounts[-1] = start.mounts[-1]._replace(kind=kind, options=[])
        containers.keeper.send(start)
        return containers.end()

    containers.allow(remote_volumes=True)
    assert (with_share("tmpfs").exit_code, containers.log("stdout")) == (0, ["tmpfs"])
    reason = with_share("nonesuch").reason
    assert reason.endswith("cannot mount :/export: this node's kernel has no nonesuch file system")


def test_mounts_exist_in_the_container_alone_and_go_with_it(containers, tmp_path):
    config = {"init": True, "tty": True, "interactive": True}
    status = containers.start(image="app", config=config)
    inside = set(Path(f"/proc/{status.pid}/mountinfo").read_text().splitlines())
    assert set() < mounts_of(tmp_path) <= inside
    containers.keeper.send(wire.Stop(containers.run, 9, 0))
    containers.end()
    assert (mounts_of(tmp_path), containers.leftovers()) == (set(), [])


def test_a_container_whose_data_folder_is_deleted_leaves_no_mount(containers, tmp_path):
    status = containers.start()
    shutil.rmtree(containers.keeper.folder)
    until(lambda: not alive(status.pid))
    until(lambda: not mounts_of(tmp_path))
