"""Telling a name that does not exist from a network or a resolver that is down."""

import math
import socket

from .._answers.refusals import causes
from .._time.clock import Clock

_LOOKUP_ERRORS = ("CannotResolveHostError", "DNSLookupError")
_RECENT_SECONDS = 60.0
_MAX_IN_A_ROW = 50
"""More failed names, with no new host reached among them, point at the resolver. The hosts that
still answer may only be in a cache."""


class Names:
    """Scrapy's default resolver does not say why a look-up failed, so other hosts must tell."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._answered_at = -math.inf
        self._failed: set[str] = set()

    def answered(self, *, is_new_host: bool = False) -> None:
        self._answered_at = self._clock.now()
        if is_new_host:
            self._failed.clear()

    def failed(self, url: str, error: Exception) -> None:
        """For a robots.txt that was asked for with no proxy or gateway."""
        if _is_not_found(error) and len(self._failed) < _MAX_IN_A_ROW:
            self._failed.add(url)

    def is_dead(self, url: str, error: Exception) -> bool:
        others_resolve = self._clock.now() - self._answered_at < _RECENT_SECONDS
        return others_resolve and url in self._failed and _is_not_found(error)


def _is_not_found(error: Exception) -> bool:
    return type(error).__name__ in _LOOKUP_ERRORS and not any(
        isinstance(cause, socket.gaierror) and cause.errno == socket.EAI_AGAIN
        for cause in causes(error)
    )
