"""The options that a label may give a middleware or a service, and their values.

One value of the wrong type makes Traefik refuse its whole configuration, every other job's too. So
only what is listed passes. Left out is all that would have the proxy read a file, or call an
address of the job's choice from the node's own network.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from roost.model.duration import parse_duration
from roost.model.problem import did_you_mean, quoted

_HEADER = re.compile("[A-Za-z0-9_-]{1,100}")


def flag(text: str) -> bool:
    if text.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise ValueError(f"{quoted(text)} is not true or false")
    return text.lower() in ("true", "t", "1")


def number(text: str) -> int:
    if not re.fullmatch("[0-9]{1,15}", text):
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(text)


def items(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


def _duration(text: str) -> str:
    """A number alone is of seconds."""
    return f"{parse_duration(f'{text}s' if text.isdecimal() else text)}ns"


_Options = dict[str, Callable[[str], Any]]


def _of(kind: Callable[[str], Any], names: str) -> _Options:
    return dict.fromkeys(names.split(), kind)


_CLIENT: _Options = {"ipStrategy.depth": number, "ipStrategy.excludedIPs": items}
_SOURCE: _Options = {
    **{f"sourceCriterion.{name}": kind for name, kind in _CLIENT.items()},
    "sourceCriterion.requestHeaderName": str,
    "sourceCriterion.requestHost": flag,
}
_LOGIN: _Options = {"users": items, "realm": str, "headerField": str, "removeHeader": flag}

# A name that ends with a dot is followed by that of a header.
MIDDLEWARES: dict[str, _Options] = {
    "addPrefix": {"prefix": str},
    "basicAuth": _LOGIN,
    "buffering": _of(number, "maxRequestBodyBytes maxResponseBodyBytes")
    | _of(number, "memRequestBodyBytes memResponseBodyBytes"),
    "chain": {"middlewares": items},
    "circuitBreaker": _of(str, "expression")
    | _of(number, "responseCode")
    | _of(_duration, "checkPeriod fallbackDuration recoveryDuration"),
    "compress": _of(number, "minResponseBodyBytes")
    | _of(str, "defaultEncoding")
    | _of(items, "excludedContentTypes includedContentTypes encodings"),
    "digestAuth": _LOGIN,
    "grpcWeb": {"allowOrigins": items},
    "headers": _of(str, "customRequestHeaders. customResponseHeaders. sslProxyHeaders.")
    | _of(str, "customFrameOptionsValue customBrowserXSSValue referrerPolicy permissionsPolicy")
    | _of(str, "contentSecurityPolicy contentSecurityPolicyReportOnly")
    | _of(items, "accessControlAllowHeaders accessControlAllowMethods accessControlExposeHeaders")
    | _of(items, "accessControlAllowOriginList accessControlAllowOriginListRegex")
    | _of(items, "allowedHosts hostsProxyHeaders")
    | _of(number, "accessControlMaxAge stsSeconds")
    | _of(flag, "accessControlAllowCredentials addVaryHeader stsIncludeSubdomains stsPreload")
    | _of(flag, "forceSTSHeader frameDeny contentTypeNosniff browserXssFilter sslRedirect"),
    "inFlightReq": {"amount": number, **_SOURCE},
    "ipAllowList": {"sourceRange": items, "rejectStatusCode": number, **_CLIENT},
    "rateLimit": {"average": number, "burst": number, "period": _duration, **_SOURCE},
    "redirectRegex": {"regex": str, "replacement": str, "permanent": flag},
    "redirectScheme": {"scheme": str, "port": str, "permanent": flag},
    "replacePath": {"path": str},
    "replacePathRegex": {"regex": str, "replacement": str},
    "retry": {"attempts": number, "initialInterval": _duration},
    "stripPrefix": {"prefixes": items, "forceSlash": flag},
    "stripPrefixRegex": {"regex": items},
}
BALANCER: _Options = {
    "passHostHeader": flag,
    "responseForwarding.flushInterval": _duration,
    **_of(str, "sticky.cookie.name sticky.cookie.sameSite sticky.cookie.path"),
    **_of(flag, "sticky.cookie.secure sticky.cookie.httpOnly"),
    "sticky.cookie.maxAge": number,
}


def known_name(written: str, names: Mapping[str, object], noun: str) -> str:
    """Labels are in any case. Raises ValueError."""
    by_lower = {each.lower(): each for each in names}
    if written.lower() not in by_lower:
        hint = did_you_mean(written.lower(), by_lower)
        raise ValueError(f"the {noun} {quoted(written)} is not supported{hint}")
    return by_lower[written.lower()]


def read_options(given: Mapping[str, str], options: _Options) -> dict[str, Any]:
    """As they are nested in Traefik's configuration. Raises ValueError."""
    read: dict[str, Any] = {}
    for written, text in given.items():
        first, _, header = written.partition(".")
        if any(each.lower() == f"{first.lower()}." for each in options):
            name = known_name(f"{first}.", options, "option")
            if not _HEADER.fullmatch(header):
                raise ValueError(f"{quoted(header)} is not the name of a header")
        else:
            name, header = known_name(written, options, "option"), ""
        *above, last = (name + header).split(".")
        place = read
        for each in above:
            place = place.setdefault(each, {})
        place[last] = options[name](text)
    return read
