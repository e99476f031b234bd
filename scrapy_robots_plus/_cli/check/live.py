"""Each row's answers, from its URL's own site."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from functools import lru_cache, partial

from scrapy.crawler import Crawler

from ..._middleware import checker_of
from ..._requests.origin import Origin
from ..._robotstxt.lines import why_not_robots_txt
from ..._rules.rules import Rules
from ..crawl import Crawl
from ..lists.batches import size_of
from ..lists.rows import Row
from ..sources import request_as
from ..terminal import Mistake
from .answers import Answer, Checked, agreed, answer_of, read_row, unread

_MAX_AHEAD = 50 * 1024 * 1024
"""This is in bytes. About 50,000 rows may wait, so that slow sites are asked at the same time."""
_MAX_SITES_AHEAD = 2000
_MAX_FAILURES_KEPT = 100_000


class LiveAnswers:
    def __init__(self, crawl: Crawl, agents: Sequence[str | None]) -> None:
        self._crawl, self._agents = crawl, agents
        self._failures: dict[Origin, Answer] = {}

    def checked(self, batches: Iterator[list[Row]]) -> Iterator[list[Checked]]:
        """Yields the answers in the order of the rows. It never waits long, so a batch may be
        empty.
        """
        ahead: deque[tuple[list[Checked], list[Future[None]], int]] = deque()
        size = sites = 0
        has_more = True
        while has_more or ahead:
            timeout = 0.1
            if has_more and size < _MAX_AHEAD and sites < _MAX_SITES_AHEAD:
                rows, timeout = next(batches, None), 0
                has_more = rows is not None
                if rows:
                    ahead.append((*self._submit(rows), sum(map(size_of, rows))))
                    size, sites = size + ahead[-1][2], sites + len(ahead[-1][1])
            ready: list[Checked] = []
            while ahead and _are_done(ahead[0][1], timeout):
                batch, jobs, its_size = ahead.popleft()
                ready += batch
                size, sites, timeout = size - its_size, sites - len(jobs), 0
            yield ready

    def _submit(self, rows: list[Row]) -> tuple[list[Checked], list[Future[None]]]:
        batch: list[Checked] = []
        by_origin: dict[Origin, list[tuple[int, str, str | None]]] = defaultdict(list)
        for row in rows:
            try:
                url, origin, other = read_row(row, None)
            except Mistake as mistake:
                batch.append(unread(row, str(mistake), len(self._agents)))
            else:
                by_origin[origin].append((len(batch), url, other))
                batch.append(Checked(row, origin, []))

        async def fill(origin: Origin, crawler: Crawler) -> None:
            for at, url, other in by_origin[origin]:
                batch[at] = Checked(
                    batch[at].row, origin, await self._answers(crawler, url, origin)
                )
                if other:
                    batch[at] = agreed(batch[at], await self._answers(crawler, other, origin))

        return batch, [self._crawl.submit(partial(fill, origin)) for origin in by_origin]

    async def _answers(self, crawler: Crawler, url: str, origin: Origin) -> list[Answer]:
        answers = []
        for agent in self._agents:
            if not (answer := self._failures.get(origin)):
                verdict = await checker_of(crawler).verdict(request_as(agent, url), origin)
                answer = answer_of(url, verdict)
                if verdict.rules and (kind := _why_no_file(verdict.rules)):
                    note = f"{verdict.rules.file.url} is {kind}, which allows everything"
                    answer = answer._replace(note=note)
                if answer.error and not answer.status:  # each further URL would bring a new wait
                    if len(self._failures) >= _MAX_FAILURES_KEPT:
                        self._failures.clear()
                    self._failures[origin] = answer
            answers.append(answer)
        return answers


@lru_cache(maxsize=16)
def _why_no_file(rules: Rules) -> str | None:
    return why_not_robots_txt(rules.file.body)


def _are_done(jobs: list[Future[None]], timeout: float) -> bool:
    if wait(jobs, timeout).not_done:
        return False
    for job in jobs:
        job.result()  # raises what the job did
    return True
