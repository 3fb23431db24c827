"""Each guide in docs/guides is followed as it is printed, with real processes.

| Block | What is done with it |
|---|---|
| `sh` | It runs. All of a guide's share one `bash -e`, in a folder with a copy of `examples/`. |
| Any other whose first line is `# NAME.EXT` | It is written to that file. |
| The rest: output, and commands for other machines | Its `roost` commands are only parsed. |

A line that ends in `&` starts a server, a node or etcd, and the next block waits until that is
ready. A guide that starts no server is given a cluster, and is typed on the first of its NODES.
The guide that installs services is followed on virtual machines, in tests/machine.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import click
import pytest

from roost.api.router_job import IMAGE as PROXY
from roost.cli.root import roost
from tests.builder import builder_environment
from tests.conformance.container_lab import REGISTRY, ContainerLab
from tests.conformance.routed_lab import traefik_image
from tests.docs.guide_text import blocks_in, saving
from tests.images import PROGRAMS

REPOSITORY = Path(__file__).parents[2]
GUIDES = sorted((REPOSITORY / "docs/guides").glob("*.md"))
PAGES = [REPOSITORY / "README.md", *GUIDES, *sorted((REPOSITORY / "docs/reference").glob("*.md"))]
WITHOUT_SYSTEMD = [each for each in GUIDES if each.stem != "set-up-a-cluster"]
NODES = ("worker-1", "worker-2")
IMAGES = ("busybox:1.36", "busybox:1.37")

# All that a guide leaves running ends with its process namespace.
CONFINED_SHELL = ("unshare", "--pid", "--kill-child", "--mount-proc", "bash", "-c")
PROLOGUE = """
set -eo pipefail
trap 'echo "FAILED: $BASH_COMMAND"' ERR
await_ready() {
  local said
  until [[ $said == READY=1* ]]; do said=$(timeout 60 dd count=1 status=none <&$NOTICES); done
}
"""
A_BARE_MACHINE = """
ip link set lo up
ip address add 10.0.0.5/32 dev lo
mount -t tmpfs none /var/lib
"""


def blocks_of(page):
    return blocks_in(page.read_text())


def script_of(guide):
    steps = []
    for language, text in blocks_of(guide):
        if language == "sh":
            steps += [text, "await_ready\n" * len(re.findall(r" &(?: +#.*)?$", text, re.MULTILINE))]
        else:
            steps.append(saving(text))
    return "".join(steps)


def follow(script, root, env, enter=()):
    shutil.copytree(REPOSITORY / "examples", root / "guide/examples")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(root / "notices"))
        done = subprocess.run(
            [*enter, *CONFINED_SHELL, PROLOGUE + script],
            cwd=root / "guide",
            env=env | {"NOTIFY_SOCKET": notices.getsockname(), "NOTICES": str(notices.fileno())},
            pass_fds=[notices.fileno()],
            stdin=subprocess.DEVNULL,
            timeout=180,
        )
    assert done.returncode == 0, "a command of the guide failed: see FAILED in the output"


def stand_in_for_docker_hub(lab, home):
    for image in IMAGES:
        lab.push(f"library/{image}", release=image)
    lab.registry.push(f"library/{PROXY}", traefik_image())
    (home / ".config/containers").mkdir(parents=True)
    (home / ".config/containers/registries.conf").write_text(
        f'[[registry]]\nprefix = "docker.io"\nlocation = "{REGISTRY}"\ninsecure = true\n'
    )


@pytest.mark.needs_root(*PROGRAMS, "runc crun", "nft", "curl", "jq", "openssl", "etcd")
@pytest.mark.needs("traefik", "buildah")
@pytest.mark.needs_nomad
@pytest.mark.parametrize("guide", WITHOUT_SYSTEMD, ids=lambda guide: guide.stem)
def test_a_guides_commands_succeed_as_printed(guide, tmp_path):
    script = script_of(guide)
    assert "roost " in script
    user = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    if re.search(r"^roost server ", script, re.MULTILINE):
        follow(A_BARE_MACHINE + script, tmp_path, user, ["unshare", "--net"])
        return
    with closing(ContainerLab(tmp_path)) as lab:
        stand_in_for_docker_hub(lab, tmp_path)
        lab.env |= user
        lab.add_nodes(*NODES)
        builder = builder_environment(tmp_path / "builder")
        builder["CONTAINERS_REGISTRIES_CONF"] = str(tmp_path / ".config/containers/registries.conf")
        follow(script, tmp_path, lab.env | builder, lab.hosts.enter(NODES[0]))


def commands_in(page):
    """The words after `roost`, of each command in a block or in a sentence."""
    blocks = "".join(text for _, text in blocks_of(page)).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?roost (.*)", blocks, re.MULTILINE)
    for line in lines + re.findall(r"`roost ([^`]*)`", page.read_text()):
        words = shlex.split(line, comments=True)
        yield list(takewhile(lambda word: word[:1] not in tuple("|&<>"), words))


def parse(words):
    """Raises for a command or a flag that does not exist. Values may be placeholders."""
    command = roost
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), words)
    context = click.Context(command, help_option_names=["--help"])
    flags = {flag for each in command.get_params(context) for flag in each.opts}
    flags |= {flag for each in command.params for flag in each.secondary_opts}
    if not command.context_settings.get("allow_interspersed_args", True):
        words = takewhile(lambda word: word.startswith("-"), words)
    for word in words:
        if re.match(r"--?[a-z]", word) and word.partition("=")[0] not in flags:
            raise click.NoSuchOption(word)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_only_commands_and_flags_that_exist(page):
    for words in commands_in(page):
        parse(words)


@pytest.mark.parametrize("line", ["job rnu web.hcl", "node drain --dry worker-1"])
def test_a_misspelt_command_is_noticed(line):
    with pytest.raises(click.UsageError):
        parse(line.split())
