"""A host with a network and an /etc/resolv.conf of its own, and real namespaces for its tasks."""

import asyncio
import ctypes
import os
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from socket import AF_INET, AF_INET6, SOCK_DGRAM, SOCK_STREAM

import dns.message
import dns.query
import dns.rcode
import dns.rdatatype
import dns.rrset
import psutil
import pytest
import uvloop

from roost.node.network.dns_port import redirect, resolver_port
from roost.node.network.resolver_client import Listener, ResolverClient, Service, resolv_conf
from roost.resolver import wire
from roost.resolver.endpoint import Namespace

NEW_MOUNTS, NEW_NETWORK = 0x20000, 0x40000000
MANY = [f"10.3.0.{i}" for i in range(1, 201)]
ZONES = {
    "front": {"web": Service("10.0.0.1", ["10.1.0.1", "10.1.0.2"])},
    "back": {"web": Service("10.0.0.2", []), "big": Service("10.0.0.3", MANY)},
}


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def eventually(condition):
    deadline = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def addresses(reply):
    return sorted(record.address for records in reply.answer for record in records)


class Host:
    """Namespaces belong to a thread, so all that happens on this host happens on its loop's."""

    def __init__(self, folder):
        if os.geteuid() != 0:
            pytest.skip("needs root, to make network namespaces")
        self.folder = folder / "resolver"
        self.conf = folder / "host.conf"
        self.conf.write_text("")
        self.client = ResolverClient(self.folder)
        self.cleanup = ExitStack()
        self._thread = ThreadPoolExecutor(1)
        self._loop = self._thread.submit(self._enter).result()
        self._thread.submit(self._loop.run_forever)

    def _enter(self):
        if ctypes.CDLL(None).unshare(NEW_MOUNTS | NEW_NETWORK):
            pytest.skip("needs the right to make namespaces")
        run("mount", "--make-rprivate", "/")
        run("mount", "--bind", self.conf, wire.HOST_CONF)
        run("ip", "link", "set", "lo", "up")
        return uvloop.new_event_loop()

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def call(self, function, *args):
        async def call():
            return function(*args)

        return self.wait(call())

    def socket(self, family, kind):
        return self.call(socket.socket, family, kind)

    def task(self, *networks, servers=()):
        return Task(self, networks, servers)

    def update(self, *tasks, zones=ZONES):
        listeners = {task.listener.namespace: task.listener for task in tasks}
        return self.wait(self.client.update(zones, listeners))

    def restart_agent(self):
        self.wait(self.client.close())
        self.client = ResolverClient(self.folder)

    def resolver(self):
        for process in psutil.process_iter(["cmdline"]):
            if str(self.folder) in (process.info["cmdline"] or ()):
                return process
        return None

    def upstream(self, address, reply, place=None):
        """`reply` is an address for the names under `example`, an error code, or None: silence."""
        return self.cleanup.enter_context(closing(Upstream(place or self, address, reply)))

    def close(self):
        with self.cleanup:
            self.cleanup.callback(self._thread.shutdown)
            self.cleanup.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self.wait(self.client.dismiss())
        crash_log = self.folder / "crash.log"
        assert not crash_log.exists() or crash_log.read_text() == ""


class Task:
    def __init__(self, host, networks, servers):
        self._host = host
        script = "ip link set lo up; echo; read _"
        holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        host.cleanup.enter_context(holder).stdout.readline()
        namespace = f"/proc/{holder.pid}/ns/net"
        redirect(Path(namespace))
        self.listener = Listener(namespace, networks, servers, port=resolver_port())
        self._namespace = host.cleanup.enter_context(closing(Namespace(self.listener.namespace)))

    def socket(self, family, kind):
        return self._namespace.socket(family, kind)

    def connect(self, kind=SOCK_DGRAM):
        peer = self._host.cleanup.enter_context(self.socket(AF_INET, kind))
        peer.settimeout(10)
        peer.connect((wire.ADDRESS, 53))
        return peer

    def ask(self, name, tcp=False):
        query = dns.message.make_query(name, "A")
        with self.connect(SOCK_STREAM if tcp else SOCK_DGRAM) as peer:
            peer.setblocking(False)
            return (dns.query.tcp if tcp else dns.query.udp)(query, wire.ADDRESS, 10, sock=peer)

    def sockets(self):
        return self.run("ss", "--no-header", "--listening", "--tcp", "--udp").splitlines()

    def run(self, *command, options=()):
        conf = self._host.conf.with_name("task.conf")
        conf.write_text(self._host.call(resolv_conf, (), options))
        script = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
        enter = ("nsenter", f"--net={self.listener.namespace}", "unshare", "--mount")
        return run(*enter, "sh", "-c", script, conf, *command)


class Upstream:
    def __init__(self, place, address, reply):
        self.asked = []
        self._reply = reply
        family = AF_INET6 if ":" in address else AF_INET
        self._udp = place.socket(family, SOCK_DGRAM)
        self._tcp = place.socket(family, SOCK_STREAM)
        self._udp.bind((address, 53))
        self._tcp.bind((address, 53))
        self._tcp.listen()
        for serve in (self._serve_udp, self._serve_tcp):
            threading.Thread(target=serve, daemon=True).start()

    def close(self):
        for each in (self._udp, self._tcp):
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _serve_udp(self):
        with suppress(OSError):
            while (received := self._udp.recvfrom(4096))[0]:
                response = self._respond(dns.message.from_wire(received[0]))
                if self._reply is not None:
                    self._udp.sendto(response.to_wire(), received[1])

    def _serve_tcp(self):
        with suppress(OSError, EOFError):
            while self._reply is not None:
                with self._tcp.accept()[0] as peer:
                    dns.query.send_tcp(peer, self._respond(dns.query.receive_tcp(peer)[0]))

    def _respond(self, query):
        name, response = query.question[0].name, dns.message.make_response(query, True)
        self.asked.append(str(name))
        if not isinstance(self._reply, str):
            response.set_rcode(self._reply or dns.rcode.NOERROR)
        elif not str(name).endswith(".example."):
            response.set_rcode(dns.rcode.NXDOMAIN)
        elif query.question[0].rdtype == dns.rdatatype.A:
            response.answer.append(dns.rrset.from_text(name, 60, "IN", "A", self._reply))
        return response
