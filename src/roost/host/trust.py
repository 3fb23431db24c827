"""The machine's certificate authorities, which are read only when something is dialled over TLS.

Give aiohttp one of these, never `ssl=True`: `cli.daemon.loading` has kept it from reading them.
"""

import ssl
from functools import cache


@cache
def machine_trust() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


def trust_for(url: str, own: ssl.SSLContext | None = None) -> ssl.SSLContext | bool:
    """aiohttp's `ssl` for a request that follows no redirect: `own`, or else the machine's."""
    return own or url.lower().startswith("http:") or machine_trust()
