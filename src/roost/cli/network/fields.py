"""What the commands show of any network."""

from roost.cli.output import Json


def network_fields(network: Json) -> Json:
    return {
        "Name": network["Name"],
        "Subnet": network["Subnet"],
        "Held": network["Held"],
        "Quarantined": network["Quarantined"],
        "Free": network["Free"],
        "Namespace": network["Namespace"],
        "Shared with": ", ".join(network["SharedWith"]),
        "Internal": "yes" if network["Internal"] else "no",
    }
