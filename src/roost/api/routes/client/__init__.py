"""What only a node knows or can do, reached through the server."""

from roost.api.routes.client import exec, files, merged_logs, node, one_offs, tasks

_MODULES = tasks, files, merged_logs, exec, one_offs, node
routes = [route for module in _MODULES for route in module.routes]
