"""Tells, at the end of a deploy, where its jobs can be reached."""

import time
from collections.abc import Container

from roost.cli.client import Client, Forbidden, NotFound, route
from roost.cli.command import Failure
from roost.cli.output import Json, printable, say, warn

_PATIENCE_S = 60
_HINT = "If it is not still starting, name its port, as in roost.route=HOST -> 8000."


def tell_routes(client: Client, job_ids: Container[str] | None = None) -> None:
    """It first waits for the certificates that are being ordered."""
    give_up_at_s = time.monotonic() + _PATIENCE_S

    def hosts(routing: Json) -> list[Json]:
        own = (each for each in routing["Routes"] if job_ids is None or each["JobID"] in job_ids)
        return [each | host for each in own if not each["Objection"] for host in each["Hosts"]]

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
        elif job_ids and _is_deaf(client, sample := host["Sample"]):
            warn(f"{printable(url)} leads to port {sample['Port']}, where nothing answers. {_HINT}")
        else:
            say(f"Serving {printable(url)}", "green")


def _is_deaf(client: Client, sample: Json | None) -> bool:
    """False if it cannot be told, as by a token that may not enter the replica."""
    from roost.cli.websocket import handshake_headers

    if sample is None:
        return False
    path = route("client", "allocation", sample["AllocID"], "connect")
    try:
        client.upgrade(path, handshake_headers(), port=sample["Port"]).close()
    except Failure as failure:
        return "nothing answers" in failure.message
    return False


def _is_uncertified(host: Json) -> bool:
    return bool(host["NeedsCertificate"] and not host["CertificateExpires"])
