"""The web interface's files, and the routes that give it what it shows in few, small answers.

Those routes are no part of the public surface. Whatever changes the cluster goes through `/v1`.
"""

from roost.api.ui import allocations, jobs, nodes, session, volumes

routes = [r for each in (session, jobs, allocations, nodes, volumes) for r in each.routes]
