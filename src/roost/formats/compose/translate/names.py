"""What a stack's services are called in a cluster."""

import hashlib
import re

from roost.formats.compose.translate.part import Part

_LONGEST_LABEL = 63
_DIGEST_LENGTH = 8


def job_id(stack: str, service: str) -> str:
    return f"{stack}_{service}"


def task_name(service: Part) -> str:
    """It names a folder, beside the allocation's shared one."""
    return f"{service.name}-task" if service.name in ("alloc", ".", "..") else service.name


def catalogue_name(service: Part) -> str:
    """`STACK-SERVICE` as a DNS label, which no other service of the stack has."""
    exact = f"{service.stack}-{service.name}"
    label = slug(exact)
    rivals = (each for each in service.root["services"].value if each != service.name)
    is_taken = label != exact and any(slug(f"{service.stack}-{each}") == label for each in rivals)
    return unique_slug(exact, _LONGEST_LABEL) if is_taken or len(label) > _LONGEST_LABEL else label


def slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def unique_slug(text: str, longest: int) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
    return f"{slug(text)[: longest - _DIGEST_LENGTH - 1]}-{digest}".lstrip("-")
