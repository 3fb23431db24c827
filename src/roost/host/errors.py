"""How a server or a node says that it cannot start."""


class StartupError(Exception):
    """Its text is one sentence for the operator, and is shown without a traceback."""
