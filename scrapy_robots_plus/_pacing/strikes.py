"""A page's refusals. They travel in its meta, so that a fleet has one count."""

from __future__ import annotations

from typing import NamedTuple

from scrapy import Request

from .controller import Controller
from .controls import Control

BY_ROUTE = "via "
"""How the kind of a proxy's or a gateway's own refusal begins."""
_ROUTE_CLOSURE = 7.0
"""Seconds. A route has no control, so a shorter one may have been a run of broken pages. If it was
not, a page's tries outlast the next.
"""
_KEY = "_robots_plus_refusals"
_PRIORITY = "_robots_plus_priority"
_HOLD = "_robots_plus_hold"
_CONTROL = "_robots_plus_served"
_DATE = "_robots_plus_refused_at"
GOES_LAST = "_robots_plus_goes_last"
"""The seconds for which its last refusal has held its host."""
_FIRST = 1000


def put_first(request: Request, *, is_retest: bool = False) -> None:
    """For its next try only. A test, for which the host pauses, comes before the retests."""
    own = request.meta.setdefault(_PRIORITY, request.priority - 1)
    request.priority = own + (_FIRST // 2 if is_retest else _FIRST)


def put_last(request: Request, hold: float) -> None:
    request.priority = request.meta.pop(_PRIORITY, request.priority)
    request.meta[GOES_LAST] = hold


def was_refused(request: Request) -> bool:
    return _KEY in request.meta


class Strikes(NamedTuple):
    tries: int = 0
    """All of its refusals."""
    own: tuple[tuple[float, str], ...] = ()
    """When each was sent, and its kind."""
    was_test: bool = False
    """Whether it was put first, so that its last try came soon after the one before."""
    hold: float = 0.0
    """The longest `Retry-After` among them."""
    control: Control | None = None
    """A page that its host has served, for a later run that has only refused pages left."""
    date: float = 0.0
    """The latest's Unix time. The other times mean nothing once the machine has been restarted."""

    @classmethod
    def of(cls, request: Request) -> Strikes:
        tries, *own = request.meta.get(_KEY) or [0]
        was_test, hold = _PRIORITY in request.meta, request.meta.get(_HOLD, 0.0)
        control = Control.from_shared(*shared) if (shared := request.meta.get(_CONTROL)) else None
        return cls(
            tries, tuple(map(tuple, own)), was_test, hold, control, request.meta.get(_DATE, 0)
        )

    @classmethod
    def take(cls, request: Request) -> Strikes | None:
        """Out of the meta, which a redirect or a callback would pass on to another page."""
        if _KEY not in request.meta:
            return None
        strikes = cls.of(request)
        for key in _KEY, _HOLD, _CONTROL, _DATE, GOES_LAST:
            request.meta.pop(key, None)
        request.priority = request.meta.pop(_PRIORITY, request.priority)
        return strikes

    def since(self, date: float) -> Strikes:
        """Whether its host was open at the refusals of an earlier run is no longer known."""
        return self if self.date >= date else self._replace(own=())

    def standing(self, state: Controller, kind: str) -> list[float]:
        return state.standing(self.own, kind, _ROUTE_CLOSURE * kind.startswith(BY_ROUTE))

    def by(self, *, is_route: bool) -> tuple[tuple[float, str], ...]:
        return tuple(each for each in self.own if each[1].startswith(BY_ROUTE) == is_route)

    def add(self, request: Request, strike: tuple[float, str], hold: float, date: float) -> None:
        request.meta[_KEY] = [self.tries + 1, *self.own, strike]
        request.meta[_DATE] = max(date, self.date)  # the workers' clocks need not agree
        if hold or self.hold:
            request.meta[_HOLD] = max(hold, self.hold)
        if self.control:
            request.meta[_CONTROL] = self.control.shared
