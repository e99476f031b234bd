"""The members of a limit that one kind of refusal falls on, while others are served. It is pure."""

import math
from dataclasses import dataclass, field

from .answer import Answer
from .places import widenings

MAX_SUSPECTS = 3
MIN_WEIGHT, _MAX_WEIGHT = 0.5, 3
_SOON = 6
"""Answers after a refusal. The first is often the refused page itself."""


@dataclass
class Suspects:
    members: list[str] = field(default_factory=list)
    """The one that was refused last, after a few that have not been served since they were."""
    spared: list[str] = field(default_factory=list)
    """The parts around them that have been served since they were."""
    gap: float = 0.0
    """The seconds between requests when the newest of them was first refused."""
    score: int = 0
    """How often they were refused, and another member was served soon after."""
    has_several: bool = False
    """Of their pages have been refused. One page shows no limit, however often it fails."""
    answers: int = 0
    """To them, since they were first refused."""
    others: int = 0
    """The other members' pages that have been served since then."""
    run: int = 0
    """Their refusals since any page was served."""
    pending: int = 0
    """The answers that still count as soon."""
    counted: float = -1.0
    """Changes with each pause and each new rate."""
    doubts: int = 0
    """How often the refusals have moved on to another member. Some run will look like a limit."""

    @property
    def share(self) -> float:
        """Of the requests."""
        return (self.answers or 1) / ((self.answers or 1) + self.others)

    @property
    def weight(self) -> float:
        """The tosses of a coin that it takes for a refusal to fall on them by chance."""
        return min(max(-math.log2(self.share), MIN_WEIGHT), _MAX_WEIGHT)

    def holding(self, member: str) -> list[str]:
        return [part for part in widenings(member) if part in self.members]

    def stands_out(self, member: str) -> bool:
        """Whether the refusals fall on it alone, while others are served."""
        return len(self.members) == 1 and self.others > 0 and bool(self.holding(member))

    def refused(self, page: Answer, gap: float) -> None:
        """Parts that are refused together become the narrowest one that holds them both."""
        is_known = bool(self.holding(page.member))
        self.has_several = is_known and (self.has_several or not page.strikes)
        if not is_known:
            self.gap, self.score, self.run, self.spared = gap, 0, 0, []
            self.answers, self.others, self.doubts = 0, 0, self.doubts + bool(self.members)
        held = {part for each in self.members for part in widenings(each)}
        member = next((part for part in widenings(page.member) if part in held), page.member)
        others = [each for each in self.members if member not in widenings(each)]
        self.members = [*others, member][-MAX_SUSPECTS:]
        self.pending, self.run, self.answers = _SOON, self.run + 1, self.answers + 1

    def served(self, member: str, pauses: int, gap: float, *, was_closed: bool) -> None:
        """Requests fall into step with a limit, so only one refusal counts for each pause or rate.

        They cannot stay in step at half the rate too, so all count once the gap has doubled. So do
        all of a closure, if it has met only these members and ends with the first try of another.
        """
        own = self.holding(member)
        if own and own != self.members[-1:]:
            self.members, self.score, self.run = self.members[-1:], 0, 0
        elif self.members and not own:
            around = {part for each in self.members for part in widenings(each)}
            self.spared = sorted(around & {*self.spared, *widenings(member)})
        self.answers, self.others = self.answers + bool(own), self.others + (not own)
        if (self.pending or was_closed) and self.members and not self.holding(member):
            if pauses + gap != self.counted or gap > 2 * self.gap or self.weight > 2:
                self.score += 2 * max(self.run, 2) if was_closed else 1
            self.pending, self.counted = 0, pauses + gap
        self.pending, self.run = max(self.pending - 1, 0), 0
