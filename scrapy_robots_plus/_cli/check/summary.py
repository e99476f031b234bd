"""What `check` says on standard error: problems as they come, and the totals at the end."""

from collections import Counter
from collections.abc import Sequence

from scrapy import Request
from scrapy.settings import BaseSettings

from ..._checks.robots import RobotsCheck
from ..._robotstxt.agents import crawler_names
from ..._robotstxt.printable import printable
from ..._settings.config import Config
from ..terminal import complain, counted, tell
from ..urls import NO_SITE, decoded
from .answers import Checked
from .outputs import WORDS

_MAX_PROBLEMS = 100
_MAX_HOSTS = 50_000
_HOSTS_SHOWN = 3
_UNEXPECTED_SHOWN = 5


def with_verdict(batch: list[Checked], verdict: str) -> list[Checked]:
    """A row is allowed only if it is so for every agent."""
    wanted = next(allowed for allowed, word in WORDS.items() if word == verdict)
    if batch and len(batch[0].answers) == 1:  # nearly always
        return [one for one in batch if one.answers[0].allowed is wanted]
    return [one for one in batch if _for_all(one) is wanted]


def _for_all(checked: Checked) -> bool | None:
    allowed = [answer.allowed for answer in checked.answers]
    return False if False in allowed else None if None in allowed else True


class Summary:
    def __init__(
        self, settings: BaseSettings, checks: Sequence[RobotsCheck], expected: str | None
    ) -> None:
        self._max_delay = Config.from_settings(settings).max_delay
        self._agents = [check.agent_of(Request(NO_SITE)) for check in checks]
        self._counts = [Counter[bool | None]() for _ in checks]
        self._paced = Counter[tuple[str, int, float]]()
        """The number of allowed URLs for each host, agent and delay."""
        self._expected = expected
        self._unexpected: list[str] = []
        self._problems: set[str] = set()
        self._has_doubted = False
        self.total = 0

    def add(self, batch: list[Checked], name: str = "") -> None:
        """`name` is the list's, where there are several."""
        self.total += len(batch)
        for row in [row for row, _, _ in batch if row.error or row.first_cell]:
            line = f"{name}: line {row.line}" if name else f"line {row.line}"
            if row.error:
                self._complain(f"{line}: {row.error}" if row.line else row.error)
            elif not self._has_doubted:
                self._has_doubted = True
                whole = f'{line}: "{row.url[:200]}" is read as one URL'
                complain(f"{whole}; if the list is a table, give --column 1")
        for agent, counts in enumerate(self._counts):
            answered = [(row, origin, answers[agent]) for row, origin, answers in batch]
            counts.update([answer.allowed for _, _, answer in answered])
            self._paced.update(
                [
                    (origin.host, agent, answer.delay)
                    for _, origin, answer in answered
                    if answer.delay and answer.allowed and origin
                ]
            )
            for row, origin, answer in answered:
                if answer.error and origin:
                    self._complain(f"could not tell for {origin.url}: {answer.error}")
                elif answer.note and answer.note not in self._problems:
                    self._complain(answer.note, f"{decoded(row.url)[:100]}: ")
            if self._expected and len(self._unexpected) < _UNEXPECTED_SHOWN:
                wrong = self._expected == "forbidden"
                urls = [row.url for row, _, answer in answered if answer.allowed is wrong]
                self._unexpected = [*self._unexpected, *urls][:_UNEXPECTED_SHOWN]
        if len(self._paced) > 2 * _MAX_HOSTS:  # only the slowest are shown
            self._paced = Counter(dict(self._slowest(_MAX_HOSTS)))

    def show(self) -> None:
        for host in dict.fromkeys(key[0] for key in self._paced if key[2] > self._max_delay):
            too_long = "asks for more than ROBOTS_PLUS_MAX_DELAY: a crawl gets one page"
            self._complain(f"{_site(host)} {too_long}")
        names = [printable(", ".join(crawler_names(agent)), 200) for agent in self._agents]
        for name, counts in zip(names, self._counts, strict=True):
            totals = ", ".join(f"{counts[allowed]:,} {word}" for allowed, word in WORDS.items())
            tell(f"{counted(self.total, 'URL')} as {name or 'a crawler with no name'}: {totals}")
        for (host, agent, delay), pages in self._slowest(_HOSTS_SHOWN):
            if pages > 1:
                whose = f" as {names[agent]}" if len(names) > 1 else ""
                took = (
                    f"{_duration((pages - 1) * delay)}{whose}: {pages:,} pages, {delay:g} s apart"
                )
                tell(f"  {printable(_site(host))} takes at least {took}")
        for url in dict.fromkeys(self._unexpected):
            complain(f"expected to be {self._expected}, but is not: {decoded(url)}")

    def exit_status(self) -> int:
        if any(counts[None] for counts in self._counts):
            return 2
        return int(any(counts[self._expected == "forbidden"] for counts in self._counts))

    def _slowest(self, count: int) -> list[tuple[tuple[str, int, float], int]]:
        return sorted(self._paced.items(), key=lambda item: -item[0][2] * item[1])[:count]

    def _complain(self, problem: str, where: str = "") -> None:
        if len(self._problems) <= _MAX_PROBLEMS and problem not in self._problems:
            self._problems.add(problem)
            is_last = len(self._problems) > _MAX_PROBLEMS
            complain(
                "more problems are not shown; see --only unknown" if is_last else where + problem
            )


def _site(host: str) -> str:
    return "the site" if NO_SITE.endswith(f"//{host}") else host


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:g} s"
