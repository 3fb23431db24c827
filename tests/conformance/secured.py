"""Clusters that speak TLS, on loopback."""

import json
import ssl
import urllib.error
import urllib.request

from tests.conformance.cluster import ROOST, Agent, ApiError, Cluster, check_isolation


class Secured(Cluster):
    """It trusts what its first server has written to ca.pem."""

    def __init__(self, root, token=None, **settings):
        self.given_token = token
        super().__init__(root, **settings)

    def start_servers(self):
        self.token = self.given_token or self.token
        self.env |= {"ROOST_TOKEN": self.token, "NOMAD_TOKEN": self.token}
        self.address = self.address.replace("http:", "https:")
        super().start_servers()
        self.authority_file = self.server.home / "data" / "ca.pem"
        self.env = self.env | {"NOMAD_ADDR": self.address, "ROOST_ADDR": self.address}
        self.env["NOMAD_CACERT"] = str(self.authority_file)

    def command(self, name, argv):
        return [*argv, "--tls"] if name.startswith("server") else argv

    def join(self, name, join_token):
        """Start a node that has neither the administrator's token nor the authority."""
        check_isolation()
        home = self.root / name
        home.mkdir()
        env = {k: v for k, v in self.env.items() if not k.startswith(("ROOST_", "NOMAD_"))}
        argv = [*ROOST, "node", "--server", self.address, "--join", join_token, "--name", name]
        argv += ["--enable-raw-exec", "--data-dir", str(home / "data")]
        self.nodes[name] = Agent(name, home, self.command(name, argv), env)
        self.wait_for_nodes()
        return self.nodes[name]

    def request(self, method, path, body=None, timeout=60, token=None, address=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"X-Nomad-Token": token or self.token}
        call = urllib.request.Request(
            (address or self.address) + path, data, headers, method=method
        )
        trust = ssl.create_default_context(cafile=self.server.home / "data" / "ca.pem")
        try:
            with urllib.request.urlopen(call, timeout=timeout, context=trust) as reply:
                text = reply.read()
        except urllib.error.HTTPError as error:
            raise ApiError(error.code, error.read().decode()) from None
        return json.loads(text) if text.strip() else None
