"""The etcd that servers run for themselves: one member each, as a child process.

Nothing here is at work in a single server until another joins it, or with an operator's own etcd.
"""
