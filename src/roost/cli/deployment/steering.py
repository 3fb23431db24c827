"""What the commands that act on a deployment share."""

from roost.cli.client import Client, route
from roost.cli.output import Json, short
from roost.model.problem import quoted


def steer(client: Client, deployment: Json, action: str, **fields: object) -> Json:
    """The receipt, with the index of the job's version that `follow` needs."""
    request = {"DeploymentID": deployment["ID"], **fields}
    receipt: Json = client.put(route("deployment", action, deployment["ID"]), request)
    return receipt | {"JobModifyIndex": deployment["JobModifyIndex"]}


def title(deployment: Json) -> str:
    return f"Deployment {short(deployment['ID'])} of job {quoted(deployment['JobID'])}"
