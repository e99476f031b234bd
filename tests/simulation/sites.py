"""Sites that remember what they were asked, and have the troubles that they are given."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise

from scrapy.http import TextResponse

from scrapy_robots_plus._requests.kinds import CONTROL

from ..support.limiters import headers_of

REFUSED, HANGS = "refuses connections", "hangs"
_HALF_TRIP = 0.001


@dataclass
class Trouble:
    answer: object
    """A status, `REFUSED` or `HANGS`."""
    start: float = 0
    seconds: float = math.inf
    paths: str | tuple = "/"
    """Prefixes."""
    retry_after: float | None = None
    times: float = math.inf
    only: object = None
    """A function of the path, which picks the requests that it meets."""
    is_behind_limiter: bool = False


@dataclass
class Hit:
    path: str
    start: float
    answer: object
    end: float = math.inf
    retry_after: float | None = None
    is_limited: bool = False
    is_control: bool = False
    is_marked: bool = False


@dataclass(eq=False)
class Site:
    host: str
    delay: float = 0
    latency: float = 0.05
    troubles: list = field(default_factory=list)
    limiter: object = None
    states_limit: bool = False
    refusal: Trouble = field(default_factory=lambda: Trouble(429))
    """How the limiter refuses, and which paths it covers."""
    marks: dict = field(default_factory=dict)
    """The headers of its refusals."""
    jitter: object = None
    """A function that gives the factor of each response time."""
    address: str | None = None
    rules: str = "Disallow: /private"
    answer_to_queries: object = None
    cache: dict | None = None
    """The headers of a cache that keeps each served page, before the limiter and the troubles."""
    hits: list = field(default_factory=list)

    def url(self, path):
        return f"http://{self.host}{path}"

    def numbered(self, count, prefix="/page"):
        return [self.url(f"{prefix}/{number}") for number in range(count)]

    @property
    def page_hits(self):
        return [hit for hit in self.hits if hit.path != "/robots.txt"]

    @property
    def served(self):
        return [hit for hit in self.page_hits if hit.answer == 200 and not hit.is_control]

    @property
    def refusals(self):
        return sum(hit.answer != 200 for hit in self.page_hits)

    @property
    def rests(self):
        """From the end of each page to the start of the next."""
        return [later.start - earlier.end for earlier, later in pairwise(self.page_hits)]

    async def answer(self, request, clock):
        await clock.sleep(_HALF_TRIP)
        now, path, headers, body = clock.now(), request.url.split(self.host)[1], {}, ""
        is_cached = self.cache is not None and any(hit.path == path for hit in self.served)
        path, mark, _ = path.partition("?robots-plus-control=")
        hit = Hit(path, now, 200, is_control=CONTROL in request.meta, is_marked=bool(mark))
        self.hits.append(hit)
        limiter = None
        trouble = self._trouble(path, now, is_behind_limiter=False)
        if mark and self.answer_to_queries:
            trouble = Trouble(self.answer_to_queries)
        elif is_cached:
            trouble, headers = None, self.cache
        elif not trouble and path == "/robots.txt":
            body = f"User-agent: *\n{self.rules}\nCrawl-delay: {self.delay}"
        elif not trouble:
            limiter = self.limiter if path.startswith(self.refusal.paths) else None
            if limiter and not limiter.allows(now):
                trouble, hit.is_limited, headers = self.refusal, True, {**self.marks}
                if trouble.retry_after is not None:
                    trouble = replace(trouble, retry_after=math.ceil(limiter.opens_in(now)))
            if limiter and self.states_limit:
                headers |= headers_of(limiter, now)
            trouble = trouble or self._trouble(path, now, is_behind_limiter=True)
        if trouble:
            hit.answer, hit.retry_after = trouble.answer, trouble.retry_after
            if trouble.retry_after is not None:
                headers["Retry-After"] = trouble.retry_after
        seconds = self.latency * (self.jitter() if self.jitter else 1)
        if hit.answer == HANGS:
            seconds = request.meta.get("download_timeout", 180)
        elif trouble and not trouble.is_behind_limiter:
            seconds = _HALF_TRIP
        await clock.sleep(seconds)
        if limiter and not hit.is_limited:
            limiter.ended()
        hit.end = clock.now()
        if hit.answer in (REFUSED, HANGS):
            raise ConnectionRefusedError() if hit.answer == REFUSED else TimeoutError()
        return TextResponse(
            request.url, hit.answer, headers, body, encoding="utf-8", ip_address=self.address
        )

    def _trouble(self, path, now, *, is_behind_limiter):
        for trouble in self.troubles:
            is_now = trouble.start <= now < trouble.start + trouble.seconds
            is_here = trouble.is_behind_limiter == is_behind_limiter and path.startswith(
                trouble.paths
            )
            if is_now and is_here and trouble.times and (not trouble.only or trouble.only(path)):
                trouble.times -= 1
                return trouble
        return None
