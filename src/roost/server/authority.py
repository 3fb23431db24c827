"""The authority that a cluster makes for itself: founding it, opening it and replacing it.

Its private key is in the journal, encrypted with a data key. This imports `cryptography`, so only
a server that has an authority imports this.
"""

from datetime import UTC, datetime

from roost.model.commands import FoundAuthority, NotFound, Receipt
from roost.model.credentials import Authority, Successor
from roost.model.rotation import PrepareAuthority, SwitchAuthority
from roost.model.variable import WrappedKey
from roost.server import x509
from roost.server.keyring import Keyring
from roost.server.loop import Server


class OwnAuthority:
    def __init__(self, server: Server, keyring: Keyring) -> None:
        self._server, self._keyring = server, keyring

    @property
    def record(self) -> Authority:
        for authority in self._server.state.authorities:
            return authority
        raise NotFound("this cluster has no authority of its own")

    @property
    def needs_notice(self) -> bool:
        """Whether clients written in Go must be given its successor before that is used."""
        return x509.limits_path_length(*x509.read_certificates(self.record.certificate.encode()))

    async def found(self) -> None:
        made = self._sealed(x509.new_authority(self._server.state.cluster.id, datetime.now(UTC)))
        await self._server.execute(FoundAuthority(made.certificate, made.key_id, made.sealed))

    def issuer(self, authority: Authority) -> x509.Identity:
        """Its chain is the bridges, if any: a client that met the root itself would stop there."""
        identity = self._opened(authority)
        bridges = "".join(authority.bridges).encode()
        return identity._replace(chain=x509.read_certificates(bridges)) if bridges else identity

    async def prepare(self) -> Receipt:
        (current,) = x509.read_certificates(self.record.certificate.encode())
        successor = self._sealed(x509.successor_of(current, datetime.now(UTC)))
        return await self._server.execute(PrepareAuthority(successor))

    async def rotate(self) -> Receipt:
        while (new := self.record.successor) is None:
            await self.prepare()
        old = self.record
        bridge = x509.bridge(self._opened(old), self._opened(new), datetime.now(UTC))
        pem = x509.certificates_pem([bridge]).decode()
        return await self._server.execute(SwitchAuthority(old.certificate, new.certificate, pem))

    def resealed(self, sealed: bytes, key_id: str, new: WrappedKey) -> bytes:
        key = x509.read_key(sealed, self._password(key_id))
        return x509.sealed_key_pem(key, self._password(new.id))

    def _sealed(self, identity: x509.Identity) -> Successor:
        key_id = self._server.state.cluster.keyring[-1].id
        sealed = x509.sealed_key_pem(identity.key, self._password(key_id))
        return Successor(x509.certificates_pem(identity.chain).decode(), key_id, sealed)

    def _opened(self, stored: Authority | Successor) -> x509.Identity:
        chain = x509.read_certificates(stored.certificate.encode())
        return x509.read_identity(chain, stored.sealed, self._password(stored.key_id))

    def _password(self, key_id: str) -> bytes:
        (key,) = (each for each in self._server.state.cluster.keyring if each.id == key_id)
        return self._keyring.unwrap(key).hex().encode()
