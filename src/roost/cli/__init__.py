"""The `roost` command line: one file per noun, each imported only when it is used.

Apart from the commands that start a daemon, it is an ordinary client of the HTTP API.
"""
