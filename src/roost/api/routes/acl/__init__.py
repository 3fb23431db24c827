"""Access control's own routes. What the others need is in `api.access.needs`."""

from roost.api.routes.acl import bootstrap, policies, roles, tokens

routes = [*bootstrap.routes, *policies.routes, *roles.routes, *tokens.routes]
