"""How policies are shown."""

from roost.cli.output import Json, print_json, print_table


def summary(policy: Json) -> dict[str, object]:
    attached = policy["JobACL"] or {}
    parts = (attached.get(key) for key in ("Namespace", "JobID", "Group", "Task"))
    return {
        "Name": policy["Name"],
        "Attached to": "/".join(filter(None, parts)),
        "Description": policy["Description"],
    }


def print_policies(policies: list[Json], as_json: bool) -> None:
    if as_json:
        print_json(policies)
    else:
        print_table([summary(each) for each in policies])
