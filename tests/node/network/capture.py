"""What a link carries, as tcpdump would see it."""

import socket
from contextlib import contextmanager, suppress

_EVERY_PROTOCOL, _SO_RCVBUFFORCE, _IPV4 = 3, 33, b"\x08\x00"


@contextmanager
def capture(link, make_socket=socket.socket):
    """Gives a list, which after the block has each IPv4 packet."""
    packets = []
    with make_socket(socket.AF_PACKET, socket.SOCK_RAW) as tap:
        tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 2**27)
        tap.bind((link, _EVERY_PROTOCOL))
        yield packets
        tap.setblocking(False)
        with suppress(BlockingIOError):
            while frame := tap.recv(2**17):
                packets += [frame[14:]] if frame[12:14] == _IPV4 else []


def shows(packets, text):
    return any(text in each for each in packets)


def udp_ports(packets):
    """Those that datagrams were sent to."""
    udp = (each for each in packets if each[9] == socket.IPPROTO_UDP and not is_fragment(each))
    return {int.from_bytes(each[22:24]) for each in udp}


def is_fragment(packet):
    return bool(int.from_bytes(packet[6:8]) & 0x3FFF)
