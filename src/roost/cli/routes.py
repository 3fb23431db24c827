"""Tells, at the end of a deploy, where its jobs can be reached."""

import time
from collections.abc import Container

from roost.cli.client import Client, Forbidden, NotFound, route
from roost.cli.output import Json, printable, say, warn

_PATIENCE_S = 60


def tell_routes(client: Client, job_ids: Container[str] | None = None) -> None:
    """It first waits for the certificates that are being ordered."""
    give_up_at_s = time.monotonic() + _PATIENCE_S

    def hosts(routing: Json) -> list[Json]:
        own = (each for each in routing["Routes"] if job_ids is None or each["JobID"] in job_ids)
        return [host for each in own if not each["Objection"] for host in each["Hosts"]]

    def is_settled(routing: Json) -> bool:
        is_futile = time.monotonic() > give_up_at_s or not any(p["Up"] for p in routing["Proxies"])
        lacking = filter(_is_uncertified, hosts(routing))
        return is_futile or all(each["CertificateError"] for each in lacking)

    try:
        found = hosts(client.get_when(route("routing"), is_settled))
    except (NotFound, Forbidden):  # An older server, or a token that may only submit.
        return
    for url, host in sorted({each["URL"]: each for each in found}.items()):
        if _is_uncertified(host):
            why = host["CertificateError"] or "it is still being ordered"
            warn(printable(f"{url} has no certificate: {why}"))
        else:
            say(f"Serving {printable(url)}", "green")


def _is_uncertified(host: Json) -> bool:
    return bool(host["NeedsCertificate"] and not host["CertificateExpires"])
