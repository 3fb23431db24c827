"""One connection to one server: through a proxy or not, with TLS or not.

It uses the standard library's `http.client`, which is quick to import and follows no redirect, so
the token goes only where it was meant to. Proxies are honoured, except for loopback.
"""

import base64
import functools
import http.client
import ssl
from urllib.parse import SplitResult, unquote, urlsplit

from roost.cli.cluster import authority_file, is_loopback, tls_server_name
from roost.cli.command import Failure
from roost.cli.output import printable

ERRORS = (OSError, ValueError, http.client.HTTPException)

# OpenSSL's codes for a certificate's dates, and for its names.
_OUT_OF_DATE, _MISNAMED = (9, 10), (62, 64)


def connect(address: str, timeout_s: float) -> http.client.HTTPConnection:
    """Raises one of ERRORS."""
    url = urlsplit(address)
    port = url.port or (443 if url.scheme == "https" else 80)
    if proxy := _proxy_for(url):
        connection = http.client.HTTPConnection(proxy.hostname or "", proxy.port or 80, timeout_s)
        login = unquote(proxy.netloc.rpartition("@")[0]).encode()
        basic = {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}
        connection.set_tunnel(url.hostname or "", port, headers=basic if login else None)
    else:
        connection = http.client.HTTPConnection(url.hostname or "", port, timeout_s)
    connection.auto_open = False  # It would come back without TLS.
    context = trust() if url.scheme == "https" else None
    connection.connect()
    if context:
        name = tls_server_name() or url.hostname
        connection.sock = context.wrap_socket(connection.sock, server_hostname=name)
    return connection


@functools.cache
def trust() -> ssl.SSLContext:
    """In the authority that the environment names, or else in the machine's."""
    path = authority_file()
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise Failure(f"cannot use the authority in {printable(str(path))}: {why}") from None


def tls_complaint(address: str, error: Exception) -> str | None:
    """What to do about a failure that waiting will not mend."""
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = printable(error.verify_message.rstrip("."))
        return f"cannot trust the server at {address} ({cause}); {_remedy(error.verify_code)}"
    reason = error.reason if isinstance(error, ssl.SSLError) else None
    if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return f"the server at {address} does not use TLS; begin its address with http://"
    return None


def cause_of(error: Exception) -> str:
    if isinstance(error, http.client.IncompleteRead):
        return "its answer was cut short"
    return printable(getattr(error, "strerror", None) or str(error))


def _remedy(code: int) -> str:
    if code in _OUT_OF_DATE:
        return "check this machine's clock, and the certificate's dates"
    if code in _MISNAMED:
        return (
            "set ROOST_TLS_SERVER_NAME to a name that its certificate has, such as "
            "server.global.nomad, or start the server with --tls-name"
        )
    right = "a copy of ca.pem from that server's data folder"
    if path := authority_file():
        return f"{printable(str(path))} is another authority, so set ROOST_CACERT to {right}"
    return f"set ROOST_CACERT to the path of {right}"


def _proxy_for(url: SplitResult) -> SplitResult | None:
    if is_loopback(url.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(url.netloc):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")
