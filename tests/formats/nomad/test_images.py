import random
import re
from pathlib import Path

import pytest

from roost.formats.nomad.review import review_job
from roost.formats.nomad.validate.images import IGNORED, REFUSED
from roost.model.container.fields import Fields
from roost.model.container.settings import read_settings
from tests.formats.nomad.documents import in_task

MANUAL = Path(__file__).parents[3] / "docs/reference/containers.md"


def review(driver="docker", **config):
    return review_job(in_task(Driver=driver, Config={"image": "redis:7"} | config))


def honoured():
    fields = Fields({}, is_filled=False)
    read_settings(fields)
    return fields.asked


def volume(**options):
    return [{"target": "/v", "volume_options": {"driver_config": {"options": options}}}]


@pytest.mark.parametrize(
    "config",
    [
        {"force_pull": "true", "image_pull_timeout": "10m", "args": ["-p", 80]},
        {"image": "docker://redis", "entrypoint": "/bin/sh", "working_dir": "/x", "tmpfs": ["/t"]},
        {"image": "${meta.image}", "pids_limit": "${meta.pids}", "dns_servers": ["${attr.ip}"]},
        {"volumes": ["local/a:/a:ro,z", "/:/host:ro,rslave", "../alloc/data:/d", "/anonymous"]},
        {"ulimit": {"nofile": "1:2", "memlock": -1}, "sysctl": [{"net.core.somaxconn": "9"}]},
        {"healthcheck": [{"test": ["CMD", "true"], "interval": "1s", "retries": 2}]},
        {"mount": volume(type="nfs", device=":/x", o="addr=files,vers=4")},
        {"extra_hosts": ["a:::1", "b=10.0.0.1"], "runtime": "runc", "userns_mode": "host"},
    ],
)
@pytest.mark.parametrize("driver", ["docker", "podman"])
def test_the_forms_that_jobs_use_pass_without_a_word(driver, config):
    found = review(driver, **config)
    assert (found.errors, found.warnings) == ((), ())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"image": ""}, "config.image is missing"),
        ({"image": "--help"}, 'config.image is "--help"; it must be a name'),
        ({"imgae": "x"}, 'config.imgae is not a setting of docker; did you mean "image"?'),
        ({"auth": [{"pasword": "x"}]}, 'pasword is not a setting; did you mean "password"?'),
        ({"args": "a b"}, "config.args must be a list"),
        ({"args": ["a\0"]}, "config.args[0] holds a NUL"),
        ({"load": "../secrets/x"}, "it must be a path within the folder local"),
        ({"privileged": "yes"}, "config.privileged must be true or false"),
        ({"cap_add": ["net_admn"]}, 'did you mean "net_admin"?'),
        ({"volumes": ["../../x:/x"]}, "must lie within the allocation's folder"),
        ({"volumes": ["a:b"]}, "it must be an absolute path"),
        ({"volumes": ["a:/b:shard"]}, "it must be SOURCE:TARGET[:OPTIONS]"),
        ({"volumes": ["/a:/b:ro,rshared"]}, "shared propagation is not supported yet"),
        ({"volumes": ["a:/b"], "tmpfs": ["/b/"]}, 'config has two mounts at "/b"'),
        ({"tmpfs": ["/t:bind"]}, 'a tmpfs has no option "bind"'),
        ({"mount": [{"type": "bind", "target": "/x"}]}, "config.mount[0].source is missing"),
        ({"mount": [{"target": "/proc/x"}]}, "nothing can be mounted on / or in /proc"),
        ({"mount": [{"target": "/x", "source": "a/b"}]}, "a name is letters"),
        ({"mount": volume(type="ext4", device="/dev/sda")}, 'type is "ext4"; it must be "none"'),
        ({"volume_driver": "rexray"}, 'it must be "local"'),
        ({"sysctl": {"vm.swappiness": 1}}, "would change the whole node"),
        ({"sysctl": {"net.x.y": 1}, "network_mode": "host"}, "would change the whole node"),
        ({"ulimit": {"nofile": "9:1"}}, "the soft limit cannot be above the hard one"),
        ({"extra_hosts": ["a\nb:10.0.0.1"]}, "it must be NAME:ADDRESS"),
        ({"network_mode": "container:db"}, "tasks share a network when they are in one group"),
        ({"hostname": "a", "uts_mode": "host"}, 'cannot be used with uts_mode = "host"'),
        ({"security_opt": ["seccomp=mine.json"]}, "Roost has only no-new-privileges"),
        ({"healthcheck": {"interval": "${meta.x}"}}, "interval cannot hold a reference"),
        ({"healthcheck": {"test": ["curl", "x"]}}, 'a list that starts with "CMD"'),
        ({"runtime": "runsc"}, "config.runtime is not supported yet"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(config, message):
    assert message in review(**config).errors[0].message


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"logging": [{"type": "journald"}]}, "output goes to the task's logs"),
        ({"network_mode": "shop"}, 'is "shop", which is taken as "bridge"'),
        ({"volumes": ["/var/run/docker.sock:/s"]}, "use the program's Nomad provider"),
    ],
)
def test_what_a_task_runs_without_is_a_warning(config, message):
    found = review(**config)
    assert (found.errors, [message in each.message for each in found.warnings]) == ((), [True])


def test_no_value_of_any_setting_breaks_the_review():
    chance = random.Random(6)
    inner = "type source target options driver_config volume_options o device test host_path"
    plain = [None, "", "x", "/x", ":", "a:/b", "${x}", "bind", "tmpfs", "nfs", -1, 2**63, 0.5, True]

    def value(depth):
        shape = chance.randrange(3) if depth else 0
        if shape == 1:
            return [value(depth - 1) for _ in range(chance.randrange(3))]
        if shape == 2:
            return {key: value(depth - 1) for key in chance.sample(inner.split(), 3)}
        return chance.choice(plain)

    for name in sorted({*honoured(), *IGNORED, *REFUSED}) * 15:
        found = review(**{name: value(4)})
        assert all(": config" in each.message for each in found.errors)


def first_column(heading):
    section = MANUAL.read_text().partition(f"\n{heading}\n")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return [(name, row) for row in rows for name in re.findall(r"`(\w+)`", row[0])]


def test_the_manual_lists_every_setting_once():
    assert sorted(name for name, _ in first_column("## Settings")) == sorted(honoured())
    written = {
        name: tuple(map(str.strip, row[1:])) for name, row in first_column("## Not supported")
    }
    assert written == {
        **{name: ("warning", why) for name, why in IGNORED.items()},
        **{name: ("error", why) for name, why in REFUSED.items()},
    }
