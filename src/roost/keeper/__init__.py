"""The small process that owns a node's tasks, so that they outlive the agent.

It uses the standard library only and decides nothing: it starts and stops what the agent names,
copies output to log files, and writes down how each run ended. The agent may import `wire` alone.
"""
