"""Routing by host name, and its certificates. Nomad has no such routes."""

import time
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec.structs import asdict, replace

from roost.api.access.needs import (
    MANAGEMENT,
    NODE_CREDENTIAL,
    caller_of,
    capability,
    needs,
    visible,
)
from roost.api.replies import acknowledge, reply, reply_index, watch
from roost.api.requests import Body, Forbidden, read_body
from roost.api.router_job import IMAGE, router_job
from roost.api.routes.variables import sealing_key
from roost.api.services import SERVICES, execute, state_of
from roost.api.views.routing import certificate_view, routing_view
from roost.core.routing.certificates import stored
from roost.model.commands import NotFound, Refused
from roost.model.problem import quoted
from roost.model.routing.records import (
    OWN_AUTHORITY,
    ROUTER_JOB,
    DeleteCertificate,
    DisableRouting,
    EnableRouting,
    PutCertificate,
    RoutingSpec,
)
from roost.server.watches import Topic

_ISSUERS = {
    "letsencrypt": "https://acme-v02.api.letsencrypt.org/directory",
    "letsencrypt-staging": "https://acme-staging-v02.api.letsencrypt.org/directory",
}
_TOPICS = tuple(map(Topic, ("routings", "hosts", "certificates", "jobs", "allocations")))

_Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]
_Text = Annotated[str, msgspec.Meta(max_length=2**16)]

routes = web.RouteTableDef()


class _Enable(Body, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    issuer: _Text | None = None
    issuer_ca: _Text | None = msgspec.field(default=None, name="IssuerCA")
    email: _Text | None = None
    http_port: _Port | None = msgspec.field(default=None, name="HTTPPort")
    https_port: _Port | None = msgspec.field(default=None, name="HTTPSPort")
    image: _Text | None = None
    node_pool: _Text | None = None


class _Own(Body, forbid_unknown_fields=True):
    certificate: _Text
    key: _Text


@routes.get("/v1/routing")
@needs(capability("read-job"))
async def read_routing(request: web.Request) -> web.Response:
    index = await watch(request, *_TOPICS)
    return reply(request, routing_view(state_of(request), visible(request), time.time_ns()), index)


@routes.put("/v1/routing")
@needs(MANAGEMENT)
async def enable(request: web.Request) -> web.Response:
    from roost.server.certificates.keys import new_keys

    spec = _spec(request, await read_body(request, _Enable))
    key, keyring = await sealing_key(request), request.app[SERVICES].keyring
    keys = new_keys(keyring, key, state_of(request).cluster.id)
    return acknowledge(request, await execute(request, EnableRouting(spec, router_job(spec), keys)))


@routes.delete("/v1/routing")
@needs(MANAGEMENT)
async def disable(request: web.Request) -> web.Response:
    return await reply_index(request, DisableRouting())


@routes.get("/v1/routing/certificates")
@needs(MANAGEMENT)
async def list_certificates(request: web.Request) -> web.Response:
    index = await watch(request, Topic("certificates"))
    found = sorted(state_of(request).certificates, key=lambda each: each.id)
    return reply(request, list(map(certificate_view, found)), index)


@routes.put("/v1/routing/certificates")
@needs(MANAGEMENT)
async def add_certificate(request: web.Request) -> web.Response:
    from roost.server import x509
    from roost.server.certificates.keys import sealed

    body, key = await read_body(request, _Own), await sealing_key(request)
    try:
        chain = x509.read_certificates(body.certificate.encode())
        identity = x509.read_identity(chain, body.key.encode())
        issued = sealed(request.app[SERVICES].keyring, key, identity, "")
    except ValueError as error:
        raise Refused(f"the certificate cannot be used: {error}") from None
    if not issued.valid_from_ns <= time.time_ns() < issued.expires_ns:
        raise Refused("the certificate has expired, or is not valid yet")
    return await reply_index(request, PutCertificate(issued), ID=issued.id, Names=issued.names)


@routes.delete("/v1/routing/certificate/{id}")
@needs(MANAGEMENT)
async def remove_certificate(request: web.Request) -> web.Response:
    return await reply_index(request, DeleteCertificate(request.match_info["id"]))


@routes.get("/internal/certificate/{id}")
@needs(NODE_CREDENTIAL)
async def hand_to_proxy(request: web.Request) -> web.Response:
    state, caller, id = state_of(request), caller_of(request), request.match_info["id"]
    proxies = (each for each in state.relevant[ROUTER_JOB] if not each.ended)
    if caller.node_id and not any(each.node_id == caller.node_id for each in proxies):
        raise Forbidden("Permission denied: only a node with a proxy reads certificates")
    found = stored(state, id)
    if found is None or found.serial != request.query.get("serial"):
        raise NotFound(f"certificate {quoted(id)} not found")
    pem = request.app[SERVICES].keyring.unseal(state.cluster, found)
    return web.Response(body=pem, headers={"Cache-Control": "no-store"})


def _spec(request: web.Request, body: _Enable) -> RoutingSpec:
    from roost.server.x509 import read_certificates

    known = next((each.spec for each in state_of(request).routings), None)
    given = {name: value for name, value in asdict(body).items() if value is not None}
    spec = replace(known or RoutingSpec(issuer="", image=IMAGE), **given)
    spec = replace(spec, issuer=_ISSUERS.get(spec.issuer, spec.issuer))
    if spec.issuer != OWN_AUTHORITY and not spec.issuer.startswith("https://"):
        choices = f"{', '.join(_ISSUERS)}, {OWN_AUTHORITY}, or the https URL of an ACME directory"
        raise Refused(f"the issuer of certificates (--issuer) must be {choices}")
    if known and known.issuer != spec.issuer and body.issuer_ca is None:
        spec = replace(spec, issuer_ca="")
    try:
        read_certificates(spec.issuer_ca.encode()) if spec.issuer_ca else None
    except ValueError as error:
        raise Refused(f"the issuer's authority cannot be used: {error}") from None
    return spec
