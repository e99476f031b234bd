"""Which URLs of a list change their verdict, and for whom."""

from collections import defaultdict
from collections.abc import Iterator

from ..._requests.kinds import ROBOTS_TXT
from ..._robotstxt.printable import without_credentials
from ..._rules.rules import Rules
from ..lists.rows import UrlList
from ..terminal import Mistake, complain
from ..urls import NO_SITE, is_url, url_of
from .changes import Change, Comparison, alike, path_change
from .flips import Budget, Flip, TooLarge, rules_of

_MAX_PROBLEMS = 100


class ListedUrls:
    def __init__(self, lists: list[UrlList], site: str) -> None:
        self._lists, self._site = lists, site.removesuffix(ROBOTS_TXT) or NO_SITE
        self.total = self.unread = 0

    def compare(self, old: Rules, new: Rules, steps: int) -> Comparison:
        """`steps` is the size of the `Budget` for telling the crawlers apart."""
        crawlers: dict[str, list[str]] = {}
        budget, is_whole = Budget(steps), True
        try:
            for agent, names in alike(old, new, budget):
                budget.spend((len(old.file.body) + len(new.file.body)) // 4)
                if rules_of(old, agent) != rules_of(new, agent):
                    crawlers[agent] = names
        except TooLarge:
            is_whole = False
        changes: dict[str, dict[Change, None]] = {agent: {} for agent in crawlers}
        for written, url in self._urls():
            for agent, found in changes.items():
                if old.allows(url, agent) != new.allows(url, agent):
                    was, now = old.decide(url, agent), new.decide(url, agent)
                    found[path_change(Flip(without_credentials(written), was, now))] = None
        who: dict[tuple[Change, ...], list[str]] = defaultdict(list)
        for agent, found in changes.items():
            who[tuple(found)] += crawlers[agent]
        return Comparison([(names, list(some)) for some, names in who.items() if some], is_whole)

    def _urls(self) -> Iterator[tuple[str, str]]:
        """Each URL as it is written, and as a request would have it."""
        for urls in self._lists:
            has_doubted = False
            for row in urls.rows:
                self.total += 1
                where = f"{urls.name}: line {row.line}" if row.line else urls.name
                if row.first_cell and not has_doubted and is_url(row.first_cell, self._site):
                    has_doubted = True
                    complain(f"{where} is read as one URL; if the list is a table, give --column 1")
                try:
                    if row.error:
                        raise Mistake(row.error)
                    yield row.url, url_of(row.url, self._site)
                except Mistake as mistake:
                    self.unread += 1
                    if self.unread <= _MAX_PROBLEMS:
                        complain(f"{where}: {mistake}")
