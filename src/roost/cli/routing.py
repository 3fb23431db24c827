"""`roost routing`."""

from typing import TextIO

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group
from roost.cli.output import (
    Json,
    clock_time,
    print_json,
    print_list,
    print_section,
    print_text,
    printable,
    say,
)
from roost.cli.rollout import follow
from roost.cli.routes import tell_routes
from roost.model.problem import counted

_ROUTING, _CERTIFICATES = route("routing"), route("routing", "certificates")
_NAMESPACE, _JOB = "roost.system", "router"
_WHY = f"`roost why -n {_NAMESPACE} {_JOB}` tells an administrator why."
_PEM = click.File(encoding="utf-8-sig", errors="replace")


@click.group("routing", cls=Group)
def routing() -> None:
    """Publish services at host names, over HTTPS, through a proxy on each node.

    Once it is on, the label or tag roost.route=app.example.com publishes a service, and so do
    Traefik's labels.

    \b
    Examples:
      roost routing enable --issuer letsencrypt --email ops@example.com
      roost routing status
    """


@routing.command("enable", short_help="Start the proxies, and name the issuer of certificates.")
@click.option(
    "--issuer",
    metavar="ISSUER",
    help="letsencrypt, letsencrypt-staging, an ACME directory's URL, or cluster for its own.",
)
@click.option("--issuer-ca", type=_PEM, metavar="FILE", help="Trust this for the directory's URL.")
@click.option("--email", metavar="ADDRESS", help="Where the issuer can reach you.")
@click.option("--http-port", type=click.IntRange(1, 65535), metavar="PORT", help="Default: 80.")
@click.option("--https-port", type=click.IntRange(1, 65535), metavar="PORT", help="Default: 443.")
@click.option("--image", metavar="IMAGE", help="Another image of Traefik 3.")
@click.option("--node-pool", metavar="POOL", help="Run proxies only on that pool's nodes.")
def enable(
    issuer: str | None,
    issuer_ca: TextIO | None,
    email: str | None,
    http_port: int | None,
    https_port: int | None,
    image: str | None,
    node_pool: str | None,
) -> None:
    """Run a proxy on every node that can run containers, and wait until they serve.

    Naming an ACME issuer accepts its terms of service. Run it again to change a setting, or to
    order again at once the certificates that have failed.

    \b
    Example:
      roost routing enable --issuer letsencrypt --email ops@example.com
    """
    body: Json = {"Issuer": issuer, "IssuerCA": issuer_ca and issuer_ca.read(), "Email": email}
    body |= {"HTTPPort": http_port, "HTTPSPort": https_port, "Image": image, "NodePool": node_pool}
    client = Client(namespace=_NAMESPACE)
    if outcome := follow(client, _JOB, client.put(_ROUTING, body)):
        raise click.exceptions.Exit(outcome)
    found = client.get(_ROUTING)
    if not found["Proxies"]:
        raise Failure(f"routing is on, but no node can run a proxy yet. {_WHY}")
    ports = f"{found['HTTPPort']} and {found['HTTPSPort']}"
    say(f"Routing is on, at ports {ports} of {counted(len(found['Proxies']), 'node')}.", "green")
    tell_routes(Client(namespace="*"))


@routing.command("disable", short_help="Stop the proxies. Certificates are kept.")
def disable() -> None:
    """Stop the proxies, so that no route answers. The settings and certificates are kept.

    \b
    Example:
      roost routing disable
    """
    Client().delete(_ROUTING)
    say("Routing is off.")


@routing.command("status", short_help="List the routes, and how their certificates stand.")
@flags.as_json
@flags.namespace
def status(as_json: bool) -> None:
    """Show the proxies, and each route with its certificate or what keeps it from answering.

    \b
    Example:
      roost routing status -n '*'
    """
    found = Client().get(_ROUTING)
    if as_json:
        print_json(found)
        return
    if not found["Enabled"]:
        say("Routing is off. `roost routing enable --issuer ISSUER` turns it on.")
        return
    proxies, issuer = found["Proxies"], printable(found["Issuer"])
    serving = sum(each["Up"] for each in proxies)
    say(f"Routing is on, with certificates from {issuer}. Proxies up: {serving}/{len(proxies)}.")
    if serving < max(len(proxies), 1):
        say(_WHY, "yellow")
    rows = [
        {"URL": host["URL"], "Job": each["JobID"], "State": each["Objection"] or _standing(host)}
        for each in found["Routes"]
        for host in each["Hosts"]
    ]
    print_section("Routes", rows)


def _standing(host: Json) -> str:
    if host["CertificateError"]:
        return f"no new certificate: {host['CertificateError']}"
    if host["CertificateExpires"]:
        return f"certified until {clock_time(host['CertificateExpires'])}"
    return "waiting for a certificate" if host["NeedsCertificate"] else "published"


@routing.command("authority", short_help="Print the authority that signs for private names.")
def authority() -> None:
    """Print the certificate that clients must trust for names such as shop.internal.

    \b
    Example:
      roost routing authority > routing-ca.pem
    """
    if not (found := Client().get(_ROUTING))["Enabled"]:
        raise Failure("routing is off; see `roost routing enable`")
    print_text(found["Authority"])


@routing.group("certificate", cls=Group, short_help="Add, list and delete certificates.")
def certificate() -> None:
    """Add certificates of your own, and list or delete any.

    \b
    Example:
      roost routing certificate add fullchain.pem key.pem
    """


@certificate.command("add", short_help="Serve your own certificate for the names that it has.")
@click.argument("chain", type=_PEM)
@click.argument("key", type=_PEM)
def add(chain: TextIO, key: TextIO) -> None:
    """Serve the certificate in CHAIN, with its KEY, and order none for its names while it lasts.

    Both are PEM files. It replaces the one that you added for the same first name.

    \b
    Example:
      roost routing certificate add fullchain.pem key.pem
    """
    added = Client().put(_CERTIFICATES, {"Certificate": chain.read(), "Key": key.read()})
    say(printable(f"Certificate {added['ID']} serves {', '.join(added['Names'])}."), "green")


@certificate.command("list", short_help="List the certificates.")
@flags.as_json
def list_certificates(as_json: bool) -> None:
    """List the certificates, yours and those that were ordered.

    \b
    Example:
      roost routing certificate list
    """

    def row(each: Json) -> Json:
        issuer, expires = each["Issuer"] or "your own", clock_time(each["Expires"])
        names = ", ".join(each["Names"])
        return {"ID": each["ID"], "Names": names, "Issuer": issuer, "Expires": expires}

    print_list(Client().get(_CERTIFICATES), as_json, row, "There are no certificates.")


@certificate.command("delete", short_help="Delete a certificate.")
@click.argument("id")
def delete(id: str) -> None:
    """Delete the certificate with that ID. One is ordered for each of its names that has a route.

    \b
    Example:
      roost routing certificate delete own:shop.example.com
    """
    Client().delete(route("routing", "certificate", id))
    say(f"Certificate {printable(id)} is deleted.")
