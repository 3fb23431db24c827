"""The process that answers tasks' DNS queries, so that names resolve while the agent is away.

It writes nothing, and knows only what the agent last told it. The agent may import `wire` alone.
"""
