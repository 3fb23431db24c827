"""Virtual machines on one bridge, whose other end is the test. It must run in tests/isolated."""

import shlex
import subprocess

from tests.conformance.cluster import wait
from tests.machine.image import ADDRESSES, DISK, KEY, MACS, OUTSIDE, TREE, USER

PATIENCE_S = 300  # The processor is emulated, and ten times as slow.

_BRIDGE = "guests"
_KERNEL_FLAGS = (
    "root=/dev/vda rw console=ttyS0 loglevel=5 systemd.show_status=0 "
    "mitigations=off cryptomgr.notests"
)


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def make_bridge():
    ip(f"link add {_BRIDGE} up type bridge")
    ip(f"address add {OUTSIDE}/24 dev {_BRIDGE}")


class Guest:
    """Calling it types a script as the machine's administrator, and returns all that it printed."""

    def __init__(self, name, folder):
        self.name, self.address = name, ADDRESSES[name]
        self.console = folder / f"{name}.console"
        ip(f"tuntap add {name} mode tap")
        ip(f"link set {name} up master {_BRIDGE}")
        [kernel], [initrd] = TREE.glob("boot/vmlinuz-*"), TREE.glob("boot/initrd.img-*")
        self._qemu = subprocess.Popen(
            [
                *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-m", "1536"),
                *("-nodefaults", "-display", "none", "-serial", f"file:{self.console}"),
                *("-kernel", kernel, "-initrd", initrd),
                *("-append", f"{_KERNEL_FLAGS} systemd.hostname={name}"),
                *("-drive", f"file={DISK},format=raw,if=virtio,snapshot=on"),
                *("-netdev", f"tap,id=net,ifname={name},script=no,downscript=no"),
                *("-device", f"virtio-net-pci,netdev=net,romfile=,mac={MACS[name]}"),
                *("-device", "virtio-rng-pci"),
            ],
            stdin=subprocess.DEVNULL,
        )
        options = {
            "BatchMode": "yes",
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
            "LogLevel": "error",
            "ConnectTimeout": 20,
            "KexAlgorithms": "curve25519-sha256",
            "ControlMaster": "auto",
            "ControlPath": folder / name,
            "ControlPersist": "yes",
        }
        flags = (f"-o{option}={value}" for option, value in options.items())
        self._ssh = ["ssh", "-F", "none", "-i", KEY, *flags, f"{USER}@{self.address}"]

    def __call__(self, script, exits=0):
        status, printed = self.attempt(script)
        print(f"{self.name}$ {script.strip()}\n{printed}", end="")
        assert status == exits, printed
        assert "Traceback" not in printed, printed
        return printed

    def attempt(self, script):
        done = subprocess.run(
            [*self._ssh, f"bash -eo pipefail -c {shlex.quote(script)} 2>&1"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=PATIENCE_S * 2,
        )
        return done.returncode, done.stdout

    def until(self, script):
        """Repeats it until it succeeds."""
        wait(lambda: self.attempt(script)[0] == 0, f"`{script}` on {self.name}", PATIENCE_S, 2)

    def await_boot(self):
        self.until("systemctl is-active multi-user.target")

    def reboot(self):
        """Returns once it can be reached again."""
        boot_id = "/proc/sys/kernel/random/boot_id"
        before = self(f"cat {boot_id}").strip()
        self.attempt("sudo systemctl reboot")
        subprocess.run([*self._ssh[:-1], "-O", "exit", self._ssh[-1]], capture_output=True)
        self.until(f"! grep -q {before} {boot_id}")

    def close(self):
        self._qemu.kill()
        self._qemu.wait()
