"""Keeps slow and very many clients from harming the cluster.

`listener` bounds connections, `admission` the requests in progress, and `turns` shares out the
event loop's time. Nodes' links take no turns, so heartbeats and the lease wait for no client.
"""
