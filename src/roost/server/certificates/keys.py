"""Making routing's keys, and sealing a certificate with what the core must know of it."""

from datetime import UTC, datetime

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from josepy.json_util import encode_b64jose
from josepy.jwk import JWKEC

from roost.model.record import SECOND
from roost.model.routing.records import Issued, Keys, NewKeys, Routing, certificate_path
from roost.model.variable import WrappedKey
from roost.server.keyring import Keyring
from roost.server.x509 import Identity, Key, certificates_pem, new_authority


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_pem(key: Key) -> bytes:
    form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, plain)


def new_keys(keyring: Keyring, key: WrappedKey, cluster_id: str) -> NewKeys:
    account, authority = new_key(), new_authority(f"routing {cluster_id}", datetime.now(UTC))
    plain = msgspec.json.encode(Keys(key_pem(account).decode(), key_pem(authority.key).decode()))
    return NewKeys(
        key.id,
        keyring.seal(key, Routing.namespace, Routing.path, plain),
        encode_b64jose(JWKEC(key=account).thumbprint()),
        certificates_pem(authority.chain).decode(),
    )


def sealed(keyring: Keyring, key: WrappedKey, identity: Identity, issuer: str) -> Issued:
    """Without an issuer it is an operator's own. Raises ValueError."""
    leaf = identity.chain[0]
    found = (e.value for e in leaf.extensions if isinstance(e.value, x509.SubjectAlternativeName))
    listed = (name for each in found for name in each)
    kinds = (x509.DNSName, x509.IPAddress)
    names = tuple(str(each.value).lower() for each in listed if isinstance(each, kinds))
    if not names:
        raise ValueError("it names no host in a subjectAltName, which is all that clients read")
    id = names[0] if issuer else f"own:{names[0]}"
    plain = key_pem(identity.key) + certificates_pem(identity.chain)
    return Issued(
        id=id,
        names=names,
        issuer=issuer,
        serial=f"{leaf.serial_number:x}-{leaf.signature[-8:].hex()}",
        valid_from_ns=int(leaf.not_valid_before_utc.timestamp()) * SECOND,
        expires_ns=min(int(leaf.not_valid_after_utc.timestamp()) * SECOND, 2**63 - 1),
        key_id=key.id,
        sealed=keyring.seal(key, "", certificate_path(id), plain),
    )
