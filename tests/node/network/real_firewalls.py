"""The real ufw and firewalld, with settings of their own, in one host's network namespace."""

import shlex
import subprocess
import sys
import time

from roost.node.network import netns

_PRIVATE = """
mount --make-rprivate /
for each in /etc/ufw /etc/default /etc/firewalld; do
  cp -a $each "$1/"; mount --bind "$1/${each##*/}" $each
done
mount -t tmpfs none /run; mount -t tmpfs none /var/log; mkdir /run/dbus /run/lock
sed -i 's/^IPV6=.*/IPV6=no/; s/^IPT_SYSCTL=.*//' /etc/default/ufw
sed -i 's/^LOGLEVEL=.*/LOGLEVEL=off/' /etc/ufw/ufw.conf
sed -i 's/^IPv6_rpfilter=.*/IPv6_rpfilter=no/' /etc/firewalld/firewalld.conf
echo ready; exec cat
"""
_READ = "import msgspec, roost.host.firewalls as f; print(msgspec.json.encode(f.active()).decode())"


class Machine:
    """A mount namespace beside the host's network, so that nothing is written outside."""

    def __init__(self, path, folder):
        self._path, self._started = path, []
        folder.mkdir()
        with netns.inside(path):
            holder = subprocess.Popen(
                ["unshare", "--mount", "sh", "-ec", _PRIVATE, "sh", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        self._started.append(holder)
        assert holder.stdout.readline() == b"ready\n"
        self.prefix = ["nsenter", f"--target={holder.pid}", "--mount", "--net"]

    def shell(self, script):
        return subprocess.check_output([*self.prefix, "sh", "-ec", script], text=True)

    def turn_on(self, firewall):
        if firewall == "ufw":
            self.shell("ufw --force enable")
            return
        self._start(
            "dbus-daemon --system --nofork --nopidfile", "test -S /run/dbus/system_bus_socket"
        )
        self._start("firewalld --nofork --nopid", "firewall-cmd --state")

    def read(self):
        return self.shell(shlex.join([sys.executable, "-c", _READ]))

    def close(self):
        for each in reversed(self._started):
            each.kill()
            each.communicate()

    def _start(self, command, is_ready):
        self._started.append(subprocess.Popen([*self.prefix, *command.split()]))
        deadline = time.monotonic() + 60
        while subprocess.run([*self.prefix, *is_ready.split()], capture_output=True).returncode:
            assert time.monotonic() < deadline and self._started[-1].poll() is None, command
            time.sleep(0.1)
