"""How many replicas a service has, and where they may go."""

import re

from roost.formats.compose.translate.part import Part
from roost.model.job import Constraint, Spread
from roost.model.problem import did_you_mean

_JOB_TYPES = {
    "replicated": "service",
    "global": "system",
    "replicated-job": "batch",
    "global-job": "sysbatch",
}
_ATTRIBUTES = {
    "node.id": "${node.unique.id}",
    "node.hostname": "${node.unique.name}",
    "node.ip": "${attr.unique.network.ip-address}",
    "node.role": "${meta.role}",
    "node.platform.os": "${attr.kernel.name}",
    "node.platform.arch": "${attr.kernel.arch}",
}
_LABEL = re.compile(r"(?:node|engine)\.labels\.([\w./-]+)", re.IGNORECASE)
_EXPRESSION = re.compile(r"([^=!]+)(==|!=)([^{}]+)")
_OTHER_ROLE = {"manager": "worker", "worker": "manager"}
_GO_ARCHITECTURES = ("amd64", "arm64", "arm", "386")


def job_type(service: Part) -> str:
    return _JOB_TYPES[service["deploy"]["mode"].one_of(*_JOB_TYPES)]


def is_global(service: Part) -> bool:
    return job_type(service) in ("system", "sysbatch")


def is_one_shot(service: Part) -> bool:
    return job_type(service) in ("batch", "sysbatch")


def replicas(service: Part) -> int:
    given = service["deploy"]["replicas"]
    given = given if given.is_set else service["scale"]
    if given.is_set and is_global(service):
        given.ignored("a global service runs once on each node")
        return 1
    return given.count(1)


def most_per_node(service: Part) -> int:
    """0 for no limit."""
    return service["deploy"]["placement"]["max_replicas_per_node"].count()


def constraints(service: Part) -> tuple[Constraint, ...]:
    given = service["deploy"]["placement"]["constraints"]
    rules = [each.gives(rule) for each in given if (rule := _constraint(each))]
    most = 0 if is_global(service) else most_per_node(service)
    if most == 1:
        rules.append(Constraint(operator="distinct_hosts", value="true"))
    elif most:
        node = _ATTRIBUTES["node.id"]
        rules.append(Constraint(attribute=node, operator="distinct_property", value=str(most)))
    return tuple(dict.fromkeys(rules))


def spreads(service: Part) -> tuple[Spread, ...]:
    """Each preference counts half as much as the one before it."""
    preferences = service["deploy"]["placement"]["preferences"]
    if preferences and is_global(service):
        preferences.ignored("a global service runs on every node that suits it")
        return ()
    attributes = (_attribute(each["spread"].text, each["spread"]) for each in preferences)
    return tuple(
        Spread(attribute=attribute, weight=max(100 >> rank, 1))
        for rank, attribute in enumerate(dict.fromkeys(filter(None, attributes)))
    )


def _constraint(given: Part) -> Constraint | None:
    if not (match := _EXPRESSION.fullmatch(given.text.strip())):
        given.wrong('it must be like "node.labels.zone == east", with == or !=')
        return None
    key, value = match[1].strip(), match[3].strip()
    attribute, operator = _attribute(key, given), "=" if match[2] == "==" else "!="
    if key.lower() == "node.role":
        return _role(given, operator, value.lower())
    if key.lower().startswith("node.platform."):
        value = value.lower()
    if key.lower() == "node.platform.arch" and value in _GO_ARCHITECTURES:
        attribute = "${attr.cpu.arch}"
    if key.lower() == "node.ip" and "/" in value:
        given.wrong("Roost compares whole addresses; label the nodes of that subnet instead")
    return Constraint(attribute=attribute, operator=operator, value=value) if attribute else None


def _role(given: Part, operator: str, role: str) -> Constraint | None:
    """Roost's nodes have no roles, so one counts as both until its meta says which."""
    if role not in _OTHER_ROLE:
        given.wrong('a role is "manager" or "worker"')
        return None
    given.warn(
        "a node counts as both manager and worker, unless it is started with"
        " `--meta role=manager` or `--meta role=worker`"
    )
    unwanted = _OTHER_ROLE[role] if operator == "=" else role
    return Constraint(attribute=_ATTRIBUTES["node.role"], operator="!=", value=unwanted)


def _attribute(key: str, given: Part) -> str:
    if label := _LABEL.fullmatch(key):
        return f"${{meta.{label[1]}}}"
    if key.lower() not in _ATTRIBUTES:
        known = [*_ATTRIBUTES, "node.labels.NAME"]
        given.wrong(f"a node has only {', '.join(known)}{did_you_mean(key, _ATTRIBUTES)}")
    return _ATTRIBUTES.get(key.lower(), "")
