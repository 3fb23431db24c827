"""A cluster with three servers. Roost's keep their state in three real etcd members."""

from tests.conformance.cluster import Agent, Cluster, free_port, wait
from tests.etcd import Etcd


class Trio(Cluster):
    """Nodes are told of the first server only, and learn of the others from it."""

    def start_servers(self) -> None:
        etcd = Etcd(self.root / "etcd", 3) if self.target == "roost" else None
        self.etcd, store = (etcd.members, etcd.store()) if etcd else ([], "")
        ports = [(self.port, self.rpc_port, free_port())]
        ports += [(free_port(), free_port(), free_port()) for _ in range(2)]
        others = ", ".join(f'"127.0.0.1:{serf}"' for *_, serf in ports)
        nomad = f"""bootstrap_expect = 3
                    server_join {{
                      retry_join     = [{others}]
                      retry_interval = "1s"
                    }}"""
        self.ports = {
            self._server(f"server{i}", each, ["--store", store], nomad): each
            for i, each in enumerate(ports)
        }
        self.servers = list(self.ports)
        self.server = self.servers[0]
        wait(lambda: len(self.get("/v1/status/peers")) == 3, "three servers")

    def use(self, server: Agent) -> None:
        """Send every further request to this server."""
        self.port = self.ports[server][0]
        self.address = f"http://127.0.0.1:{self.port}"
        self.env |= {"NOMAD_ADDR": self.address, "ROOST_ADDR": self.address}

    def leader(self) -> Agent:
        port = int(wait(lambda: self.get("/v1/status/leader"), "a leader").rpartition(":")[2])
        return next(server for server, ports in self.ports.items() if port in ports)

    def followers(self) -> list[Agent]:
        leader = self.leader()
        return [server for server in self.servers if server is not leader]

    def close(self) -> None:
        super().close()
        for agent in [*self.servers, *self.etcd]:
            agent.kill()
