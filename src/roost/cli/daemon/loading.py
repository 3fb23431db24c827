"""Imports a daemon's code without the work that Python and its libraries would do on the side."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_WHILE_IMPORTING = {
    # aiohttp parses the machine's authorities twice as it is imported, which is a fifth of a
    # daemon's start. `host.trust` reads them when they are needed.
    "SSL_CERT_FILE": os.devnull,
    # NumPy starts a spinning thread for each core, for algebra that placement does not use.
    "OPENBLAS_NUM_THREADS": "1",
}
_YOUNG_OBJECTS = 10_000  # Python's 700 has the collector run several times in one step.
_YOUNG_ROUNDS = 2
_MIDDLE_ROUNDS = 100  # A full collection is slow, and frees little.


@contextmanager
def loading_daemon() -> Iterator[None]:
    """What is imported lives for good, so the garbage collector never looks at it."""
    before = {name: os.environ.get(name) for name in _WHILE_IMPORTING}
    os.environ.update(_WHILE_IMPORTING)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS, _YOUNG_ROUNDS, _MIDDLE_ROUNDS)
        gc.enable()
        for name, value in before.items():  # Tasks inherit the environment.
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
