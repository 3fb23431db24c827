"""Trust in a server's certificate. Only a command that needs TLS imports this, which is slow."""

import functools
import ssl
from pathlib import Path

from roost.cli.cluster import clusters_file
from roost.cli.command import Failure
from roost.cli.output import printable
from roost.host.trust import trusting

# OpenSSL's codes for a certificate's dates, and for its names.
_OUT_OF_DATE, _MISNAMED = (9, 10), (62, 64)


@functools.cache
def trust(path: Path | None) -> ssl.SSLContext:
    """In the authority in that file, or else in the machine's."""
    try:
        return trusting(path)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise Failure(f"cannot use the authority in {printable(str(path))}: {why}") from None


def tls_complaint(address: str, error: Exception, ca_file: Path | None) -> str | None:
    """What to do about a failure that waiting will not mend."""
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = printable(error.verify_message.rstrip("."))
        remedy = _remedy(error.verify_code, ca_file)
        return f"cannot trust the server at {address} ({cause}); {remedy}"
    reason = error.reason if isinstance(error, ssl.SSLError) else None
    if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return f"the server at {address} does not use TLS; begin its address with http://"
    return None


def _remedy(code: int, path: Path | None) -> str:
    if code in _OUT_OF_DATE:
        return "check this machine's clock, and the certificate's dates"
    if code in _MISNAMED:
        return (
            "set ROOST_TLS_SERVER_NAME to a name that its certificate has, such as "
            "server.global.nomad, or start the server with --tls-name"
        )
    right = "a copy of ca.pem from that server's data folder"
    if path and path.is_relative_to(clusters_file().parent):
        return f"{printable(str(path))} is another authority, so replace it with {right}"
    if path:
        return f"{printable(str(path))} is another authority, so set ROOST_CACERT to {right}"
    return f"set ROOST_CACERT to the path of {right}"
