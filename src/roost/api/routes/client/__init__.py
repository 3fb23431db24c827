"""What only a node knows or can do, reached through the server."""

from roost.api.routes.client import exec, files, node, tasks

routes = [route for module in (tasks, files, exec, node) for route in module.routes]
