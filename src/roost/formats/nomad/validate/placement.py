"""Rules for constraints, affinities and spreads."""

import functools
import re
from collections.abc import Iterable

from roost.formats.nomad.site import Site
from roost.model.job import Affinity, Constraint, Spread
from roost.model.limits import MAX_EXPRESSION_LENGTH, MAX_PATTERNS
from roost.model.problem import did_you_mean
from roost.model.regexps import compile_regexp

_COMPARISONS = ("=", "==", "is", "!=", "not", "<", "<=", ">", ">=")
_SETS = ("set_contains", "set_contains_all", "set_contains_any")
_MATCHES = (*_COMPARISONS, *_SETS, "regexp", "version", "semver")
_PRESENCE = ("is_set", "is_not_set")
DISTINCT = ("distinct_hosts", "distinct_property")

_NODE_ATTRIBUTES = (
    "${node.unique.id}",
    "${node.unique.name}",
    "${node.datacenter}",
    "${node.class}",
    "${node.pool}",
)
_FAMILIES = ("${attr.", "${meta.", "${device.")

_NUMBERS = r"\s*v?[0-9]++(?>(?:\.[0-9]+)*)"
_WORDS = r"[0-9A-Za-z~-]+(?:\.[0-9A-Za-z~-]+)*"
_VERSION_TERMS = {
    "version": rf"(?:[<>!]=|~>|[<>=])?{_NUMBERS}(?:{_WORDS})?(?:\+{_WORDS})?",
    "semver": rf"(?:[<>!]=|[<>=])?{_NUMBERS}(?:-{_WORDS})?(?:\+{_WORDS})?",
}
_PATTERN_MEMORY_BYTES = 256 * 1024


def patterns(sites: Iterable[Site]) -> set[str]:
    rules = (site.block for site in sites if isinstance(site.block, Constraint | Affinity))
    return {rule.value for rule in rules if rule.operator == "regexp"}


def check_constraint(constraint: Constraint, site: Site) -> None:
    operator = constraint.operator
    site.one_of("operator", *_MATCHES, *_PRESENCE, *DISTINCT)
    if operator in DISTINCT and site.in_task:
        site.wrong("operator", "that belongs in a job or a group, not in a task")
    if operator != "distinct_hosts":
        _check_attribute(constraint.attribute, site)
    if operator in _PRESENCE and constraint.value:
        site.wrong("value", f"the operator {operator} takes none")
    elif operator == "distinct_property":
        site.matches(
            "value", r"([1-9][0-9]{0,17})?", "it must be a number of allocations, 1 or more"
        )
    elif operator in _MATCHES:
        _check_value(constraint, site)


def check_affinity(affinity: Affinity, site: Site) -> None:
    _check_has_a_choice(site)
    site.one_of("operator", *_MATCHES)
    site.required("attribute")
    _check_value(affinity, site)
    site.between("weight", -100, 100)
    if affinity.weight == 0:
        site.wrong("weight", "it must be above 0 to attract, or below 0 to repel")


def check_spread(spread: Spread, site: Site) -> None:
    _check_has_a_choice(site)
    site.required("attribute")
    site.between("weight", 1, 100)
    site.unique("targets", "value")
    for target in site.within("targets"):
        target.between("percent", 0, 100)
    if len(spread.targets) > 1 and (total := sum(each.percent for each in spread.targets)) > 100:
        site.refuse(f"has targets that add up to {total} percent, which is more than 100")


def _check_has_a_choice(site: Site) -> None:
    if site.job.type == "system":
        site.refuse("is not for system jobs, which run on every node")
    elif site.job.type == "sysbatch":  # Nomad accepts it there.
        site.findings.warn(site.path, "has no effect on a sysbatch job, which runs on every node")


def _check_attribute(attribute: str, site: Site) -> None:
    site.required("attribute")
    if not attribute.startswith("$") or attribute in _NODE_ATTRIBUTES:
        return
    if not (attribute.startswith(_FAMILIES) and attribute.endswith("}")):
        hint = did_you_mean(attribute, _NODE_ATTRIBUTES)
        site.wrong(
            "attribute", f"nodes have only ${{attr.*}}, ${{meta.*}} and a few ${{node.*}}{hint}"
        )


def _check_value(rule: Constraint | Affinity, site: Site) -> None:
    if rule.operator in (*_COMPARISONS, *_SETS):
        site.required("value")
    elif len(rule.value) > MAX_EXPRESSION_LENGTH:
        site.error("value", f"is over the limit of {MAX_EXPRESSION_LENGTH:,} characters")
    elif rule.operator == "regexp":
        if fault := _pattern_fault(rule.value):
            site.wrong("value", f"that is not a regular expression in RE2's syntax ({fault})")
    elif rule.operator in _VERSION_TERMS and not _is_version_constraint(rule):
        site.wrong("value", f'that is not a {rule.operator} constraint such as ">= 1.2.0, < 2.0.0"')


def _is_version_constraint(rule: Constraint | Affinity) -> bool:
    term = _VERSION_TERMS[rule.operator]
    return all(re.fullmatch(term, part.strip()) for part in rule.value.split(","))


@functools.lru_cache(MAX_PATTERNS)
def _pattern_fault(pattern: str) -> str:
    try:
        compile_regexp(pattern, _PATTERN_MEMORY_BYTES)
    except ValueError as reason:
        return "it is over the limit on size" if "too large" in str(reason) else str(reason)
    return ""
