"""Traefik's rules, such as Host(`a.example`) && PathPrefix(`/api`).

A rule is read and written anew, so that none can match a host that its reading does not name. The
lists of Traefik 2, as in Host(`a`, `b`), become what Traefik 3 takes.
"""

import re
from typing import NamedTuple

from roost.model.problem import did_you_mean, quoted

LONGEST_RULE = 4096
_DEEPEST = 20
_TOKEN = re.compile(r'\s*(`[^`]*`|"[^"`\\]*"|&&|\|\||[!(),]|[A-Za-z]+)')
_LABEL = "[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?"
_HOST = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")
_TAKING_ONE = ("Host", "HostRegexp", "Path", "PathPrefix", "PathRegexp", "Method", "ClientIP")
_TAKING_PAIRS = ("Header", "HeaderRegexp", "Query", "QueryRegexp")
_RENAMED = {"Headers": "Header", "HeadersRegexp": "HeaderRegexp", "HostHeader": "Host"}


class Rule(NamedTuple):
    text: str
    hosts: frozenset[str] = frozenset()  # It matches no others. Empty if it may match any.


def host_name(text: str) -> str:
    """As it is in DNS. Raises ValueError."""
    try:
        name = text.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        name = ""
    if not _HOST.fullmatch(name):
        raise ValueError(f"{quoted(text)} is not a host name")
    return name


def call(matcher: str, *arguments: str) -> str:
    return f"{matcher}({', '.join(f'`{each}`' for each in arguments)})"


def any_host(names: frozenset[str] | list[str]) -> str:
    return f"({' || '.join(call('Host', each) for each in sorted(names))})"


def read_rule(text: str) -> Rule:
    """Raises ValueError."""
    if len(text) > LONGEST_RULE:
        raise ValueError(f"it is over the limit of {LONGEST_RULE:,} characters")
    if rest := _TOKEN.sub("", text).strip():
        raise ValueError(f"{quoted(rest[0])} is out of place")
    reader = _Reader(_TOKEN.findall(text))
    rule = reader.either(0)
    reader.expect("")
    return rule


class _Reader:
    def __init__(self, tokens: list[str]) -> None:
        self._tokens = ["", *reversed(tokens)]

    def expect(self, token: str) -> None:
        if not self._takes(token):
            found, wanted = (quoted(e) if e else "its end" for e in (self._tokens[-1], token))
            raise ValueError(f"{found} stands where {wanted} should")

    def either(self, depth: int) -> Rule:
        rules = [self._both(depth)]
        while self._takes("||"):
            rules.append(self._both(depth))
        return _either(rules)

    def _both(self, depth: int) -> Rule:
        rules = [self._single(depth)]
        while self._takes("&&"):
            rules.append(self._single(depth))
        hosts = frozenset().union(*(each.hosts for each in rules))
        return Rule(" && ".join(each.text for each in rules), hosts)

    def _single(self, depth: int) -> Rule:
        if depth > _DEEPEST:
            raise ValueError(f"it is nested over {_DEEPEST} deep")
        if self._takes("!"):
            return Rule(f"!({self._single(depth + 1).text})")
        if self._takes("("):
            inner = self.either(depth + 1)
            self.expect(")")
            return inner
        written = self._next()
        if (name := _RENAMED.get(written, written)) not in (known := _TAKING_ONE + _TAKING_PAIRS):
            raise ValueError(f"there is no matcher {quoted(written)}{did_you_mean(written, known)}")
        self.expect("(")
        arguments = [self._text()]
        while self._takes(","):
            arguments.append(self._text())
        self.expect(")")
        if name in _TAKING_PAIRS:
            return Rule(call(name, *arguments))
        return _either([_matcher(name, each) for each in arguments])

    def _text(self) -> str:
        if not (token := self._next()).startswith(("`", '"')):
            raise ValueError("a matcher takes text in backquotes")
        return token[1:-1]

    def _next(self) -> str:
        return self._tokens.pop() if len(self._tokens) > 1 else ""

    def _takes(self, token: str) -> bool:
        if is_next := self._tokens[-1] == token:
            self._next()
        return is_next


def _matcher(name: str, argument: str) -> Rule:
    if name == "Host":
        return Rule(call(name, host := host_name(argument)), frozenset([host]))
    if re.search(r"\{[A-Za-z]", argument):
        raise ValueError(f"{quoted(argument)} has a variable of Traefik 2; use a plain expression")
    return Rule(call(name, argument))


def _either(rules: list[Rule]) -> Rule:
    if len(rules) == 1:
        return rules[0]
    hosts = [each.hosts for each in rules]
    text = f"({' || '.join(each.text for each in rules)})"
    return Rule(text, frozenset().union(*hosts) if all(hosts) else frozenset())
