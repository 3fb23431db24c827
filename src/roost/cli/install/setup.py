"""Carries out `roost install`. A service that does not start leaves nothing behind."""

import contextlib
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from roost.cli.client import Client, route
from roost.cli.cluster import is_loopback
from roost.cli.command import Failure
from roost.cli.install import ports, systemd
from roost.cli.install.plan import Request, Step, can_sign_in, has_state, plan
from roost.cli.install.removal import remove_data, remove_user, stop_tasks
from roost.cli.install.services import HEADER, NODE, SERVER, SYSUSERS_FILE, sysusers_text
from roost.cli.install.settings import Settings
from roost.cli.install.users import save_cluster
from roost.cli.output import say, say_wrapped, warn
from roost.host import firewalls
from roost.host.programs import program, run
from roost.model.firewall import Firewall
from roost.model.units import HOUR
from roost.server.managed.folder import StoreFolder


def set_up(request: Request, open_firewall: bool, name: str | None) -> None:
    steps, firewall = plan(request), firewalls.active()
    closed = [port for step in steps for port in ports.closed(firewall, step.ports)]
    if firewall and closed and not open_firewall:
        ports.advise(firewall, closed)
    for step in steps:
        with _join_token(step, request) as token:
            _install(step, token, firewall if open_firewall else None)
    if SERVER.role in request.roles:
        _hand_over(steps[0].settings, name, open_firewall)
    elif name:
        warn("--cluster-name is ignored, since a node holds no token to save")


@contextlib.contextmanager
def _join_token(step: Step, request: Request) -> Iterator[str]:
    """The one that the service is to start with, if any."""
    if step.service == SERVER:
        is_member = has_state(step.settings) and systemd.state_of(SERVER.unit) == "active"
        yield "" if is_member else str(request.token or "")
    elif request.token or can_sign_in(step.settings):
        yield str(request.token or "")
    else:
        cluster = Settings(SERVER).local_cluster()
        step.settings.add({"server": cluster.address})
        client = Client(cluster, namespace="default")
        made = _make_token(client, "this server's own node")
        try:
            yield made["Token"]
        finally:
            with suppress(Failure):  # It expires anyway.
                client.delete(route("join-token", made["ID"]))


def _install(step: Step, token: str, firewall: Firewall | None) -> None:
    service, settings = step.service, step.settings
    with ExitStack() as undo:
        undo.callback(systemd.systemctl, "daemon-reload")
        is_changed = _write_files(step, undo)
        if firewall:
            undo.callback(ports.close_ports, service, but_first=ports.opened_count(service))
            ports.open_ports(service, firewall, ports.closed(firewall, step.ports))
        if not settings.data_dir.exists():
            undo.callback(_discard_unused_folder, settings)
        if systemd.state_of(service.unit) in ("inactive", "failed"):
            undo.callback(systemd.stop, service.unit)
        try:
            with systemd.with_variables(service.unit, {"ROOST_JOIN_TOKEN": token} if token else {}):
                systemd.start(service.unit, again=is_changed or bool(token))
        except BaseException:
            if token and _may_have_a_vote(settings):
                undo.pop_all()
                systemd.systemctl("enable", service.unit)
                warn("the server has begun to join, so it stays; repeat this command to finish")
            raise
        systemd.systemctl("enable", service.unit)
        undo.pop_all()
    say(f"The {service.role} runs as {service.unit}, with the settings in {settings.path}.")


def _write_files(step: Step, undo: ExitStack) -> bool:
    """Returns whether a running service must restart."""
    unit_file, is_changed = step.service.unit_file, step.settings.is_changed
    if step.service == SERVER:
        if not SYSUSERS_FILE.exists():
            undo.callback(remove_user, step.settings)
        _write(SYSUSERS_FILE, sysusers_text(), undo)
        run("systemd-sysusers", str(SYSUSERS_FILE))
    if is_changed:
        _write(step.settings.path, step.settings.text, undo)
    if unit_file.is_symlink() or (unit_file.exists() and HEADER not in unit_file.read_text()):
        warn(f"{unit_file} is your own, so it stays; remove it to get Roost's")
        return is_changed
    return _write(unit_file, step.unit_text, undo) or is_changed


def _write(path: Path, text: str, undo: ExitStack) -> bool:
    """Returns whether it has changed. A new file is for all to read, whatever root's umask."""
    before = path.read_bytes() if path.exists() else None
    if before == text.encode():
        return False
    if not path.parent.exists():
        path.parent.mkdir()
        undo.callback(shutil.rmtree, path.parent)
        path.parent.chmod(0o755)
    if before is None:
        path.touch()
        undo.callback(path.unlink, missing_ok=True)
        path.chmod(0o644)
    else:
        undo.callback(path.write_bytes, before)
    path.write_bytes(text.encode())
    return True


def _may_have_a_vote(settings: Settings) -> bool:
    """Then the other servers' quorum may need it."""
    membership = StoreFolder(settings.data_dir).read() if settings.service == SERVER else None
    return membership is not None and membership.state in ("joining", "member")


def _discard_unused_folder(settings: Settings) -> None:
    if not has_state(settings):
        if settings.service == NODE:
            stop_tasks(settings)
        remove_data(settings)


def _hand_over(server: Settings, name: str | None, open_firewall: bool) -> None:
    cluster = server.local_cluster()
    client = Client(cluster, namespace="default")
    try:
        summary = client.get(route("agent", "members"))["Summary"]
        save_cluster(cluster, name)
        if is_loopback(urlsplit(cluster.address).hostname or ""):
            return
        joiners = {"a node": "node"}
        if not server.get("store"):
            joiners["one more server, with a node"] = "server node"
        for what, roles in joiners.items():
            token = _make_token(client, "printed by roost install", server=SERVER.role in roles)
            words = ["--join", token["Token"], "--server", cluster.address]
            words += ["--open-firewall"] * open_firewall
            say()
            say(f"To add {what}, run this on its machine within an hour:")
            say(f"  sudo roost install {roles} {shlex.join(words)}")
    except Failure as failure:
        warn(f"cannot make the commands for other machines: {failure.message}")
        return
    say()
    say_wrapped(summary)
    if not (server.get("store") or program("etcd")):
        warn("a second server needs the program etcd here too; `roost doctor` says how to get it")


def _make_token(client: Client, description: str, server: bool = False) -> dict[str, str]:
    request = {"TTL": HOUR, "Description": description, "Server": server}
    made: dict[str, str] = client.put(route("join-token"), request)
    return made
