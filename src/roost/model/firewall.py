"""What a machine's own firewall lets in, and the command that would let in more."""

from roost.model.ports import PortRange
from roost.model.record import Record


class Firewall(Record, frozen=True):
    name: str  # "ufw" or "firewalld".
    open: tuple[PortRange, ...] = ()  # Sorted. Each is open to some callers at least.
    zone: str = ""  # That of firewalld in which the machine's own link is.
    denied: tuple[PortRange, ...] = ()  # By a rule of ufw, which an `allow` must come before.

    def closes(self, span: PortRange) -> bool:
        """A port of both protocols is most often used by one, so either may be open."""
        return not any(self._covers(span, protocol) for protocol in span.protocols)

    def command_for(self, span: PortRange) -> str:
        ports = str(span._replace(protocol=span.protocol or "tcp"))
        if self.name == "ufw":
            verb = "prepend allow" if any(map(span.overlap, self.denied)) else "allow"
            return f"ufw {verb} {ports.replace('-', ':')}"
        command = f"firewall-cmd --zone={self.zone} --add-port={ports}"
        return f"{command} && {command} --permanent"

    def is_open(self, port: int, protocol: str) -> bool:
        return not self.closes(PortRange(port, port, protocol))

    def opening_command(self, port: int, protocol: str) -> str:
        return self.command_for(PortRange(port, port, protocol))

    def _covers(self, span: PortRange, protocol: str) -> bool:
        lacking = span.first
        for each in self.open:
            if protocol in each.protocols and each.first <= lacking <= each.last:
                lacking = each.last + 1
        return lacking > span.last
