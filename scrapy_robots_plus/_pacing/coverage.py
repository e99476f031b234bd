"""Which members a limit has: the parts of a host, or the hosts of a group. It is pure."""

from dataclasses import dataclass, field

from .rate import RateSearch

_MAX_LEFT = 3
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
    gap: float = 0.0
    """The seconds between requests when the newest of them was first refused."""
    score: int = 0
    """How often they were refused, and another member was served soon after."""
    run: int = 0
    """Their refusals since any page was served."""
    pending: int = 0
    """The answers that still count as soon."""
    counted: float = 0.0
    """Changes with each pause and each new rate."""
    needed: int = 7
    """Each is a toss of a coin between two parts that do share the limit."""

    def refused(self, member: str, kind: str, gap: float) -> None:
        if member not in self.suspects:
            self.gap, self.score, self.run = gap, 0, 0
        others = [each for each in self.suspects if each != member and kind == self.kind]
        self.suspects, self.kind = [*others, member][-_MAX_LEFT:], kind
        self.pending, self.run = _SOON, self.run + 1

    def set_apart(self, member: str) -> None:
        if member.startswith("/") and member not in self.apart and len(self.apart) < _MAX_LEFT:
            self.apart = [*self.apart, member]

    def served(
        self, member: str, now: float, pauses: int, search: RateSearch, *, was_closed: bool
    ) -> bool:
        """True if the limit has turned out to be the suspects' own, and they have left.

        Requests fall into step with a limit, so only one refusal counts for each pause or rate.
        They cannot stay in step at half the rate too, so all count once the gap has doubled. So do
        all of a closure, if it has met only the suspects and ends with the first try of another.
        """
        gap = search.gap
        if member in self.suspects[:-1]:
            self.suspects, self.score, self.run = self.suspects[-1:], 0, 0
        if self.pending and member not in self.suspects:
            if pauses + gap != self.counted or gap > 2 * self.gap:
                self.score += max(self.run, 2) if was_closed else 1
            self.pending, self.counted = 0, pauses + gap
        self.pending, self.run = max(self.pending - 1, 0), 0
        has_room = len(self.left) + len(self.suspects) <= _MAX_LEFT
        if self.score < self.needed or not all(self.suspects) or not has_room:
            return False
        self.lately = {}
        if self.members:
            self.members, self.needed = [], 2 * self.needed  # the others may join again
        else:
            # They return if the rest is refused now.
            self.lately[self.kind] = dict.fromkeys(self.suspects, now)
            past = self.kind, search.rate, search.noise.kind(self.kind).support
            self.left = {**self.left, **dict.fromkeys(self.suspects, past)}
            self.returned = [part for part in self.returned if part not in self.suspects]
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
            self.add(*filter(None, lately))
            return
        # An outage closes the host and its parts together too, but in another way than their limit.
        back = [part for part, (its, *_) in self.left.items() if part in lately and its == kind]
        if "" in lately and back:
            self.left = {part: past for part, past in self.left.items() if part not in back}
            self.returned, self.needed = [*self.returned, *back], 4 * self.needed
