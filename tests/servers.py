"""Real servers that join each other as a user has them do, and a client that keeps writing."""

import http.client
import json
import os
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from itertools import count, cycle

from tests.conformance.cluster import ROOST, Agent, ApiError, end_processes_in, wait


class Servers:
    """`hosts` has an address for each name. `enter` gives the words that run a command there."""

    def __init__(self, root, hosts, enter=lambda _: [], flags=()):
        self.root, self.hosts, self.enter, self.flags = root, hosts, enter, list(flags)
        self.agents = {}
        theirs = ("ROOST_", "NOMAD_")
        self.env = {name: text for name, text in os.environ.items() if not name.startswith(theirs)}
        self.env["XDG_STATE_HOME"] = str(root / "state")
        self.token, self.authority = "", root / "ca.pem"

    def name(self, host):
        return f"{self.hosts[host]}:4646"

    def url(self, host):
        return f"https://{self.name(host)}"

    def data(self, host):
        return self.root / host / "data"

    def log(self, host):
        return (self.root / host / "agent.log").read_text()

    def command(self, host, *flags, program=ROOST):
        bind = [] if self.enter(host) else ["--bind", self.name(host)]
        server = ["server", "--data-dir", str(self.data(host)), *bind, *self.flags, *flags]
        return [*self.enter(host), *program, *server]

    def spawn(self, name, argv, **env):
        (self.root / name).mkdir(exist_ok=True)
        self.agents[name] = Agent(name, self.root / name, argv, self.env | env)
        return self.agents[name]

    def found(self, host, *flags):
        self.spawn(host, self.command(host, *flags))
        self.authority.write_text(wait((self.data(host) / "ca.pem").read_text, "the authority"))
        self.token = (self.data(host) / "admin-token").read_text().strip()
        self.until_serving(host)

    def invite(self, via):
        return self.ask(via, "PUT", "/v1/join-token", {"Server": True})["Token"]

    def joining(self, host, via, *flags, token=None, **how):
        token = token or self.invite(via)
        return self.command(host, "--join", token, "--server", self.url(via), *flags, **how)

    def join(self, host, via, *flags, token=None):
        self.spawn(host, self.joining(host, via, *flags, token=token))
        self.until_serving(host)

    def join_at_once(self, hosts, via):
        for host, argv in {host: self.joining(host, via) for host in hosts}.items():
            self.spawn(host, argv)
        for host in hosts:
            self.until_serving(host)

    def until_serving(self, host):
        def serves():
            assert self.agents[host].process.poll() is None, self.log(host)
            return self.ask(host, "GET", "/v1/agent/health", timeout=2)

        wait(serves, f"{host} to serve", timeout=90)

    def until_logged(self, host, words):
        wait(lambda: words in self.log(host), f"{host} to say {words!r}")

    def refusal(self, argv, **env):
        """The one sentence with which a server does not start."""
        done = subprocess.run(argv, env=self.env | env, capture_output=True, text=True, timeout=90)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        assert done.stderr.splitlines()[-1].startswith("Error: "), done.stderr
        return done.stderr.splitlines()[-1]

    def ask(self, host, method, path, body=None, timeout=30):
        trust = ssl.create_default_context(cafile=self.authority)
        link = http.client.HTTPSConnection(self.name(host), context=trust, timeout=timeout)
        with closing(link):
            try:
                data = None if body is None else json.dumps(body)
                link.request(method, path, data, {"X-Nomad-Token": self.token})
                answer = link.getresponse()
                text = answer.read()
            except http.client.HTTPException as error:
                raise ConnectionError(error) from None
        if answer.status != 200:
            raise ApiError(answer.status, text.decode())
        return json.loads(text or "null")

    def roost(self, via, *words, exits=0):
        env = {"ROOST_ADDR": self.url(via), "ROOST_TOKEN": self.token}
        env |= self.env | {"ROOST_CACERT": str(self.authority)}
        done = subprocess.run(
            [*ROOST, *words], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=90
        )
        said = (done.stdout + done.stderr).decode()
        assert done.returncode == exits, said
        return said

    def members(self, via):
        """Each one's status, or that it is joining, by the name of its host."""
        hosts = {address: host for host, address in self.hosts.items()}
        return {
            hosts[each["Addr"]]: (
                "joining" if each["Tags"]["roost_role"] == "joining" else each["Status"]
            )
            for each in self.ask(via, "GET", "/v1/agent/members")["Members"]
        }

    def until_members(self, via, alive, failed=""):
        wanted = dict.fromkeys(alive, "alive") | dict.fromkeys(failed, "failed")
        wait(lambda: self.members(via) == wanted, f"the members to be {wanted}")

    def leader(self, via):
        name = wait(lambda: self.ask(via, "GET", "/v1/status/leader"), "a leader")
        return next(host for host in self.hosts if self.name(host) == name)

    def variables(self, via):
        listed = wait(lambda: [self.ask(via, "GET", "/v1/vars")], "the variables")[0]
        return {each["Path"] for each in listed}

    def write(self, via, path, timeout=30):
        return self.ask(via, "PUT", f"/v1/var/{path}", {"Items": {"path": path}}, timeout)

    @contextmanager
    def constant_writes(self):
        """Gives the list of those that were acknowledged. Each goes to the next host that runs."""
        acknowledged, stop = [], threading.Event()

        def write(writer):
            for number, host in zip(count(), cycle(list(self.hosts))):
                if stop.wait(0.005):
                    return
                with suppress(OSError, ApiError):
                    if host in self.agents:
                        self.write(host, path := f"w{writer}/{number}", timeout=3)
                        acknowledged.append(path)

        threads = [threading.Thread(target=write, args=[each]) for each in range(3)]
        for each in threads:
            each.start()
        try:
            yield acknowledged
        finally:
            stop.set()
            for each in threads:
                each.join()

    def close(self):
        for agent in self.agents.values():
            agent.kill()
        end_processes_in(self.root)


def until_more(acknowledged):
    before = len(acknowledged)
    wait(lambda: len(acknowledged) >= before + 20, "more writes to be acknowledged")
