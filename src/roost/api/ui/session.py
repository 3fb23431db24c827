"""Who is looking, and when to look again."""

from aiohttp import web

from roost.api.access.needs import ANY_TOKEN, caller_of, needs
from roost.api.replies import reply, watch
from roost.api.services import state_of
from roost.server.watches import Topic

# What the interface offers, and the capabilities of which the route behind it needs one.
ACTIONS = {
    "read": ("read-job",),
    "logs": ("read-logs", "read-fs"),
    "plan": ("plan-job", "submit-job"),
    "run": ("register-job", "submit-job"),
    "stop": ("deregister-job", "purge-job", "submit-job"),
    "scale": ("scale-job", "submit-job"),
    "revert": ("revert-job", "submit-job"),
    "promote": ("promote-deployment", "submit-job"),
    "pause": ("pause-deployment", "submit-job"),
    "fail": ("fail-deployment", "submit-job"),
    "replace": ("alloc-lifecycle",),
}
_SHOWN = (
    *("jobs", "deployments", "evaluations", "allocations", "nodes", "volumes", "claims"),
    *("networks", "leases", "namespaces", "tokens", "policies", "roles", "restarts", "stacks"),
    *("backups", "repositories"),
)

routes = web.RouteTableDef()


@routes.get("/internal/ui/session")
@needs(ANY_TOKEN)
async def read_session(request: web.Request) -> web.Response:
    """A browser has few connections, so this one blocking query stands for all of a page's."""
    index = await watch(request, *map(Topic, _SHOWN))
    caller = caller_of(request)
    grants, spaces = caller.grants, (each.spec.name for each in state_of(request).namespaces)
    session = {
        "Index": index,
        "Name": caller.token.spec.name if caller.token else "anonymous",
        "ReadsNodes": grants.area("node", "read"),
        "WritesNodes": grants.area("node", "write"),
        "ReadsVolumes": grants.some_namespace("host-volume-read"),
        "Actions": {
            space: [name for name, any_of in ACTIONS.items() if grants.namespace(space, *any_of)]
            for space in spaces
            if grants.namespace(space)
        },
    }
    return reply(request, session, index)
