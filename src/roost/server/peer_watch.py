"""Notices that another server's process has probably ended, long before its lease does.

The kernel closes a dead process's connections, and refuses new ones. A firewall or a proxy can do
the same to a living server, so this is only ever a reason to challenge it.
"""

import asyncio
from contextlib import closing, suppress
from urllib.parse import urlsplit

_HOLD_S = 5  # Less than a server allows a connection that says nothing.
_FIRST_PAUSE_S = 0.005
_LONGEST_PAUSE_S = 0.5


async def until_refused(address: str) -> None:
    """Returns when a server that took a connection turns one away. Silence does not count."""
    url, was_reached, pause_s = urlsplit(address), False, _FIRST_PAUSE_S
    while True:
        try:
            async with asyncio.timeout(_HOLD_S):
                reader, writer = await asyncio.open_connection(url.hostname, url.port)
                was_reached = True
                with closing(writer), suppress(OSError):
                    await reader.read(1)
        except TimeoutError:
            pause_s = _FIRST_PAUSE_S
        except (OSError, UnicodeError):
            if was_reached:
                return
        await asyncio.sleep(pause_s)
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
