"""Functions of IPv4 and IPv6 address ranges."""

import ipaddress
from collections.abc import Iterator

from roost.formats.hcl.conversion import as_integer, as_string, as_whole_number
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.signature import Function
from roost.formats.hcl.values import Seq, Value
from roost.model.problem import quoted

_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def _as_network(value: Value) -> _Network:
    text = as_string(value)
    try:
        if text.partition("/")[2].isdigit():
            return ipaddress.ip_network(text, strict=False)
    except ValueError:
        pass
    raise HclError(f'expected a range such as "10.0.0.0/16", not {quoted(text)}')


def _cidrhost(network: _Network, number: int) -> str:
    if not -network.num_addresses <= number < network.num_addresses:
        raise HclError(f"{network} has no host number {number}")
    return str(network[number])


def _subnet_size(network: _Network, bits: int) -> int:
    if not 0 <= bits <= network.max_prefixlen - network.prefixlen:
        raise HclError(f"cannot lengthen the prefix of {network} by {bits} bits")
    return network.num_addresses >> bits


def _cidrsubnet(network: _Network, bits: int, number: int) -> str:
    offset = number * _subnet_size(network, bits)
    if not 0 <= offset < network.num_addresses:
        raise HclError(f"{network} has no room for subnet number {number} of {bits} more bits")
    return f"{network[offset]}/{network.prefixlen + bits}"


def _consecutive(network: _Network, lengths: tuple[int, ...]) -> Iterator[str]:
    used = 0
    for bits in lengths:
        size = _subnet_size(network, bits)
        number = -(-used // size)
        yield _cidrsubnet(network, bits, number)
        used = (number + 1) * size


def _cidrsubnets(network: _Network, *lengths: int) -> Seq:
    return Seq(_consecutive(network, lengths), "list")


FUNCTIONS = {
    "cidrhost": Function(_cidrhost, _as_network, as_whole_number, cost=10),
    "cidrnetmask": Function(lambda network: str(network.netmask), _as_network, cost=10),
    "cidrsubnet": Function(_cidrsubnet, _as_network, as_integer, as_whole_number, cost=10),
    "cidrsubnets": Function(_cidrsubnets, _as_network, rest=as_integer, cost=10),
}
