"""Reads a job's site from its services' tags: `roost.route`, and Traefik's own.

A route with a fault is left out whole, since what was misspelt may have been its password.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from roost.model.job import Group, Job, Service
from roost.model.problem import quoted
from roost.model.registration import SYSTEM_NAMESPACE, job_key
from roost.model.routing import options
from roost.model.routing.rules import Rule, call, host_name, read_rule
from roost.model.routing.site import ANY_HOST, Route, Site, Upstream

ROUTE, CANARY = "roost.route", "roost.canary"

_PREFIXES = ("traefik.", ROUTE)
_REFERENCE = re.compile(r"\$\{([^}]*)\}")
_VARIES = "\0"  # In place of a reference that only a node can fill in.
_ROUTE = re.compile(r"(?P<places>.*?)(\s*->\s*(?P<scheme>h2c|https?)?:?(?P<port>[0-9]*))?", re.S)
_PATH = re.compile(r"[A-Za-z0-9._~%@:+/-]*")
_PLAIN_ENTRIES, _SECURE_ENTRIES = {"web", "http"}, {"websecure", "web-secure", "https"}
_ROUTER_KEYS = ("rule", "entrypoints", "middlewares", "service", "priority", "rulesyntax")
_HIGHEST_PRIORITY = 2**30


class Place(NamedTuple):
    """A `service` block."""

    group: str
    task: str
    number: int
    port: str
    is_canary: bool


class OneLine(NamedTuple):
    places: list[tuple[str, str]]  # Each a host name, and a path or nothing.
    scheme: str
    port: int


def read_one_line(text: str) -> OneLine:
    """HOST[/PATH][,...][ -> [SCHEME:][PORT]]. Raises ValueError."""
    found = _ROUTE.fullmatch(text.strip())
    places = []
    for each in options.items(found["places"] if found else "") or [""]:
        host, _, path = each.partition("/")
        if not _PATH.fullmatch(path) or "://" in each:
            raise ValueError(f"{quoted(each)} is not a host name, perhaps with a path after it")
        places.append((host_name(host), f"/{path}".rstrip("/")))
    scheme, port = (found["scheme"], found["port"]) if found else (None, None)
    return OneLine(places, scheme or "http", _port(port) if port else 0)


def read_percent(text: str) -> int:
    """Raises ValueError."""
    if not re.fullmatch("([0-9]{1,2}|100)%?", text):
        raise ValueError(f"{quoted(text)} is not a share from 0% to 100%")
    return int(text.removesuffix("%"))


def concerns_proxy(job: Job) -> bool:
    if job.namespace == SYSTEM_NAMESPACE:
        return False
    tags = (t for g in job.groups for s in g.all_services for t in (*s.tags, *s.canary_tags))
    return any(each.lower().startswith(_PREFIXES) for each in tags) or is_proxy(job)


def is_proxy(job: Job) -> bool:
    """Whether it is a Traefik of the team's own, which reads its namespace's labels itself."""
    tasks = (
        task for group in job.groups for task in group.tasks if task.runs_image and not job.stop
    )
    return any("traefik" in str(each.config.get("image")).rpartition("/")[2] for each in tasks)


def site_of(job: Job) -> Site:
    blocks = tuple(each for group in job.groups for each in _blocks(job, group))
    return _site(job_key(job.namespace, job.id), blocks, is_proxy(job))


def _blocks(job: Job, group: Group) -> Iterator[tuple[Place, tuple[str, ...]]]:
    owners: list[tuple[str, Sequence[Service], dict[str, str]]] = [("", group.services, {})]
    owners += ((task.name, task.services, task.meta) for task in group.tasks)
    for task, services, meta in owners:
        known = {f"NOMAD_META_{k}": v for k, v in (job.meta | group.meta | meta).items()}
        known |= {"NOMAD_JOB_ID": job.id, "NOMAD_JOB_NAME": job.name, "JOB": job.name}
        known |= {"NOMAD_GROUP_NAME": group.name, "TASKGROUP": group.name, "roost.dollar": "$"}
        known |= {"NOMAD_TASK_NAME": task, "TASK": task, "NOMAD_NAMESPACE": job.namespace}
        for number, service in enumerate(services):
            for is_canary, tags in enumerate((service.tags, service.canary_tags)):
                if tags:
                    place = Place(group.name, task, number, service.port, bool(is_canary))
                    yield place, tuple(_filled(each, known) for each in tags)


def _filled(tag: str, known: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda found: known.get(found[1], _VARIES), tag)


@lru_cache(maxsize=4096)
def _site(job: str, blocks: tuple[tuple[Place, tuple[str, ...]], ...], proxy: bool) -> Site:
    readers = [_Block(place, tags) for place, tags in blocks]
    return Site(
        job=job,
        routes=tuple(route for each in readers for route in each.routes),
        upstreams=tuple(found for each in readers for found in each.upstreams.values()),
        middlewares={name: m for each in readers for name, m in each.middlewares.items()},
        troubles=tuple(text for each in readers for text in each.troubles),
        is_proxy=proxy,
    )


class _Block:
    def __init__(self, place: Place, tags: tuple[str, ...]) -> None:
        self._place = place
        self.routes: list[Route] = []
        self.upstreams: dict[str, Upstream] = {}  # By the name in the tags.
        self.middlewares: dict[str, dict[str, Any]] = {}
        self.troubles: list[str] = []
        pairs = [(key.strip(), value) for key, _, value in (each.partition("=") for each in tags)]
        self._given = {key.lower(): value for key, value in pairs}
        for number, text in enumerate(value for key, value in pairs if key.lower() == ROUTE):
            try:
                self._one_line(f"{ROUTE}#{number}", _known(text))
            except ValueError as error:
                self.troubles.append(f"The tag {ROUTE} publishes nothing: {error}.")
        if self._given.get("traefik.enable", "").lower() != "false":
            self._labels([pair for pair in pairs if pair[0].lower().startswith("traefik.")])

    def _one_line(self, name: str, text: str) -> None:
        line = read_one_line(text)
        upstream = self._upstream(name, port=line.port, scheme=line.scheme)
        for host, path in line.places:
            rule = call("Host", host)
            rule += f" && ({call('Path', path)} || {call('PathPrefix', f'{path}/')})" * bool(path)
            route = Route(
                name=host + path,
                rule=rule,
                hosts=(host,),
                priority=len(rule),
                upstream=upstream,
                is_plain=False,
                is_secure=True,
            )
            self.routes.append(route)

    def _labels(self, labels: list[tuple[str, str]]) -> None:
        things = defaultdict[tuple[str, str], dict[str, str]](dict)
        for key, value in labels:
            _, protocol, kind, name, option = [*key.split(".", 4), "", "", ""][:5]
            if protocol.lower() == "http":
                things[kind.lower(), name][option] = value
            elif protocol.lower() in ("tcp", "udp", "frontend"):
                what = "Traefik 1" if protocol == "frontend" else protocol.upper()
                if (text := f"Labels for {what} publish nothing.") not in self.troubles:
                    self.troubles.append(text)
        services = [name for kind, name in things if kind == "services"]
        readers = {"middlewares": self._middleware, "services": self._service}
        for kind in ("middlewares", "services", "routers"):
            for name, given in ((key[1], each) for key, each in things.items() if key[0] == kind):
                try:
                    if kind == "routers":
                        self._router(name, given, services)
                    else:
                        readers[kind](name, given)
                except ValueError as error:
                    self.troubles.append(f"The {kind[:-1]} {quoted(name)} is left out: {error}.")

    def _middleware(self, name: str, given: dict[str, str]) -> None:
        kinds = {key.partition(".")[0].lower().replace("whitelist", "allowlist") for key in given}
        if len(kinds) > 1:
            raise ValueError("it is of several kinds")
        kind = options.known_name(kinds.pop(), options.MIDDLEWARES, "kind")
        inner = {key.partition(".")[2]: _known(value) for key, value in given.items()}
        inner.pop("", None)  # As in `compress=true`.
        if not inner and kind != "compress":
            raise ValueError("it has no options")
        self.middlewares[name] = {kind: options.read_options(inner, options.MIDDLEWARES[kind])}

    def _service(self, name: str, given: dict[str, str]) -> None:
        own = {key.lower().removeprefix("loadbalancer."): value for key, value in given.items()}
        port, scheme = own.pop("server.port", _VARIES), own.pop("server.scheme", "http")
        if scheme not in ("http", "https", "h2c"):
            raise ValueError(f"its scheme is {quoted(scheme)}, and not http, https or h2c")
        is_sticky = options.flag(own.pop("sticky", "0")) | options.flag(
            own.pop("sticky.cookie", "0")
        )
        for key in [each for each in own if each.startswith("healthcheck.")]:
            del own[key]
            self.troubles.append(f"The service {quoted(name)} goes by its job's checks, not {key}.")
        read = options.read_options({k: _known(v) for k, v in own.items()}, options.BALANCER)
        read = {"sticky": {"cookie": {}}} | read if is_sticky else read
        number = 0 if _VARIES in port else _port(port)
        self._upstream(name, port=number, scheme=scheme, options=read)

    def _router(self, name: str, given: dict[str, str], services: list[str]) -> None:
        own = {key.lower(): _known(value) for key, value in given.items()}
        tls = {key: own.pop(key) for key in list(own) if key.partition(".")[0] == "tls"}
        for key in own:
            options.known_name(key, dict.fromkeys(_ROUTER_KEYS), "option")
        if plain_name(tls.get("tls.options", "default")) != "default":
            raise ValueError("it has TLS options, which are in the team's own proxy")
        if "rule" not in own:
            raise ValueError("it has no rule")
        rule = _rule(own["rule"])
        entries = {each.lower() for each in options.items(own.get("entrypoints", ""))}
        if entries and not entries & (_PLAIN_ENTRIES | _SECURE_ENTRIES):
            raise ValueError(f"its entry point {quoted(min(entries))} is not web or websecure")
        wants_tls = bool(tls) and options.flag(tls.get("tls") or "true")
        is_secure = wants_tls or bool(entries & _SECURE_ENTRIES)
        route = Route(
            name=name,
            rule=rule.text,
            hosts=tuple(sorted(rule.hosts)) or (ANY_HOST,),
            priority=min(options.number(own.get("priority", "0")), _HIGHEST_PRIORITY)
            or len(own["rule"]),
            upstream=self._upstream_of(plain_name(own.get("service", "")), services),
            is_plain=not wants_tls and (not entries or bool(entries & _PLAIN_ENTRIES)),
            is_secure=is_secure,
            middlewares=tuple(options.items(own.get("middlewares", ""))),
            is_label=True,
        )
        self.routes.append(route)

    def _upstream_of(self, wanted: str, services: list[str]) -> str:
        if not (wanted or services):
            return self._upstream("")
        if not wanted and len(services) > 1:
            raise ValueError("there are several services, and it names none")
        if found := self.upstreams.get(wanted or services[0]):
            return found.id
        raise ValueError(f"these tags define no usable service {quoted(wanted or services[0])}")

    def _upstream(self, name: str, **fields: Any) -> str:
        group, task, number, port, is_canary = self._place
        percent = read_percent(self._given[CANARY]) if CANARY in self._given else None
        new = Upstream(
            id=f"{group}/{task}/{number}/{len(self.upstreams)}{'/canary' * is_canary}",
            group=group,
            task=task,
            service_port=port,
            is_canary=is_canary,
            canary_percent=percent,
            **fields,
        )
        return self.upstreams.setdefault(name, new).id


def plain_name(name: str) -> str:
    """Without the provider that tags or labels would have under Nomad, Consul or Docker."""
    return re.sub("@(docker|swarm|nomad|consulcatalog)$", "", name)


def _rule(text: str) -> Rule:
    try:
        return read_rule(text)
    except ValueError as error:
        raise ValueError(f"in its rule, {error}") from None


def _known(text: str) -> str:
    if _VARIES in text:
        raise ValueError("it has a reference that may differ from replica to replica")
    if not text.isprintable():
        raise ValueError(f"{quoted(text)} has a control character")
    return text


def _port(text: str) -> int:
    if not 0 < (port := options.number(text)) < 2**16:
        raise ValueError(f"{quoted(text)} is not a port")
    return port
