"""Why a node has no server, as a sentence for its operator."""

import os

import aiohttp


class LinkError(Exception):
    """Trying again, or another server, may help."""


class Rejected(LinkError):
    """The server answers, but it and this node do not belong together."""


class Cloned(Rejected):
    """Another agent is this node, and is alive."""


class Misconfigured(Rejected):
    """The node's token or its trust does not fit the server."""


def unreachable(server: str, error: Exception) -> LinkError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
        return Misconfigured(
            f"this node does not trust the certificate of {server} ({reason}); if that is its "
            "cluster, give it a join token with --join, or the authority with --ca-file"
        )
    return LinkError(f"cannot reach the server at {server}: {_cause(error)}")


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS failed ({getattr(error.os_error, 'reason', error)}); does it serve plain HTTP?"
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "it hung up"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return str(error) or "it does not answer"
