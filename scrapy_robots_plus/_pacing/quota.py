"""Rate-limit headers: how many more requests a host will take, and when that count resets."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from scrapy.http import Response

from .._answers.refusals import is_from_cache, seconds_until

_PAIRS = [
    (prefix + b"remaining", prefix + b"reset")
    for prefix in (b"ratelimit-", b"x-ratelimit-", b"x-rate-limit-")
]
QUOTA_HEADERS = frozenset({b"ratelimit", *(remaining for remaining, _ in _PAIRS)})
_NUMBER = re.compile(rb"\s*(\d{1,16}(?:\.\d+)?)s?\s*(?:[;,].*)?")
_QUOTED = re.compile(rb'"[^"]*"')
_PARAMETER = re.compile(rb"(?<![\w-])(r|t|remaining|reset)\s*=\s*([^\s;,]+)", re.IGNORECASE)
SHORT_WINDOW = 10.0
_MIN_RESERVE_SECONDS = 0.15
_IN_FLIGHT = 8
_SLOW_ANSWER = 5.0
"""Seconds. The other parts under a quota wait no longer for its new count."""


class Allowance(NamedTuple):
    remaining: int
    seconds: float


def allowance_of(response: Response, wall: float, longest: float) -> Allowance | None:
    """The tightest limit that a response states. A reset later than `longest` is not believed:
    if it is true, the site will say so with a refusal.
    """
    if QUOTA_HEADERS.isdisjoint(map(bytes.lower, response.headers)) or is_from_cache(response):
        return None
    found = []
    for remaining, reset in _stated(response):
        count, seconds = _number(remaining), seconds_until(reset.partition(b";")[0], response, wall)
        if count is not None and seconds is not None and 0 <= seconds <= longest:
            # Servers round, so 0 is some part of a second.
            found.append(Allowance(int(count), seconds or 1.0))
    return min(found, key=lambda limit: (limit.remaining, -limit.seconds), default=None)


def _stated(response: Response) -> Iterator[tuple[bytes, bytes]]:
    headers = response.headers
    for remaining, reset in _PAIRS:
        if remaining in headers:
            yield headers.get(remaining) or b"", headers.get(reset) or b""
    # Draft 7 writes `remaining=5, reset=30`, and later ones `"name";r=5;t=30` for each limit.
    field = _QUOTED.sub(b"", b",".join(headers.getlist(b"Ratelimit")))
    for item in (field, *field.split(b",")):
        said = {name.lower(): value for name, value in _PARAMETER.findall(item)}
        if item is field:
            yield said.get(b"remaining", b""), said.get(b"reset", b"")
        if item is not field or b"," not in field:
            yield said.get(b"r", b""), said.get(b"t", b"")


def _number(value: bytes) -> float | None:
    match = _NUMBER.fullmatch(value)
    return float(match[1]) if match else None


class Quota:
    """Requests go freely until it is used up. After its reset, one goes and reads the new count.

    Resets are rounded up to whole seconds, which would cost much of a short window. There the last
    request is kept in reserve until the window may have ended, and its answer shows if it has.
    """

    def __init__(self) -> None:
        self._left = self._least_stated = self._reserve = 0
        self._margin = 0.0
        self.has_served = False
        """Or it may be only what a broken page always says."""
        self.gap = 0.0
        """The seconds for each request that the latest window allows."""
        self._window_began = self._resets_at = self._reserve_at = -math.inf
        self._awaited_until = -math.inf

    @property
    def is_used_up(self) -> bool:
        return self._left <= self._reserve

    @property
    def free_at(self) -> float:
        """When the next request may go, once it is used up."""
        reserve_at = self._reserve_at if self._left > 0 else math.inf
        return max(min(self._resets_at, reserve_at), self._awaited_until)

    def spend(self, now: float) -> None:
        if self.is_used_up:
            self._awaited_until = now + _SLOW_ANSWER
        self._left -= 1

    def answered(self) -> None:
        self._awaited_until = -math.inf

    def refund(self) -> None:
        self._left = min(self._left + 1, self._least_stated)

    def is_spent_elsewhere(self, allowance: Allowance) -> bool:
        """Whether the count has fallen by more than our requests under it."""
        return allowance.remaining < self._left

    def is_like(self, allowance: Allowance, now: float) -> bool:
        """Resets are rounded, and requests in flight change a count that is not used up."""
        in_flight = _IN_FLIGHT if allowance.remaining else 0
        is_same_count = abs(allowance.remaining - self._least_stated) <= in_flight
        return is_same_count and abs(now + allowance.seconds - self._resets_at) <= 2

    def is_renewed_by(self, sent_at: float) -> bool:
        return sent_at >= self._resets_at

    def update(self, allowance: Allowance, sent_at: float, now: float, uncounted: int) -> None:
        """`uncounted` is how many of our other requests the server may not have seen yet."""
        resets_at = now + allowance.seconds + self._margin
        surely_left = allowance.remaining - uncounted
        self._reserve_at = max(now + allowance.seconds - 1, sent_at + _MIN_RESERVE_SECONDS)
        is_short = allowance.seconds <= SHORT_WINDOW
        self._reserve = int(is_short and (self._reserve or allowance.remaining > 0))
        # A count that has gone up is that of a new window, which began while we were sending.
        is_later = sent_at >= self._window_began
        if self.is_renewed_by(sent_at) or (is_later and surely_left > self._least_stated):
            self._least_stated = allowance.remaining
            self.gap = allowance.seconds / (allowance.remaining + 1)
            self._left, self._window_began, self._resets_at = surely_left, sent_at, resets_at
        elif is_later:
            self._least_stated = min(self._least_stated, allowance.remaining)
            self._left = min(max(self._left, surely_left), allowance.remaining)
            # Each answer gives a latest possible time, so the earliest of them is still safe.
            self._resets_at = min(self._resets_at, resets_at)

    def refused(self, sent_at: float) -> None:
        """If that was just after a reset, the server rounds its times down."""
        if self._window_began > -math.inf and self.is_renewed_by(sent_at):
            self._margin = min(self._margin + 0.25, 1.0)
