"""What a crawl has refused and given up, for the lines at its end."""

import heapq
import re
from collections import Counter
from itertools import islice

from .._answers.errors import Obstacle
from .._robotstxt.printable import printable
from .waits import ROWS, requests

_MAX_TALLIES = 10_000


class Tally:
    """Counts by label, of which only the most common are kept."""

    def __init__(self) -> None:
        self.total = 0
        self._counts: Counter[str] = Counter()

    def add(self, label: str) -> None:
        self.total += 1
        self._counts[label] += 1
        if len(self._counts) > _MAX_TALLIES:
            self._counts = Counter(dict(self._counts.most_common(_MAX_TALLIES // 2)))

    def rows(self) -> list[tuple[str, int]]:
        rows = self._counts.most_common(ROWS)
        rest = self.total - sum(count for _, count in rows)
        return [*rows, ("others", rest)] if rest else rows

    def lines(self, title: str) -> list[str]:
        rows = (f"  {count:6} {label}" for label, count in self.rows())
        return [f"{title}: {requests(self.total)}", *rows] if self.total else []


class Summary:
    def __init__(self) -> None:
        self.forbidden, self.given_up, self.blocked = Tally(), Tally(), Tally()
        self.dead_links = Tally()
        self.stopped = 0
        """The direct downloads that were waiting when the spider closed."""
        self._limits_met: dict[str, None] = {}
        """The settings that requests were given up for."""
        self._could_keep = False
        """Whether a job would have kept any of them."""
        self._slowest: list[tuple[float, str]] = []

    def met_limit(self, host: str, obstacle: Obstacle, *, is_media: bool) -> None:
        self._could_keep |= not is_media
        # The seconds that are left would put each request in a row of its own.
        self.given_up.add(host + " " + re.sub(r"a wait of \d+ s", "a long wait", obstacle.cause))
        self._limits_met[obstacle.setting] = None

    def paced(self, host: str, delay: float) -> None:
        others = (each for each in self._slowest if each[1] != host)
        self._slowest = heapq.nlargest(ROWS, [*others, (delay, host)])

    def lines(self, limits: dict[str, str], still_waiting: int) -> list[str]:
        lines = [*self.forbidden.lines("Forbidden"), *self.given_up.lines("Given up")]
        lines += self.dead_links.lines("To names that do not exist")
        lines += self.blocked.lines("Blocked in browser pages")
        if self._slowest:
            hosts = (f"{printable(host)} ({delay:g} s)" for delay, host in self._slowest)
            lines.append(f"Slowest hosts: {', '.join(hosts)}")
        if limits:
            found = (f"{printable(key)} ({limit})" for key, limit in islice(limits.items(), ROWS))
            lines.append(f"Rates found: {', '.join(found)}")
        if still_waiting:
            lines.append(f"Still waiting when the spider closed: {requests(still_waiting)}")
        return lines

    def loss(self, *, has_jobdir: bool) -> str:
        """The count, the hosts, the causes and the way out."""
        rows = (
            f"{count} others" if label == "others" else f"{count} because {label}"
            for label, count in self.given_up.rows()
        )
        message = (
            f"{requests(self.given_up.total, 'were')} given up without being forbidden: "
            f"{'; '.join(rows)}"
        )
        if not self._limits_met:
            return message
        keep = "set JOBDIR to keep such requests for a later run, or "
        keep = keep if self._could_keep and not has_jobdir else ""
        return f"{message}. Next time, {keep}raise {' or '.join(self._limits_met)} to wait longer"
