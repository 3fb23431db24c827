"""Puts skopeo's complaints about a registry into plain words."""

import json
import re

from roost.node.images.errors import ImageError, LoginRefused
from roost.node.images.logins import basic_credentials
from roost.node.images.names import Name
from roost.node.images.request import Login

_STATUS = r"(?:status|statuscode|http|code|registry|blob):? "
_REFUSED = re.compile(
    rf"unauthorized|denied: |is denied|authentication required|invalid username|{_STATUS}40[13]\b",
    re.IGNORECASE,
)
_CAUSES = [
    # The pattern, the words, and whether it may pass.
    (
        "HTTP response to HTTPS client",
        "the registry {registry} speaks plain HTTP, and this node does not list it as insecure",
        False,
    ),
    ("x509: (.*)", "the certificate of the registry {registry} is not trusted: {0}", False),
    ("source image rejected: (.*)", "this node's signature policy rejects it: {0}", False),
    (
        f"toomanyrequests|too many requests|{_STATUS}429",
        "the registry {registry} is limiting this node's rate of pulls",
        True,
    ),
    (rf"{_STATUS}(5\d\d)\b", "the registry {registry} failed with HTTP status {0}", True),
    (
        "(connection refused|connection reset|no such host|network is unreachable|no route to host"
        "|i/o timeout|handshake timeout|server misbehaving|failure in name resolution"
        "|unexpected EOF)",
        "the registry {registry} cannot be reached: {0}",
        True,
    ),
    ("digest did not match", "the registry {registry} sent a damaged layer", True),
    ("blob unknown|fetching blob.* 404", "the registry {registry} lacks one of its layers", False),
    (
        f"manifest unknown|name unknown|not found|{_STATUS}404",
        "it was not found in the registry {registry}; check its name and tag",
        False,
    ),
]


def explain(complaint: str, name: Name, login: Login | None, whose: str) -> ImageError:
    """`whose` login it was: "the job's" or "the node's"."""
    complaint = re.sub(
        r'^(Error parsing image name "\S+"|initializing source \S+): ', "", complaint
    )
    # The image's own name must not pass for a cause.
    cause = re.sub(r'reading manifest \S+ in \S+|"https?://\S+', "", complaint)
    for pattern, words, transient in _CAUSES:
        if found := re.search(pattern, cause, re.IGNORECASE):
            message = words.format(*found.groups(), registry=name.registry)
            return ImageError(_without_secrets(message, login), transient=transient)
    if not _REFUSED.search(cause):
        return ImageError(f"skopeo failed: {_without_secrets(complaint, login)}", transient=True)
    # Many registries answer alike for what is private and what does not exist.
    if login is None:
        return LoginRefused(f"the registry {name.registry} wants a login, or has no such image")
    return LoginRefused(f"the registry {name.registry} refused {whose} login, or has no such image")


def _without_secrets(text: str, login: Login | None) -> str:
    """A registry may repeat what it was sent, and the addresses of its layers are often signed."""
    if login:
        for secret in filter(
            None, (basic_credentials(login), login.password, login.identity_token)
        ):
            for form in (secret, json.dumps(secret, ensure_ascii=False)[1:-1]):
                text = text.replace(form, "<hidden>")
    return re.sub(r'(https?://[^\s"?]+)\?[^\s"]+', r"\1", text)
