"""Making and reading certificates. It is slow to import, so only a server with TLS does so."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Key = (
    ec.EllipticCurvePrivateKey
    | rsa.RSAPrivateKey
    | ed25519.Ed25519PrivateKey
    | ed448.Ed448PrivateKey
)

# A node that has been off for years must still know its cluster. Expiry would protect nothing,
# since the key never leaves the servers, and would stop everything on a day that nobody noted.
AUTHORITY_LIFE = timedelta(days=36525)
_CLOCK_SKEW = timedelta(days=1)


class Identity(NamedTuple):
    """A key, and its certificate followed by any that vouch for that."""

    key: Key
    chain: Sequence[x509.Certificate]


def new_authority(cluster_id: str, now: datetime) -> Identity:
    return _self_signed(_name(f"Roost {cluster_id}"), now)


def successor_of(authority: x509.Certificate, now: datetime) -> Identity:
    """It has the same name: OpenSSL then does not count its bridge against a path length."""
    return _self_signed(authority.subject, now)


def bridge(old: Identity, new: Identity, now: datetime) -> x509.Certificate:
    """A certificate of the new authority that the old one has signed."""
    return (
        _begin(new.chain[0].subject, new.key, now, now + AUTHORITY_LIFE, is_authority=True)
        .issuer_name(old.chain[0].subject)
        .add_extension(_key_identifier(old), critical=False)
        .sign(old.key, hashes.SHA256())
    )


def limits_path_length(authority: x509.Certificate) -> bool:
    """Release 0.1.0 made such authorities. Go counts a bridge against the limit, and refuses it."""
    constraints = authority.extensions.get_extension_for_class(x509.BasicConstraints)
    return constraints.value.path_length is not None


def _self_signed(name: x509.Name, now: datetime) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _begin(name, key, now, now + AUTHORITY_LIFE, is_authority=True)
        .issuer_name(name)
        .sign(key, hashes.SHA256())
    )
    return Identity(key, [certificate])


def issue(
    authority: Identity,
    names: Iterable[str],
    now: datetime,
    life: timedelta,
    is_client: bool = False,
) -> Identity:
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, *[ExtendedKeyUsageOID.CLIENT_AUTH] * is_client]
    key, issuer = ec.generate_private_key(ec.SECP256R1()), authority.chain[0]
    is_edwards = isinstance(authority.key, ed25519.Ed25519PrivateKey | ed448.Ed448PrivateKey)
    certificate = (
        _begin(_name("Roost server"), key, now, now + life, is_authority=False)
        .issuer_name(issuer.subject)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .add_extension(_key_identifier(authority), critical=False)
        .sign(authority.key, None if is_edwards else hashes.SHA256())
    )
    return Identity(key, [certificate, *authority.chain])


def read_certificates(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        raise ValueError("it holds no certificate in PEM") from None


def read_key(key_pem: bytes, password: bytes | None) -> Key:
    try:
        key = serialization.load_pem_private_key(key_pem, password)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("it holds no unencrypted private key in PEM") from None
    if not isinstance(key, Key):
        raise ValueError("its key is not RSA, ECDSA or EdDSA")
    return key


def read_identity(
    chain: Sequence[x509.Certificate], key_pem: bytes, password: bytes | None = None
) -> Identity:
    key = read_key(key_pem, password)
    own = [each for each in chain if each.public_key() == key.public_key()]
    if not own:
        raise ValueError("its key is not the certificate's")
    return Identity(key, own + [each for each in chain if each not in own])


def certificates_pem(chain: Iterable[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(Encoding.PEM) for each in chain)


def sealed_key_pem(key: Key, password: bytes) -> bytes:
    sealing = serialization.BestAvailableEncryption(password)
    return key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, sealing)


def _begin(
    subject: x509.Name, key: Key, now: datetime, end: datetime, is_authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now.astimezone(UTC) - _CLOCK_SKEW)
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(is_authority, None), True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _key_identifier(authority: Identity) -> x509.AuthorityKeyIdentifier:
    """It must be the one that the authority gives itself, however that was computed."""
    for extension in authority.chain[0].extensions:
        if isinstance(extension.value, x509.SubjectKeyIdentifier):
            return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(extension.value)
    return x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name.encode("idna").decode())
