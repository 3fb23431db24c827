"""How the networks that a stack's files declare stand to those that the cluster has."""

from collections.abc import Iterator, Mapping, Sequence

from roost.cli.client import Client, route
from roost.cli.output import Json
from roost.cli.stack.members import StackRecord
from roost.formats.compose.translate.stack import Stack, StackNetwork
from roost.model.hints import suggested
from roost.model.problem import Problem, quoted


def network_problems(
    client: Client,
    stack: Stack,
    record: StackRecord,
    existing: Mapping[str, Json],
    job_ids: Sequence[str],
) -> Iterator[Problem]:
    """`job_ids` are those of the stack that the cluster has."""
    for network in stack.networks:
        name, found = quoted(network.name), existing.get(network.name)
        if found is None:
            if network.external:
                yield network.place.problem(
                    f"the external network {name} does not exist, or is not shared with this "
                    "namespace; make it with "
                    f"`{suggested('network create', client.namespace, network.name)}`"
                )
        elif not (
            network.external
            or found["Namespace"] == client.namespace
            or any(_is_on(client, each, network) for each in job_ids)
        ):
            yield network.place.problem(
                f"the network {name} belongs to namespace {quoted(found['Namespace'])}; give it or "
                "the stack another name, or to join that one, declare it external"
            )
        elif not network.external and network.subnet not in ("", found["Subnet"]):
            yield network.place.problem(
                f"the network {name} exists with the subnet {found['Subnet']}, which cannot "
                "change; give it another name, or remove the stack first"
            )
        elif network.internal and not (found["Internal"] or is_stacks_own(client, record, found)):
            yield network.place.problem(
                f"the network {name} is not internal, nor this stack's to change; if all its "
                f"users can do without a way out, run `roost network update {network.name} "
                "--internal`"
            )


def is_stacks_own(client: Client, record: StackRecord, network: Json) -> bool:
    return network["Name"] in record.networks and network["Namespace"] == client.namespace


def _is_on(client: Client, job_id: str, network: StackNetwork) -> bool:
    groups = client.get(route("job", job_id))["TaskGroups"]
    modes = (each["Mode"] for group in groups for each in group["Networks"] or ())
    return f"overlay/{network.name}" in modes
