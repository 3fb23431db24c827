"""What to answer for a name under `consul`. The catalogue is as the agent last wrote it down.

    [TAG.]NAME.service[.DC].consul    the healthy instances: A, AAAA and SRV
    _NAME._TAG[.service][.DC].consul  the same; the tag `tcp` stands for any
    HEX.addr[.DC].consul              the address that an SRV record points to

No answer may be cached, so an instance that fails is out of use at once.
"""

import asyncio
import ipaddress
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdataclass
import dns.rdatatype
import dns.rrset

from roost.resolver import answers, wire
from roost.resolver.wire import Instance, Instances

_LOOKS, _LOOK_INTERVAL_S = 20, 0.1


DOMAIN = dns.name.from_text("consul")

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_DATACENTER = r"(?:\.(?P<datacenter>[^.]+))?"
_UNDERSCORED = re.compile(rf"_(?P<name>[^.]+)\._(?P<tag>[^.]+)(?:\.service)?{_DATACENTER}")
_PLAIN = re.compile(rf"(?:(?P<tag>.+)\.)?(?P<name>[^.]+)\.service{_DATACENTER}")
_ADDRESS = re.compile(rf"(?P<hex>[0-9a-f]{{8}}|[0-9a-f]{{32}})\.addr{_DATACENTER}")
# These have names below them. To deny them would deny those too.
_BRANCH = re.compile(rf"(?:service|addr){_DATACENTER}|")
_HOST_NAME = re.compile(r"(?=.{,250}$)(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)
_KINDS = {4: dns.rdatatype.A, 6: dns.rdatatype.AAAA}


class CatalogueFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: tuple[int, int] | None = None
        self._known = wire.Catalogue({}, None)

    def current(self) -> wire.Catalogue:
        try:
            status = self._path.stat()
        except OSError:
            return wire.Catalogue({}, None)
        if (version := (status.st_ino, status.st_mtime_ns)) != self._version:
            self._version, self._known = version, wire.read_catalogue(self._path)
        return self._known


class View(NamedTuple):
    """What one allocation may see of it."""

    file: CatalogueFile
    allocation: str

    async def instances(self) -> wire.Instances | None:
        """Waits a moment for them, since a new task may be quicker than the agent."""
        for _ in range(_LOOKS):
            askers, services = self.file.current()
            if services is not None and self.allocation in askers:
                return services.get(askers[self.allocation], {})
            await asyncio.sleep(_LOOK_INTERVAL_S)
        return None


def answer(query: dns.message.Message, services: Instances | None, *, tcp: bool) -> bytes:
    """`services` is None while the catalogue is unknown, which is not the same as empty."""
    if services is None:
        return answers.error(query, dns.rcode.SERVFAIL)
    question, response = query.question[0], answers.empty_response(query)
    response.flags |= dns.flags.AA
    labels = question.name.relativize(DOMAIN).labels
    name = b".".join(labels).decode(errors="surrogateescape").lower()
    if not (instances := _look_up(name, services)):
        response.set_rcode(dns.rcode.NOERROR if _BRANCH.fullmatch(name) else dns.rcode.NXDOMAIN)
    elif question.rdclass == dns.rdataclass.IN:
        _fill(response, random.sample(instances, len(instances)), answers.reply_limit(query, tcp))
    if tcp:
        response.flags &= ~dns.flags.TC
    return response.to_wire(max_size=answers.reply_limit(query, tcp))


def _look_up(name: str, services: Instances) -> list[Instance]:
    if match := _ADDRESS.fullmatch(name):
        return [Instance(str(ipaddress.ip_address(bytes.fromhex(match["hex"]))), 0, "", ())]
    if match := _UNDERSCORED.fullmatch(name):
        tag = None if match["tag"] == "tcp" else match["tag"]
    elif match := _PLAIN.fullmatch(name):
        tag = match["tag"]
    else:
        return []
    return [
        each
        for each in services.get(match["name"], ())
        if match["datacenter"] in (None, each.datacenter) and tag in (None, *each.tags)
    ]


def _fill(response: dns.message.Message, instances: Sequence[Instance], limit: int) -> None:
    question = response.question[0]
    room = limit - len(response.to_wire())
    # Instances may share an address, and so a record.
    seen = set()
    for instance in instances:
        for section, name, record in _records(question, instance, response):
            if (name, record) in seen:
                continue
            seen.add((name, record))
            owner_bytes = 2 if name == question.name else len(name.to_digestable())
            room -= owner_bytes + 10 + len(record.to_digestable())
            if room < 0:
                response.flags |= dns.flags.TC
                return
            section.append(dns.rrset.from_rdata(name, 0, record))


def _records(
    question: dns.rrset.RRset, instance: Instance, response: dns.message.Message
) -> list[tuple[list[dns.rrset.RRset], dns.name.Name, dns.rdata.Rdata]]:
    address = _address(instance.address)
    if question.rdtype != dns.rdatatype.SRV:
        if address and question.rdtype in (_KINDS[address.version], dns.rdatatype.ANY):
            return [(response.answer, question.name, _address_record(address))]
        return []
    if not (address or _HOST_NAME.fullmatch(instance.address)):
        return []
    target = dns.name.from_text(
        f"{address.packed.hex()}.addr.consul" if address else instance.address
    )
    service = dns.rdata.from_text("IN", "SRV", f"1 1 {instance.port} {target}")
    extra = [(response.additional, target, _address_record(address))] if address else []
    return [(response.answer, question.name, service), *extra]


def _address(text: str) -> _Address | None:
    try:
        return ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None


def _address_record(address: _Address) -> dns.rdata.Rdata:
    return dns.rdata.GenericRdata(dns.rdataclass.IN, _KINDS[address.version], address.packed)
