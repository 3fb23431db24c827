"""The functions that a template can call, and those that are refused by name.

Go's own and consul-template's have plain names. Sprig's start with `sprig_`, and often take their
arguments in another order than their namesakes.
"""

from roost.formats.templates.calls import Functions
from roost.formats.templates.functions import (
    arithmetic,
    builtin,
    collections,
    dates,
    encoding,
    patterns,
    services,
    strings,
    task,
    variables,
)
from roost.model.problem import did_you_mean, quoted

_MODULES = (
    *(arithmetic, builtin, collections, dates, encoding),
    *(patterns, services, strings, task, variables),
)
FUNCTIONS: Functions = {
    name: each for module in _MODULES for name, each in module.FUNCTIONS.items()
}
_OF_THE_EVALUATOR = ("and", "or", "executeTemplate")

_REFUSALS = {
    "needs Vault; keep the secret in a variable, and read it with nomadVar": (
        "secret secrets pkiCert"
    ),
    "needs Consul Connect; join the groups to a network, and find them with service": (
        "connect caLeaf caRoots"
    ),
    'needs Consul\'s catalogue of nodes; use env "node.unique.name" for this node, '
    "and service, over a system job, for the others": "node nodes",
    'needs Consul; use env "node.datacenter" for this node\'s datacenter': (
        "datacenters peerings partitions exportedServices importedServices"
    ),
    'reads the node\'s interfaces; use env "attr.unique.network.ip-address", '
    "or put the value in the node's meta": "sockaddr",
    "would run a program on the node; use a prestart task": "plugin",
    "would write outside the destination; add another template block": "writeToFile",
    "would ask the node's resolver; use service": "sprig_getHostByName",
    "is for debugging consul-template; use toJSONPretty": (
        "spew_dump spew_sdump spew_printf spew_sprintf"
    ),
    "is not supported; use toJSON or toYAML, or write the lines with range": "toTOML",
    "has no function to call in a template's data; name the function itself": "call",
}
_REFUSED = {name: reason for reason, names in _REFUSALS.items() for name in names.split()}


def why_not(name: str) -> str:
    """Why a template cannot call a function, or "" if it can."""
    if name in FUNCTIONS or name in _OF_THE_EVALUATOR:
        return ""
    if name in _REFUSED:
        return f"the function {quoted(name)} {_REFUSED[name]}"
    if f"sprig_{name}" in FUNCTIONS:
        return f'there is no function {quoted(name)}; did you mean "sprig_{name}"?'
    if name.startswith("sprig_"):
        sprig = [each.removeprefix("sprig_") for each in FUNCTIONS if each.startswith("sprig_")]
        hint = did_you_mean(name.removeprefix("sprig_"), sprig).replace(' "', ' "sprig_')
        return f"{quoted(name)} is not among the Sprig functions that Roost has{hint}"
    plain = [each for each in (*FUNCTIONS, *_OF_THE_EVALUATOR) if not each.startswith("sprig_")]
    return f"there is no function {quoted(name)}{did_you_mean(name, plain)}"
