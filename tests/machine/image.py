"""Builds the guests' disk: this machine's Debian, after step 1 of the guide. Run it as root.

usage: python -m tests.machine.image

That step is typed in a chroot of the disk, since an emulated processor would take minutes over it.
Its packages and wheels are fetched beforehand, with this machine's settings for apt and pip. The
Debian tree is kept, and is built again when its packages or Roost's dependencies change.
"""

import hashlib
import platform
import re
import shutil
import subprocess
import sys

from tests.machine import guide
from tests.machine.guide import REPOSITORY

FOLDER = REPOSITORY / ".venv/machine"
DISK, KEY, TREE = FOLDER / "disk.img", FOLDER / "key", FOLDER / "tree"
USER = "admin"
OUTSIDE = "10.0.0.1"
ADDRESSES = {"first": "10.0.0.5", "second": "10.0.0.6"}
MACS = {name: f"52:54:00:00:00:{number:02x}" for number, name in enumerate(ADDRESSES, 1)}
REGISTRY_PORT = 5000

_SERVER_PACKAGES = (
    "linux-image-cloud-amd64 zstd systemd-sysv systemd-resolved udev dbus kmod iproute2 procps "
    "openssh-server sudo ufw"
)
_WHEELS = "var/cache/wheels"
_FILES = {
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    "etc/machine-id": "",
    "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {' '.join(ADDRESSES)}\n{OUTSIDE} outside.test\n",
    "etc/pip.conf": f"[global]\nno-index = true\nfind-links = /{_WHEELS}\n",
    "etc/sudoers.d/admin": f"{USER} ALL=(ALL) NOPASSWD: ALL\n",
    "etc/containers/registries.conf.d/hub.conf": (
        f'[[registry]]\nprefix = "docker.io"\nlocation = "{OUTSIDE}:{REGISTRY_PORT}"\n'
        "insecure = true\n"
    ),
    **{
        f"etc/systemd/network/{name}.network": (
            f"[Match]\nPermanentMACAddress={MACS[name]}\n[Network]\nAddress={address}/24\n"
            f"Gateway={OUTSIDE}\nLinkLocalAddressing=no\nIPv6AcceptRA=no\n"
        )
        for name, address in ADDRESSES.items()
    },
}
_AS_A_HOSTER_DELIVERS_IT = f"""
id {USER} || useradd --create-home --shell /bin/bash --password '*' {USER}
install -D -m 644 /dev/stdin /home/{USER}/.ssh/authorized_keys
rm -f /etc/hostname /etc/apt/sources.list /etc/apt/apt.conf.d/99mmdebstrap /var/lib/dbus/machine-id
ln -sf /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
systemctl enable systemd-networkd systemd-resolved ufw
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service serial-getty@ttyS0
"""


def run(*command, **options):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}")
    return done.stdout


def in_tree(script, **options):
    """With no network, and with mounts and processes that end with it."""
    apart = ("unshare", "--net", "--pid", "--fork", "--mount")
    shell = ("env", "-i", "PATH=/usr/sbin:/usr/bin", "bash", "-ec", script)
    # Process 1 stays outside, which is how systemctl tells a chroot.
    mounts = 'mount -t proc none "$0/proc" && "$@"; exit $?'
    run(*apart, "sh", "-c", mounts, TREE, "chroot", TREE, *shell, **options)


def bootstrap(packages):
    shutil.rmtree(TREE, ignore_errors=True)
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    line = "deb $(REPO_URI) $(RELEASE) main"
    sources = run("apt-get", "indextargets", "--format", line, "Origin: Debian").splitlines()
    if not sources:
        sys.exit("apt knows none of Debian's packages; run `apt-get update`")
    (FOLDER / "apt.conf").write_text(run("apt-config", "dump", "--no-empty", "Acquire"))
    run(
        *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt"),
        f"--aptopt={FOLDER / 'apt.conf'}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "locale")),
        f"--include={packages}",
        *(release, TREE, *dict.fromkeys(sources)),
    )
    run(
        *(sys.executable, "-m", "pip", "--python", "/usr/bin/python3", "download"),
        *("--dest", TREE / _WHEELS, "-c", "requirements.lock", ".", "hatchling"),
        cwd=REPOSITORY,
    )


def copy_clone(folder):
    shutil.rmtree(folder, ignore_errors=True)
    listed = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY
    )
    for name in filter(None, listed.split("\0")):
        if (REPOSITORY / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name, follow_symlinks=False)


def build():
    [step] = guide.scripts(1)
    packages = f"{_SERVER_PACKAGES} {re.search(r'apt-get install -y (.*)', step)[1]}"
    wanted = hashlib.sha256(packages.encode() + (REPOSITORY / "requirements.lock").read_bytes())
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    if not (stamp := TREE / f".built-{wanted.hexdigest()}").exists():
        bootstrap(packages)
        stamp.touch()
    if not KEY.exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY)
    for name, text in _FILES.items():
        (TREE / name).parent.mkdir(parents=True, exist_ok=True)
        (TREE / name).write_text(text)
    in_tree(_AS_A_HOSTER_DELIVERS_IT, input=KEY.with_suffix(".pub").read_text())
    copy_clone(TREE / "usr/src/roost")
    in_tree(f"cd /usr/src/roost\n{step}")
    DISK.unlink(missing_ok=True)
    run("mke2fs", "-q", "-t", "ext4", "-d", TREE, DISK, "8G")


if __name__ == "__main__":
    build()
