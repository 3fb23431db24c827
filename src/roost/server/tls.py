"""A server's certificate, kept current while it serves.

It comes from the cluster's own authority, from the operator's, or ready-made from files. Whatever
it comes from is watched. A new certificate is used only once a handshake with it has succeeded,
so a bad file leaves the last good one in service.
"""

import fcntl
import logging
import secrets
import socket
import ssl
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from roost.host import trust
from roost.host.errors import StartupError
from roost.model.commands import AddKey, Refused
from roost.model.credentials import Authority
from roost.server import x509
from roost.server.authority import OwnAuthority
from roost.server.config import ServerConfig
from roost.server.keyring import Keyring
from roost.server.loop import Server
from roost.server.watches import Topic

AUTHORITY_FILE = "ca.pem"
CERTIFICATE_LIFE = timedelta(days=3)
RENEWAL_AGE = timedelta(days=1)
LOOK_INTERVAL_S = 2.0

_USUAL_NAMES = ("server.global.nomad", "localhost", "127.0.0.1", "::1")
_WILDCARDS = ("0.0.0.0", "::")
_WARNING_TIME = timedelta(days=14)
_MOST_FILE_BYTES = 2**20
_SIOCGIFADDR = 0x8915
_AUTHORITIES = (Topic("authorities"),)

_log = logging.getLogger(__name__)

_Source = Authority | dict[Path, bytes]


_NOT_TLS = ("HTTP_REQUEST", "WRONG_VERSION_NUMBER")  # OpenSSL knows only some methods by sight.
_PLAIN_TEXT = b"This server speaks TLS: use https://, and set ROOST_CACERT or NOMAD_CACERT.\n"
_PLAIN_ANSWER = (
    b"HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n"
    b"Content-Length: %d\r\n\r\n%s" % (len(_PLAIN_TEXT), _PLAIN_TEXT)
)


class _Unusable(Exception):
    pass


