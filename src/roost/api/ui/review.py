"""Checks the editor's text as it is typed."""

from aiohttp import web

from roost.api.access.needs import capability, needs
from roost.api.replies import reply
from roost.api.requests import Body, read_body
from roost.api.services import SERVICES, state_of

routes = web.RouteTableDef()


class _Draft(Body):
    source: str
    variables: str = ""
    variable_flags: dict[str, str] = {}


@routes.put("/internal/ui/review")
@needs(capability("parse-job", "submit-job"))
async def review(request: web.Request) -> web.Response:
    draft = await read_body(request, _Draft)
    parser = request.app[SERVICES].parser
    answer = await parser.review(draft.source, draft.variables, draft.variable_flags)
    return reply(request, answer, state_of(request).index)
