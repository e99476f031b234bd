"""What the events of a report come to, for each host."""

import math
from bisect import insort
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any

from ..._reporting.report import timestamp
from ..._requests.origin import origin_of
from .reading import Event
from .traffic import History, Spans, Traffic

_SETTLE_EVERY = 200_000
_MAX_DOWNLOAD = 300_000
"""Milliseconds by which a request's line may follow its start."""
_MAX_LABELS = 20


@dataclass(slots=True)
class Host:
    name: str
    history: History | None
    kinds: Counter[str] = field(default_factory=Counter)
    pages: int = 0
    forbidden: int = 0
    not_enforced: int = 0
    refused: int = 0
    lost: int = 0
    estimated: int = 0
    first: float = math.inf
    last: float = -math.inf
    delays: tuple[float, float] | None = None
    """The least and the most."""
    limit: float | None = None
    traffic: Traffic = field(default_factory=Traffic)
    waits: dict[str, Spans] = field(default_factory=dict)
    agents: dict[str, None] = field(default_factory=dict)
    rules: Counter[str] = field(default_factory=Counter)

    def row(self) -> dict[str, Any]:
        traffic, requests = self.traffic, self.kinds.total()
        has_gap = traffic.shortest_gap < math.inf and not self.estimated
        return {
            "host": self.name,
            "requests": requests,
            "requests_by_kind": dict(self.kinds),
            "pages": self.pages,
            "forbidden": self.forbidden,
            "not_enforced": self.not_enforced,
            "refused": None if 0 < self.estimated == requests else self.refused,
            "lost": self.lost,
            "first": timestamp(self.first / 1000 + 1e-4) if requests else None,
            "last": timestamp(self.last / 1000 + 1e-4) if requests else None,
            "active_seconds": traffic.busy / 1000,
            "mean_rate": 1000 * traffic.gaps / traffic.busy if traffic.busy else None,
            "peak_per_second": traffic.peaks[1],
            "peak_per_minute": traffic.peaks[60],
            "shortest_gap": traffic.shortest_gap / 1000 if has_gap else None,
            "least_delay": self.delays and self.delays[0],
            "delay": self.delays and self.delays[1],
            "limit": self.limit,
            "waited": {cause: spans.seconds for cause, spans in self.waits.items()},
            "estimated": bool(self.estimated),
        }


class Hosts:
    def __init__(self, wanted: Collection[str], *, for_page: bool) -> None:
        """No `wanted` means all. For a page, only the first host gets a history."""
        self.by_name: dict[str, Host] = {}
        self.bad_events = 0
        self._wanted, self._for_page = wanted, for_page
        self._run_starts: list[int] = []
        self._unsettled: dict[str, Traffic] = {}
        self._until_settling = _SETTLE_EVERY

    def read(self, events: Iterable[Event]) -> None:
        readers = {
            "sent": self._sent,
            "allowed": self._allowed,
            "dropped": self._dropped,
            "would-drop": self._would_drop,
            "lost": self._lost,
            "waited": self._waited,
            "held": self._held,
        }
        for event in events:
            try:
                if read := readers.get(event["event"]):
                    if host := self._host_of(event):
                        read(host, event)
                elif event["event"] == "started":
                    insort(self._run_starts, _milliseconds(event["time"]))
            except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError):
                self.bad_events += 1
        self._settle(math.inf)

    def _host_of(self, event: Event) -> Host | None:
        url = event["url"]
        name = _host_at(url[: url.find("/", 8) + 1] or url) if url else str(event["host"])
        if host := self.by_name.get(name):
            return host
        if not name or (self._wanted and name not in self._wanted):
            return None
        history = History() if self._for_page and not self.by_name else None
        return self.by_name.setdefault(name, Host(name, history))

    def _sent(self, host: Host, event: Event) -> None:
        time, kind, is_refused = _milliseconds(event["time"]), event["kind"], "refused" in event
        host.kinds[kind] += 1
        host.refused += is_refused
        host.estimated += "old" in event
        if time > host.last:
            host.last = time
        if time < host.first:
            host.first = time
        allowed_rate = math.inf
        if "delay" in event:
            delay = float(event["delay"])
            least, most = host.delays or (delay, delay)
            host.delays, allowed_rate = (min(least, delay), max(most, delay)), 1 / delay
        if "limit" in event:
            host.limit = max(float(event["limit"]), 1e-6)
            allowed_rate = min(allowed_rate, host.limit)
        if kind in ("robots.txt", "subresource"):  # these take no turn
            return
        if host.history:
            host.history.add(time, is_refused, allowed_rate)
        host.traffic.unsorted.append(time)
        self._unsettled[host.name] = host.traffic
        self._until_settling -= 1
        if not self._until_settling:
            self._until_settling = _SETTLE_EVERY
            self._settle(time - _MAX_DOWNLOAD)

    def _allowed(self, host: Host, event: Event) -> None:
        host.pages += event["status"] < 400
        if host.history and len(host.agents) < _MAX_LABELS:
            host.agents[str(event["user_agent"])] = None

    def _dropped(self, host: Host, event: Event) -> None:
        if event["reason"] in ("disallow", "usage"):
            host.forbidden += 1
            if host.history and (len(host.rules) < _MAX_LABELS or event["rule"] in host.rules):
                host.rules[str(event["rule"])] += 1
        host.lost += event["reason"] in ("delay", "unreachable")

    def _would_drop(self, host: Host, event: Event) -> None:
        host.not_enforced += event["reason"] in ("disallow", "usage")

    def _lost(self, host: Host, event: Event) -> None:
        host.lost += 1

    def _waited(self, host: Host, event: Event) -> None:
        span = _span(event)
        host.waits.setdefault(str(event["cause"]), Spans()).add(*span)

    def _held(self, host: Host, event: Event) -> None:
        if host.history:
            host.history.holds.add(*_span(event))

    def _settle(self, until: float) -> None:
        # Lines that are far out of order, or a clock that went back, must not fill the memory.
        if sum(len(each.unsorted) for each in self._unsettled.values()) > 10 * _SETTLE_EVERY:
            until = math.inf
        for traffic in self._unsettled.values():
            traffic.settle(until, self._run_starts)
        self._unsettled = {name: each for name, each in self._unsettled.items() if each.unsorted}


def _span(event: Event) -> tuple[int, int]:
    start = _milliseconds(event["time"])
    return start, start + round(max(event["seconds"], 0) * 1000)


def _milliseconds(time: str) -> int:
    return round(datetime.fromisoformat(time).timestamp() * 1000)


@lru_cache(maxsize=4096)
def _host_at(start_of_url: str) -> str:
    origin = origin_of(start_of_url)
    return origin.host if origin else ""