class Tls:
    def __init__(
        self, config: ServerConfig, address: str, server: Server, keyring: Keyring
    ) -> None:
        self.serving = SwitchingContext(ssl.PROTOCOL_TLS_SERVER)
        self.trusting = SwitchingContext(ssl.PROTOCOL_TLS_CLIENT)  # For dialling the other servers.
        self.authority_pem = b""
        self.own = OwnAuthority(server, keyring)
        self.is_operators = config.tls.ca is not None  # Then `own` is not in use.
        self.authority_file = config.data_dir / AUTHORITY_FILE
        self._config, self._server, self._keyring = config, server, keyring
        self._url = urlsplit(address)
        self._host = self._url.hostname or config.host
        self._source: _Source | None = None
        self._published = b""
        self._made = datetime.now(UTC)

    def log_usage(self) -> None:
        url = self._url
        if self._host in _WILDCARDS:
            url = url._replace(netloc=f"{socket.gethostname()}:{url.port}")
        _log.info(
            "to use it: export ROOST_ADDR=%s ROOST_CACERT=%s (for `nomad`, NOMAD_ADDR and "
            "NOMAD_CACERT)",
            url.geturl(),
            self.authority_file,
        )
        _log.info(
            "to add a node: `roost join-token create`, and on that machine "
            "`roost node --server %s --join TOKEN --data-dir FOLDER`",
            url.geturl(),
        )

    async def start(self) -> None:
        """Returns once there is a certificate. A standby may have to wait for its leader."""
        try:
            await self._look()
            if self._source is None:
                _log.info("waiting for the leader to make the cluster's authority")
            while self._source is None:
                await self._pause()
                await self._look()
        except _Unusable as error:
            raise StartupError(str(error)) from None

    async def keep_current(self) -> None:
        """Runs until it is cancelled."""
        complaint = ""
        while True:
            await self._pause()
            try:
                await self._look()
                complaint = ""
            except _Unusable as error:
                if str(error) != complaint:
                    _log.error("%s; the last certificate stays in use", complaint := str(error))

    async def _pause(self) -> None:
        watches = self._server.watches
        await watches.wait(_AUTHORITIES, watches.index_of(_AUTHORITIES), LOOK_INTERVAL_S)

    async def _look(self) -> None:
        source = self._operators_files() or await self._own_authority()
        now = datetime.now(UTC)
        # A clock that was set back would leave the certificate in the future.
        if source is None or (source == self._source and abs(now - self._made) < RENEWAL_AGE):
            return
        identity, authority_pem = self._certify(source, now)
        successor = source.successor if isinstance(source, Authority) else None
        try:
            self._adopt(identity, authority_pem)
            self._publish(authority_pem + (successor.certificate.encode() if successor else b""))
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", None) or error.reason
            raise _Unusable(f"nodes could not verify this server: {cause}") from None
        except OSError as error:
            raise _Unusable(f"cannot write in {self._config.data_dir}: {error.strerror}") from None
        self._source, self._made = source, now
        given = identity.chain if self._config.tls.cert else identity.chain[1:]
        for each in (*given, *x509.read_certificates(authority_pem)):
            if (end := each.not_valid_after_utc) < now + _WARNING_TIME:
                _log.warning("the certificate %s expires at %s", each.subject.rfc4514_string(), end)
                break

    def _operators_files(self) -> dict[Path, bytes]:
        given, contents = self._config.tls, {}
        for path in filter(None, (given.ca, given.ca_key, given.cert, given.key)):
            with _blaming(path), path.open("rb") as file:
                contents[path] = file.read(_MOST_FILE_BYTES)
        return contents

    async def _own_authority(self) -> Authority | None:
        server = self._server
        if server.leads and not server.state.authorities:
            with _blaming("the cluster's key"):
                spare = self._keyring.new_key()
                if fault := self._keyring.fault(server.state.cluster):
                    raise Refused(fault)
            with suppress(Refused):  # It no longer leads, and the next leader will see to it.
                if not server.state.cluster.keyring:
                    await server.execute(AddKey(spare))
                await self.own.found()
        return next(iter(server.state.authorities), None)

    def _certify(self, source: _Source, now: datetime) -> tuple[x509.Identity, bytes]:
        """This server's identity, and what its clients are to trust."""
        given = self._config.tls
        if isinstance(source, Authority):
            with _blaming("the cluster's authority"):
                roots = x509.read_certificates(source.certificate.encode())
                issuer = self.own.issuer(source)
        elif given.ca and (key_file := given.ca_key or given.key):
            with _blaming(given.ca):
                roots = chain = x509.read_certificates(source[given.ca])
            if given.cert:
                with _blaming(given.cert):
                    chain = x509.read_certificates(source[given.cert])
            with _blaming(key_file):
                issuer = x509.read_identity(chain, source[key_file])
            if given.cert:
                return issuer, x509.certificates_pem(roots)
        else:
            raise _Unusable("--tls-ca needs --tls-ca-key, or --tls-cert and --tls-key")
        with _blaming("this server's names"):
            identity = x509.issue(issuer, self._names(), now, CERTIFICATE_LIFE)
        return identity, x509.certificates_pem(roots)

    def _adopt(self, identity: x509.Identity, authority_pem: bytes) -> None:
        serving = serving_context(identity, self._config.data_dir)
        trusting = trust.trusting(pem=authority_pem.decode())
        # Of a ready certificate's names, only the operator knows which one nodes dial.
        is_named = self._host not in _WILDCARDS and (self._config.advertise or self._config.store)
        trusting.check_hostname = bool(is_named)
        rehearse(serving, trusting, self._host if is_named else None)
        trusting.check_hostname = True
        self.serving.current, self.trusting.current = serving, trusting
        self.authority_pem = authority_pem

    def _publish(self, pem: bytes) -> None:
        if pem != self._published:
            unfinished = self.authority_file.with_suffix(".new")
            unfinished.write_bytes(pem)
            unfinished.replace(self.authority_file)
            if self._published:
                _log.warning("the authority has changed; clients need %s anew", self.authority_file)
            self._published = pem

    def _names(self) -> Sequence[str]:
        config = self._config
        own = _machines_names() if config.host in _WILDCARDS else (config.host,)
        names = dict.fromkeys((self._host, *own, *config.tls.names, *_USUAL_NAMES))
        return [each for each in names if each not in _WILDCARDS]


def _machines_names() -> Iterator[str]:
    yield socket.gethostname()
    with socket.socket() as probe:
        for _, interface in socket.if_nameindex():
            with suppress(OSError):  # It has no IPv4 address.
                found = fcntl.ioctl(probe, _SIOCGIFADDR, interface.encode().ljust(40, b"\0"))
                yield socket.inet_ntoa(found[20:24])


@contextmanager
def _blaming(what: object) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, Refused) as error:
        cause = getattr(error, "strerror", None) or error
        raise _Unusable(f"cannot use {what} for TLS: {cause}") from None


class SwitchingContext(ssl.SSLContext):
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


def rehearse(serving: ssl.SSLContext, trusting: ssl.SSLContext, name: str | None) -> None:
    """Shake hands in memory. Raises SSLError if a node that dials `name` would not."""
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(back, there, server_hostname=name)
    server = serving.wrap_bio(there, back, server_side=True)
    for side in (client, server) * 2:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()
