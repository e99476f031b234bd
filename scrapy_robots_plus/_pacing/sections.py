"""Long runs of pages that were refused at their first try, with none served between them.

Such a run is a broken section. A healthy page that was unlucky can only be near one of its ends.
"""

import math
from dataclasses import dataclass, field

_END = 16
"""Pages, which may have been in flight together."""
_REMEMBERED = 8


@dataclass
class Sections:
    latest: list[float] = field(default_factory=list)
    """When the last pages of the present run were sent."""
    found: list[list[float]] = field(default_factory=list)
    """From when until when, without the ends."""
    pages: int = 0

    @property
    def is_within(self) -> bool:
        return self.pages >= 2 * _END

    def served(self) -> None:
        self.latest, self.pages = [], 0

    def refused(self, sent_at: float) -> None:
        self.latest, self.pages = [*self.latest[-_END:], sent_at], self.pages + 1
        if self.pages == 2 * _END:
            self.found = [*self.found[1 - _REMEMBERED :], [self.latest[0], self.latest[0]]]
        elif self.pages > 2 * _END:
            self.found[-1][1] = self.latest[0]

    def refute(self, sent_at: float) -> None:
        """A page that was refused then is healthy."""
        for section in (each for each in self.found if each[0] < sent_at < each[1]):
            section[0] = math.inf

    def __contains__(self, sent_at: float) -> bool:
        return any(start < sent_at < end for start, end in self.found)
