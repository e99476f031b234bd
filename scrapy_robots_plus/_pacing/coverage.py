"""Which members a limit has: the parts of a host, or the hosts of a group. It is pure."""

import math
from dataclasses import dataclass, field

from .answer import Answer
from .places import widenings
from .rate import RateSearch

_MAX_LEFT = 3
_NEEDED = 7
_MIN_WEIGHT, _MAX_WEIGHT = 0.5, 3
_SOON = 6
"""Answers after a refusal. The first is often the refused page itself."""


@dataclass
class Coverage:
    members: list[str] = field(default_factory=list)
    """The hosts of a group."""
    apart: list[str] = field(default_factory=list)
    """The parts that a closed host has refused. Each has its own queue, so others get a try."""
    left: dict[str, tuple[str, float, float]] = field(default_factory=dict)
    """The parts that have a limit of their own. Each has left with a kind of refusal, a rate, and
    the support for a limit.
    """
    returned: list[str] = field(default_factory=list)
    """Those that had one, and turned out to share their host's."""
    lately: dict[str, dict[str, float]] = field(default_factory=dict)
    """When each member or candidate was last slowed or found closed, by the kind of refusal. "" is
    the limit itself.
    """
    kind: str = ""
    """How the suspects were refused."""
    suspects: list[str] = field(default_factory=list)
    """The member that was refused last, after a few that have not been served since they were."""
    spared: list[str] = field(default_factory=list)
    """The parts around the suspects that have been served since they were."""
    gap: float = 0.0
    """The seconds between requests when the newest of them was first refused."""
    score: int = 0
    """How often they were refused, and another member was served soon after."""
    has_several: bool = False
    """Of their pages have been refused. One page shows no limit, however often it fails."""
    answers: int = 0
    """To the suspects, since they were first refused."""
    others: int = 0
    """The other members' pages that have been served since then."""
    run: int = 0
    """Their refusals since any page was served."""
    pending: int = 0
    """The answers that still count as soon."""
    counted: float = -1.0
    """Changes with each pause and each new rate."""
    are_unlike_controls: bool = False
    """Then only a limit of their own can test their refusals."""
    needed: int = _NEEDED
    """Tosses of a coin between two parts that do share the limit."""
    doubts: int = 0
    """How often the refusals have moved on to another member. Some run will look like a limit."""

    def refused(self, page: Answer, gap: float) -> None:
        """Parts that are refused together become the narrowest one that holds them both."""
        member, kind = page.member, page.kind
        self.has_several = bool(self.suspect_for(member)) and (self.has_several or not page.strikes)
        if not self.suspect_for(member):
            self.gap, self.score, self.run, self.spared = gap, 0, 0, []
            self.answers, self.others, self.doubts = 0, 0, self.doubts + bool(self.suspects)
        others = self.suspects if kind == self.kind else []
        held = {part for each in others for part in widenings(each)}
        member = next((part for part in widenings(member) if part in held), member)
        others = [each for each in others if member not in widenings(each)]
        self.suspects, self.kind = [*others, member][-_MAX_LEFT:], kind
        self.pending, self.run, self.answers = _SOON, self.run + 1, self.answers + 1

    @property
    def weight(self) -> float:
        """The tosses of a coin that it takes for a refusal to fall on the suspects by chance."""
        return min(max(math.log2(1 + self.others / max(self.answers, 1)), _MIN_WEIGHT), _MAX_WEIGHT)

    def suspect_for(self, member: str) -> list[str]:
        return [part for part in widenings(member) if part in self.suspects]

    def stands_out(self, member: str) -> bool:
        """Whether the refusals fall on it alone, while others are served."""
        return len(self.suspects) == 1 and self.others > 0 and bool(self.suspect_for(member))

    def set_apart(self) -> None:
        """The member that was refused last."""
        part = self.suspects[-1]
        others = [each for each in self.apart if part not in widenings(each)]
        is_new = set(others).isdisjoint(widenings(part))
        if part.startswith("/") and is_new and len(others) < _MAX_LEFT:
            self.apart = [*others, part]

    def served(
        self, member: str, now: float, pauses: int, search: RateSearch, *, was_closed: bool
    ) -> bool:
        """True if the limit has turned out to be the suspects' own, and they have left.

        Requests fall into step with a limit, so only one refusal counts for each pause or rate.
        They cannot stay in step at half the rate too, so all count once the gap has doubled. So do
        all of a closure, if it has met only the suspects and ends with the first try of another.
        """
        gap = search.gap
        suspects = self.suspect_for(member)
        if suspects and suspects != self.suspects[-1:]:
            self.suspects, self.score, self.run = self.suspects[-1:], 0, 0
        elif self.suspects and not suspects:
            around = {part for each in self.suspects for part in widenings(each)}
            self.spared = sorted(around & {*self.spared, *widenings(member)})
        self.answers, self.others = self.answers + bool(suspects), self.others + (not suspects)
        if (self.pending or was_closed) and self.suspects and not self.suspect_for(member):
            if pauses + gap != self.counted or gap > 2 * self.gap or self.weight > 2:
                self.score += 2 * max(self.run, 2) if was_closed else 1
            self.pending, self.counted = 0, pauses + gap
        self.pending, self.run = max(self.pending - 1, 0), 0
        needed = self.needed + 2 * math.log2(1 + self.doubts)
        needed *= _MIN_WEIGHT / _NEEDED if self.are_unlike_controls else 1  # one refusal will do
        is_shown = self.score * self.weight >= needed
        is_shown &= self.has_several or self.are_unlike_controls
        return is_shown and self.leave(self.suspects, self.spared, self.kind, now, search)

    def leave(
        self, members: list[str], spared: list[str], kind: str, now: float, search: RateSearch
    ) -> bool:
        """False if they cannot have limits of their own. `spared` are parts that are served."""
        has_left = any(part in self.left for each in members for part in widenings(each))
        if has_left or not all(members) or len(self.left) + len(members) > _MAX_LEFT:
            return False
        self.lately = {}
        if self.members:
            self.members, self.needed = [], 2 * self.needed  # the others may join again
        else:
            # A limit more likely covers all of a folder, unless some of that has been spared.
            around = {part for each in spared for part in widenings(each)}
            parts = [
                [x for x in widenings(each) if x == each or x not in around][-1] for each in members
            ]
            self.lately[kind] = dict.fromkeys(parts, now)  # they return if the rest is refused now
            share = (self.answers or 1) / ((self.answers or 1) + self.others)
            past = kind, search.rate * share, search.noise.kind(kind).support
            self.left = {**self.left, **dict.fromkeys(parts, past)}
            self.returned = [part for part in self.returned if part not in parts]
        self.suspects, self.score = [], 0
        return True

    def add(self, *hosts: str) -> None:
        self.members = list(dict.fromkeys([*self.members, *hosts]))

    def troubled(self, name: str, kind: str, now: float, seconds: float, *, is_group: bool) -> None:
        """Those that have been refused in one way within so many seconds share the limit."""
        earlier = self.lately.get(kind, {})
        lately = {other: at for other, at in earlier.items() if abs(now - at) <= seconds}
        self.lately[kind] = lately = {**lately, name: now}
        if len(lately) < 2:
            return
        if is_group:
            self.add(*lately)
            return
        back = [part for part in self.left if part in lately]
        if "" in lately and back:
            self.left = {part: past for part, past in self.left.items() if part not in back}
            self.returned, self.needed = [*self.returned, *back], 4 * self.needed
