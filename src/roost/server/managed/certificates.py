"""Mutual TLS for etcd, under an authority that vouches for nothing else.

So no certificate of the API's reaches etcd, and the API's authority can change without it. Every
server has this one's key, since any may be the leader that admits the next.
"""

from datetime import UTC, datetime

from cryptography.hazmat.primitives import serialization

from roost.host.data_folder import write_secret
from roost.host.errors import StartupError
from roost.server import x509
from roost.server.managed.folder import StoreFolder


def new_authority(cluster_id: str) -> str:
    key, chain = x509.new_authority(f"{cluster_id} etcd", datetime.now(UTC))
    return x509.certificates_pem(chain).decode() + _key_pem(key)


def keep_authority(folder: StoreFolder, pem: str) -> None:
    authority = x509.read_identity(x509.read_certificates(pem.encode()), pem.encode())
    with folder.writing():
        folder.path.mkdir(mode=0o700)
        write_secret(folder.authority, x509.certificates_pem(authority.chain).decode())
        write_secret(folder.authority_key, _key_pem(authority.key))


def kept_authority(folder: StoreFolder) -> str:
    try:
        return folder.authority.read_text() + folder.authority_key.read_text()
    except OSError as error:
        raise StartupError(f"cannot read {error.filename}: {error.strerror}") from None


def certify(folder: StoreFolder, host: str) -> None:
    """The certificate does not expire, which would protect nothing beside its authority's key."""
    pem = kept_authority(folder).encode()
    try:
        authority = x509.read_identity(x509.read_certificates(pem), pem)
    except ValueError as error:
        raise StartupError(f"cannot use the authority in {folder.path}: {error}") from None
    names, now = dict.fromkeys((host, "127.0.0.1")), datetime.now(UTC)
    member = x509.issue(authority, names, now, x509.AUTHORITY_LIFE, is_client=True)
    with folder.writing():
        write_secret(folder.certificate, x509.certificates_pem(member.chain[:1]).decode())
        write_secret(folder.key, _key_pem(member.key))


def _key_pem(key: x509.Key) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
