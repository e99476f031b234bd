"""How the log says who waits, for what and until when."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from .._robotstxt.printable import printable

ROWS = 5
_SINGULAR = {"are": "is", "were": "was"}


class HostWait(NamedTuple):
    host: str
    requests: int
    cause: str
    seconds: float
    """Until the last of them is done."""
    is_next_try: bool = False
    """Then nobody knows when they will be done, and `seconds` is until the next try."""
    kind: str = ""
    """The cause in one word, for the report."""
    shared: str = ""
    """The key of the delay or limit that sets its pace. Other lanes may take turns at it too."""


def requests(count: int, verb: str = "") -> str:
    """Such as "1 request is" or "2 requests are". `verb` is given in the plural."""
    if count != 1:
        return f"{count} requests {verb}".rstrip()
    return f"1 request {_SINGULAR.get(verb, verb)}".rstrip()


def duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(min(max(seconds, 0), 1e10)))


def moment_in(seconds: float) -> str:
    return f"{datetime.now(timezone.utc) + duration(seconds):%Y-%m-%d %H:%M:%S} UTC"


def describe_waiting(waits: Sequence[HostWait]) -> str:
    longest = heapq.nlargest(3, waits, key=lambda wait: (wait.seconds, wait.requests))
    parts = (
        f"{wait.requests} on {printable(wait.host)} for {wait.cause}" + _time_left(wait)
        for wait in longest
    )
    return _joined(parts, len(waits) - len(longest))


def describe_end(waits: Sequence[HostWait], for_scheduled: float | None) -> str:
    """`for_scheduled` is the seconds that the scheduler's own requests will take, if known."""
    if unknown := next((wait for wait in waits if wait.is_next_try), None):
        return f"The crawl's end cannot be told until {printable(unknown.host)} answers"
    if for_scheduled is None:
        return "The crawl's end cannot be told yet, since more requests are to come"
    totals: defaultdict[str, float] = defaultdict(float)
    for wait in waits:
        totals[wait.shared or wait.host] += wait.seconds
    seconds = max([for_scheduled, *totals.values()])
    return (
        f"If it finds no more pages, the crawl ends in about {duration(seconds)}, "
        f"at {moment_in(seconds)}"
    )


def _time_left(wait: HostWait) -> str:
    if wait.is_next_try:
        return f", next try in {duration(wait.seconds)}"
    return f", about {duration(wait.seconds)}" if wait.seconds >= 0.5 else ""


def describe_postponed(waits: Sequence[HostWait]) -> str:
    largest = heapq.nlargest(ROWS, waits, key=lambda wait: wait.requests)
    parts = (
        f"{wait.requests} until {moment_in(wait.seconds)}, "
        f"because {printable(wait.host)} {wait.cause}"
        for wait in largest
    )
    return _joined(parts, len(waits) - len(largest))


def _joined(parts: Iterable[str], more: int) -> str:
    return "; ".join(parts) + (f"; and {more} more" if more else "")
