"""Hashes, UUIDs and decryption. `bcrypt` and `uuidv4` give a new result at each reading."""

import hashlib
import uuid

from roost.formats.hcl.conversion import as_integer, as_string
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.encoding import as_bytes, as_text, from_base64
from roost.formats.hcl.functions.signature import Context, Function
from roost.model.problem import quoted

_NAMESPACES = {
    "dns": uuid.NAMESPACE_DNS,
    "url": uuid.NAMESPACE_URL,
    "oid": uuid.NAMESPACE_OID,
    "x500": uuid.NAMESPACE_X500,
}
_BCRYPT_COSTS = range(4, 32)
_BCRYPT_BYTES = 72
_STEPS_PER_BCRYPT_ROUND = 60
_MAX_RSA_BITS = 8192


def _digest(algorithm: str) -> Function:
    return Function(
        lambda content: hashlib.new(algorithm, content, usedforsecurity=False).hexdigest(), as_bytes
    )


def _uuidv5(namespace: str, name: str) -> str:
    try:
        return str(uuid.uuid5(_NAMESPACES.get(namespace) or uuid.UUID(namespace), name))
    except ValueError:
        raise HclError(f"expected dns, url, oid, x500 or a UUID, not {quoted(namespace)}") from None


def _bcrypt(context: Context, password: bytes, cost: int = 10) -> str:
    import bcrypt

    if cost not in _BCRYPT_COSTS:
        raise HclError(f"the cost must be from {_BCRYPT_COSTS[0]} to {_BCRYPT_COSTS[-1]}")
    if len(password) > _BCRYPT_BYTES:
        raise HclError(f"the password is longer than {_BCRYPT_BYTES} bytes")
    context.budget.spend(_STEPS_PER_BCRYPT_ROUND << cost)
    return bcrypt.hashpw(password, bcrypt.gensalt(cost, prefix=b"2a")).decode()


def _rsadecrypt(context: Context, ciphertext: str, pem: bytes) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import padding, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    # Loading tests the key's primes, which takes far longer than decrypting does.
    if len(pem) > _MAX_RSA_BITS:
        raise HclError(f"the key passes the limit of {_MAX_RSA_BITS} bits")
    context.budget.spend(len(pem) ** 3 // 200_000)
    try:
        key = load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise HclError("expected an unencrypted RSA private key in PEM form")
    try:
        return as_text(key.decrypt(from_base64(ciphertext), padding.PKCS1v15()))
    except ValueError:
        raise HclError("this key does not decrypt this text") from None


FUNCTIONS = {
    "bcrypt": Function(_bcrypt, as_bytes, optional=[as_integer], takes_context=True),
    "md5": _digest("md5"),
    "rsadecrypt": Function(_rsadecrypt, as_string, as_bytes, takes_context=True),
    "sha1": _digest("sha1"),
    "sha256": _digest("sha256"),
    "sha512": _digest("sha512"),
    "uuidv4": Function(lambda: str(uuid.uuid4())),
    "uuidv5": Function(_uuidv5, as_string, as_string, cost=3),
}
