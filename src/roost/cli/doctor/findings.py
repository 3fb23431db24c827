"""What a check has found, and the command that installs a program on this distribution."""

import platform
from contextlib import suppress
from typing import Literal, NamedTuple

SET_CLOCK = "timedatectl set-ntp true"

_INSTALLERS = {
    "debian": "apt-get install",
    "fedora": "dnf install",
    "suse": "zypper install",
    "arch": "pacman -S",
    "alpine": "apk add",
}
# By program, where the package has another name; "" stands for the other distributions.
_PACKAGES = {
    "nft": {"": "nftables"},
    "etcd": {"debian": "etcd-server", "": "etcd"},
    "ping": {"debian": "iputils-ping", "": "iputils"},
}

Grade = Literal["ok", "warning", "problem"]  # A warning is of what this machine may not need.


class Finding(NamedTuple):
    subject: str
    grade: Grade
    text: str
    remedy: str = ""  # A command, for root.


def installing(program: str) -> str:
    family = _family()
    names = _PACKAGES.get(program, {"": program})
    return f"{_INSTALLERS[family]} {names.get(family, names[''])}"


def _family() -> str:
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        kin = [release["ID"], *release.get("ID_LIKE", "").split()]
        return next((each for each in kin if each in _INSTALLERS), "debian")
    return "debian"
