"""Trust in certificate authorities. The machine's are read only when something is dialled over TLS.

Give aiohttp one of these, never `ssl=True`: `cli.daemon.loading` has kept it from reading them.
"""

import ssl
from functools import cache
from pathlib import Path


def trusting(file: Path | None = None, pem: str = "") -> ssl.SSLContext:
    """In these authorities, or else in the machine's. Raises OSError."""
    context = ssl.create_default_context(cafile=file, cadata=pem or None)  # noqa: TID251
    # Python 3.13 turns this on, and then refuses an authority made by plain `openssl req -x509`.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


@cache
def machine_trust() -> ssl.SSLContext:
    context = trusting()
    context.set_alpn_protocols(["http/1.1"])
    return context


def trust_for(url: str, own: ssl.SSLContext | None = None) -> ssl.SSLContext | bool:
    """aiohttp's `ssl` for a request that follows no redirect: `own`, or else the machine's."""
    return own or url.lower().startswith("http:") or machine_trust()
