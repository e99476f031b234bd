"""The report's record of each request that left, and of the time that requests waited."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from json.encoder import encode_basestring_ascii as quoted
from time import monotonic, time

from scrapy import Request
from scrapy.http import Response

from .._answers.errors import describe_error
from .._answers.refusals import STATUSES, is_challenge
from .._requests.keys import is_of_one_host, owner_of
from .._requests.kinds import CONTROL, ROBOTS_FETCH
from .._requests.origin import origin_of
from .._robotstxt.printable import without_credentials
from .._scrapy.clients import Download, on_attempt
from .._settings.config import Config
from .report import Report, line_of, timestamp
from .waits import HostWait

_BATCH = 100
_LONGEST_WAIT = 30.0
"""A wait is written in parts of this length, for whoever reads a running crawl's report."""


@dataclass(slots=True)
class _Departure:
    url: str
    kind: str
    delay: float
    gap: float
    left_at: float
    ended_at: float = 0.0
    status: int | None = None
    error: str = ""
    is_refused: bool = False
    attempts: int = 0
    resent_at: float = 0.0
    """An HTTP client sends a request once more by itself if a kept connection breaks."""

    def attempt(self) -> None:
        self.attempts += 1
        if self.attempts > 1:
            self.resent_at = time()

    def line(self) -> str:
        """Put together as text, which takes a third of the time that `json` would."""
        if at := self.resent_at:
            kind = "retry" if self.kind == "page" else self.kind
            second = replace(self, resent_at=0.0, left_at=at, kind=kind)
            first = replace(self, resent_at=0.0, ended_at=at, status=None, is_refused=True)
            return replace(first, error="the connection closed").line() + second.line()
        more = f', "error": {quoted(self.error)}' if self.error else ""
        if self.ended_at:
            more += f', "seconds": {max(self.ended_at - self.left_at, 0):.3f}'
        if self.is_refused or self.status in STATUSES:
            more += ', "refused": true'
        if self.delay:
            more += f', "delay": {self.delay!r}'
        if self.gap:
            more += f', "limit": {1 / self.gap:.4g}'
        return (
            f'{{"event": "sent", "url": {quoted(without_credentials(self.url))}, '
            f'"kind": "{self.kind}", "status": {self.status or "null"}{more}, '
            f'"time": "{timestamp(self.left_at)}"}}\n'
        )


class Departures:
    def __init__(self, report: Report, config: Config) -> None:
        self._report, self._config = report, config
        self._open: dict[Request, _Departure] = {}
        self._ended: list[_Departure] = []
        self._groups: dict[str, set[str]] = {}
        self._waits: dict[tuple[str, str], tuple[float, float]] = {}
        """Since when each host has waited for each cause, by the wall and the monotonic clock."""

    def left(
        self, request: Request, url: str, delay: float = 0, gap: float = 0, is_retry: bool = False
    ) -> None:
        """`gap` is that of a limit. `answered` and `settled` follow."""
        if request in self._open:
            self.settled(request)
        departure = _Departure(url, _kind_of(request, is_retry), delay, gap, time())
        self._open[request] = departure
        on_attempt.set(departure.attempt)
        origin = origin_of(url) if self._config.hosts else None
        if origin and (group := self._config.clock_of(origin.host)) != origin.host:
            self._groups.setdefault(group, set()).add(origin.host)

    def answered(self, request: Request, result: Response | BaseException) -> None:
        departure = self._open.get(request)
        if not departure:
            return
        departure.ended_at = time()
        if isinstance(result, Response):
            departure.status = result.status
            departure.is_refused = result.status != 200 and is_challenge(result)
        else:
            departure.error = describe_error(result)
            departure.is_refused = isinstance(result, Exception)  # and was not cancelled

    def settled(self, request: Request, is_refused: bool = False) -> None:
        """A middleware or `ROBOTS_PLUS_IS_REFUSAL` may have found the answer to be a refusal."""
        if departure := self._open.pop(request, None):
            departure.is_refused |= is_refused
            self._ended.append(departure)
            if len(self._ended) >= _BATCH:
                self._flush()

    async def send(self, download: Download, url: str, request: Request) -> Response:
        self.left(request, url)
        try:
            response = await download(request)
            self.answered(request, response)
        except BaseException as error:
            self.answered(request, error)
            raise
        finally:
            self.settled(request)
        return response

    def subresource(self, url: str) -> None:
        """A browser's request for an image, a script or the like. We do not see its answer."""
        self._ended.append(_Departure(url, "subresource", 0, 0, time()))

    def held(self, key: str, seconds: float) -> None:
        for host in self._hosts_of(key):
            self._report.write("held", None, host=host, covers=key, seconds=round(seconds, 3))

    def waiting(self, waits: Iterable[HostWait]) -> None:
        """Told again and again who waits at this moment."""
        now, lines = (time(), monotonic()), []
        current = {(host, wait.kind) for wait in waits for host in self._hosts_of(wait.host)}
        for (host, cause), (wall, began) in list(self._waits.items()):
            if (host, cause) not in current or now[1] - began > _LONGEST_WAIT:
                del self._waits[host, cause]
                facts = {"host": host, "cause": cause, "seconds": round(now[1] - began, 3)}
                lines.append(line_of("waited", None, **facts, time=timestamp(wall)))
        for key in current:
            self._waits.setdefault(key, now)
        self._flush(*lines)

    def close(self) -> None:
        for request in list(self._open):
            self.settled(request)
        self.waiting([])

    def _flush(self, *lines: str) -> None:
        ended, self._ended = self._ended, []
        self._report.append_lines([*lines, *map(_Departure.line, ended)])

    def _hosts_of(self, key: str) -> Iterable[str]:
        """Empty for the key of a route, or of hosts that were refused together."""
        name = owner_of(key)
        return [name.partition(" ")[0]] if is_of_one_host(key) else self._groups.get(name, ())


def _kind_of(request: Request, is_retry: bool) -> str:
    meta = request.meta
    if ROBOTS_FETCH in meta:
        return "robots.txt" if meta.get("is_robotstxt_request") else "file"
    if CONTROL in meta:
        return "control"
    return "retry" if is_retry or meta.get("retry_times") else "page"
