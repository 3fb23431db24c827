"""What only a node knows or can do, reached through the server."""

from roost.api.routes.client import control, exec, files, meta, reads

routes = [route for module in (reads, files, control, exec, meta) for route in module.routes]
