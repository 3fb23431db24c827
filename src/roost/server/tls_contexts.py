"""TLS contexts whose certificates can be exchanged while they are in use."""

import secrets
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from roost.server import x509

_NOT_TLS = ("HTTP_REQUEST", "WRONG_VERSION_NUMBER")  # OpenSSL knows only some methods by sight.
_PLAIN_TEXT = b"This server speaks TLS: use https://, and set ROOST_CACERT or NOMAD_CACERT.\n"
_PLAIN_ANSWER = (
    b"HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n"
    b"Content-Length: %d\r\n\r\n%s" % (len(_PLAIN_TEXT), _PLAIN_TEXT)
)


class Switch(ssl.SSLContext):
    """Hands each new connection to `current`, since a context cannot unlearn a certificate."""

    current: ssl.SSLContext

    def wrap_bio(
        self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO, *args: Any, **named: Any
    ) -> ssl.SSLObject:
        connection = self.current.wrap_bio(incoming, outgoing, *args, **named)
        if isinstance(connection, _Accepted):
            connection.outgoing = outgoing
        return connection


class _Accepted(ssl.SSLObject):
    """Answers plain HTTP with a sentence, where OpenSSL would only hang up."""

    outgoing: ssl.MemoryBIO | None = None

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLError as error:
            if self.outgoing is None or getattr(error, "reason", "") not in _NOT_TLS:
                raise
            self.outgoing.read()  # An alert, which would spoil the answer.
            self.outgoing.write(_PLAIN_ANSWER)
            self.outgoing = None
            raise ssl.SSLWantReadError from None  # Which has the event loop send that.


def serving_context(identity: x509.Identity, scratch: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sslobject_class = _Accepted
    password = secrets.token_hex().encode()  # Python loads a key only from a file.
    with tempfile.NamedTemporaryFile(dir=scratch) as file:
        file.write(x509.certificates_pem(identity.chain))
        file.write(x509.sealed_key_pem(identity.key, password))
        file.flush()
        context.load_cert_chain(file.name, password=password)
    return context


def trusting_context(authority_pem: bytes) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=authority_pem.decode())


def rehearse(serving: ssl.SSLContext, trusting: ssl.SSLContext, name: str | None) -> None:
    """Shake hands in memory. Raises SSLError if a node that dials `name` would not."""
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(back, there, server_hostname=name)
    server = serving.wrap_bio(there, back, server_side=True)
    for side in (client, server) * 2:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()
