"""Three hosts with routing on: real Traefik, and Pebble as the issuer, whose DNS leads to them."""

import http.client
import json
import shutil
import socket
import ssl
import subprocess
import urllib.request
from datetime import UTC, datetime, timedelta

from roost.server import x509
from roost.server.certificates.keys import key_pem
from tests.builder import builder_environment
from tests.conformance.cluster import wait
from tests.conformance.container_lab import REGISTRY, ContainerLab
from tests.images import busybox_image

PROGRAMS = ("traefik", "pebble", "pebble-challtestsrv", "buildah")
NODES = ("a", "b", "c")
_ISSUER, _MANAGEMENT, _DNS, _DNS_MANAGEMENT = (f"127.0.0.1:{14000 + n}" for n in range(4))


def traefik_image():
    programs = ("traefik", "true")  # The second brings the loader, which ldd does not name.
    return busybox_image(programs=programs, Entrypoint=["/usr/local/bin/traefik"], Cmd=[])


class RoutedLab(ContainerLab):
    def __init__(self, root, certificate_life_s=3600):
        super().__init__(root)
        self._helpers = []
        self.env |= builder_environment(root / "builder")
        self.registry.push("traefik:3", traefik_image())
        self.add_nodes(*NODES)
        self._start_issuer(certificate_life_s)

    def enable(self, **options):
        flags = ["--issuer", f"https://{_ISSUER}/dir", "--issuer-ca", str(self.root / "pebble.ca")]
        return self.roost(
            "routing", "enable", *flags, "--image", f"{REGISTRY}/traefik:3", **options
        )

    def point(self, name, address):
        body = json.dumps({"host": name, "addresses": [address]}).encode()
        for change in ("clear-a", "add-a"):
            urllib.request.urlopen(f"http://{_DNS_MANAGEMENT}/{change}", body).close()

    def connect(self, node, host, secure=True, trust=None):
        """As a client whose DNS gives that node for `host`."""
        line = socket.create_connection((self.hosts.addresses[node], 443 if secure else 80), 60)
        return (trust or self.trust).wrap_socket(line, server_hostname=host) if secure else line

    def fetch(self, node, url, method="GET", headers=None, trust=None):
        """Its status, headers and text."""
        scheme, _, host, path = f"{url}/".split("/", 3)
        connection = http.client.HTTPConnection(host)
        connection.sock = self.connect(node, host, scheme == "https:", trust)
        try:
            connection.request(method, f"/{path.removesuffix('/')}", headers=headers or {})
            answer = connection.getresponse()
            return answer.status, answer.headers, answer.read().decode().strip()
        finally:
            connection.close()

    def serial(self, node, host):
        with self.connect(node, host) as line:
            return line.getpeercert()["serialNumber"]

    def close(self):
        for each in self._helpers:
            each.kill()
            each.wait()
        super().close()
        shutil.rmtree(self.root / "registry", ignore_errors=True)

    def _start_issuer(self, life_s):
        now = datetime.now(UTC)
        authority = x509.new_authority("pebble", now)
        own = x509.issue(authority, ["127.0.0.1"], now, timedelta(days=1))
        (self.root / "pebble.ca").write_bytes(x509.certificates_pem(authority.chain))
        pem = self.root / "pebble.pem"
        pem.write_bytes(key_pem(own.key) + x509.certificates_pem(own.chain))
        settings = {"listenAddress": _ISSUER, "managementListenAddress": _MANAGEMENT}
        settings |= {"certificate": str(pem), "privateKey": str(pem), "httpPort": 80}
        settings["certificateValidityPeriod"] = life_s
        (config := self.root / "pebble.json").write_text(json.dumps({"pebble": settings}))
        dns = ["pebble-challtestsrv", "-dns01", _DNS, "-management", _DNS_MANAGEMENT]
        dns += ["-defaultIPv4", self.hosts.addresses["b"], "-defaultIPv6", ""]
        dns += ["-http01", "", "-https01", "", "-tlsalpn01", ""]
        env = self.env | {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0"}
        with (self.root / "pebble.log").open("w") as log:
            for argv in (dns, ["pebble", "-config", str(config), "-dnsserver", _DNS]):
                self._helpers.append(subprocess.Popen(argv, env=env, stdout=log, stderr=log))
        of_pebble = ssl.create_default_context(cafile=self.root / "pebble.ca")

        def root_certificate():
            with urllib.request.urlopen(f"https://{_MANAGEMENT}/roots/0", context=of_pebble) as got:
                return got.read().decode()

        self.root_pem = wait(root_certificate, "Pebble")
        self.trust = ssl.create_default_context(cadata=self.root_pem)
