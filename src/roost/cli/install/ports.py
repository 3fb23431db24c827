"""Roost's own ports in ufw or firewalld. What it opens, it notes, and closes again at removal."""

from pathlib import Path
from typing import NamedTuple

from roost.cli.install.services import SETTINGS_FOLDER, Service
from roost.cli.output import say, warn
from roost.host.programs import run
from roost.model.firewall import Firewall


class Port(NamedTuple):
    number: int
    protocol: str

    def __str__(self) -> str:
        return f"{self.number}/{self.protocol}"


def closed(firewall: Firewall | None, ports: list[Port]) -> list[Port]:
    return [each for each in ports if firewall and not firewall.is_open(*each)]


def closing_command(firewall: Firewall, port: Port) -> str:
    if firewall.name == "ufw":
        return f"ufw delete allow {port}"
    return firewall.opening_command(*port).replace("--add-port", "--remove-port")


def advise(firewall: Firewall, closed: list[Port]) -> None:
    warn(
        f"{firewall.name} keeps other machines from {', '.join(map(str, closed))}. "
        "Repeat this command with --open-firewall, or run as root:"
    )
    for port in closed:
        say(f"  {firewall.opening_command(*port)}", err=True)


def open_ports(service: Service, firewall: Firewall, closed: list[Port]) -> None:
    for port in closed:
        with _notes(service).open("a") as notes:
            print(closing_command(firewall, port), file=notes)
        run("sh", "-c", firewall.opening_command(*port))
        say(f"Opened {port} in {firewall.name}.")


def opened_count(service: Service) -> int:
    return len(_closing_commands(service))


def close_ports(service: Service, but_first: int = 0) -> None:
    commands = _closing_commands(service)
    for command in commands[but_first:]:
        try:
            run("sh", "-c", command)
            say(f"Closed a port again: {command}")
        except OSError as error:
            warn(f"a port may still be open, since `{command}` did not work: {error}")
    if but_first:
        _notes(service).write_text("".join(f"{each}\n" for each in commands[:but_first]))
    else:
        _notes(service).unlink(missing_ok=True)


def _closing_commands(service: Service) -> list[str]:
    return _notes(service).read_text().splitlines() if _notes(service).exists() else []


def _notes(service: Service) -> Path:
    return SETTINGS_FOLDER / f"{service.role}.close-ports"
