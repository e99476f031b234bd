"""Which members a limit has: the parts of a host, or the hosts of a group. It is pure."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .answer import Answer
from .places import widenings
from .rate import RateSearch
from .suspects import MAX_SUSPECTS, MIN_WEIGHT, Suspects

_NEEDED, _FEWER_TO_TRY = 7, 4
"""Tosses of a coin. If a part leaves by mistake, the next refusals bring it back."""
_DOWN_ALONE = 4


@dataclass
class Coverage:
    members: list[str] = field(default_factory=list)
    """The hosts of a group."""
    absent: dict[str, float] = field(default_factory=dict)
    """Those that are down by themselves, and since when. Each has its own limit until it serves."""
    shut: dict[str, int] = field(default_factory=dict)
    """How often each was refused and another served next, since it was last served itself."""
    just_shut: dict[str, int] = field(default_factory=dict)
    """What the next host that is served adds to that."""
    apart: list[str] = field(default_factory=list)
    """The parts that a closed host has refused. Each has its own queue, so others get a try."""
    left: dict[str, tuple[str, float, float]] = field(default_factory=dict)
    """The parts that have a limit of their own. Each has left with a kind of refusal, a rate, and
    the support for a limit.
    """
    tested: list[str] = field(default_factory=list)
    """Those that have left to be tested by their own pages."""
    returned: list[str] = field(default_factory=list)
    """Those that had one, and turned out to share their host's."""
    lately: dict[str, dict[str, float]] = field(default_factory=dict)
    """When each member or candidate was last slowed or found closed, by the kind of refusal. "" is
    the limit itself.
    """
    by_kind: dict[str, Suspects] = field(default_factory=dict)
    """Apart for each kind of refusal, or one part's chance would hide another's limit."""
    kind: str = ""
    """That of the latest."""
    are_unlike_controls: bool = False
    """Then only a limit of their own can test the suspects' refusals."""
    needed: int = _NEEDED
    """Tosses of a coin between two parts that do share the limit."""

    @classmethod
    def load(cls, state: dict[str, Any]) -> "Coverage":
        by_kind = {kind: Suspects(**each) for kind, each in state["by_kind"].items()}
        return cls(**{**state, "by_kind": by_kind})

    @property
    def suspects(self) -> Suspects:
        """Those of the latest refusal."""
        return self.by_kind.get(self.kind) or Suspects()

    def refused(self, page: Answer, gap: float) -> None:
        self.kind = page.kind
        self.by_kind.setdefault(page.kind, Suspects()).refused(page, gap)

    def host_refused(self, answer: Answer) -> None:
        """A page may be broken, so it counts only for a host with no control, and half as much."""
        if (answer.is_control or answer.is_new_host) and answer.member in self.members:
            self.just_shut[answer.member] = 1 + answer.is_control

    def host_served(self, answer: Answer) -> bool:
        """True if that shows another to be down by itself."""
        refused, self.just_shut = self.just_shut, {}
        for host, times in refused.items():
            self.shut[host] = self.shut.get(host, 0) + times
        self.shut.pop(answer.member, None)
        down = [host for host in refused if self.shut.get(host, 0) >= _DOWN_ALONE]
        for host in down:
            self.absent[host] = answer.at
            del self.shut[host]
        return bool(down)

    def set_apart(self) -> None:
        """The member that was refused last."""
        part = self.suspects.members[-1]
        others = [each for each in self.apart if part not in widenings(each)]
        is_new = set(others).isdisjoint(widenings(part))
        if part.startswith("/") and is_new and len(others) < MAX_SUSPECTS:
            self.apart = [*others, part]

    def served(
        self,
        page: Answer,
        pauses: int,
        search: RateSearch,
        parts_to_free: Callable[[str], list[str]],
        *,
        was_closed: bool,
    ) -> bool:
        """True if the limit has turned out to be some suspects' own, and they have left."""
        for kind, each in self.by_kind.items():
            each.served(
                page.member, pauses, search.gap, was_closed=was_closed and kind == self.kind
            )
        for kind, each in self.by_kind.items():
            free = parts_to_free(kind)
            is_shown = self._are_shown(each, may_try=bool(free))
            if is_shown and self.leave(each.members, each.spared + free, kind, page.at, search):
                return True
        return False

    def _are_shown(self, suspects: Suspects, *, may_try: bool) -> bool:
        needed = self.needed + 2 * math.log2(1 + suspects.doubts)
        if self.are_unlike_controls:  # one refusal will do
            return suspects.score * suspects.weight >= needed * MIN_WEIGHT / _NEEDED
        tosses = suspects.score * suspects.weight
        if may_try:
            tosses = max(tosses, suspects.score) + _FEWER_TO_TRY
        return tosses >= needed and suspects.has_several

    def leave(
        self, members: list[str], spared: list[str], kind: str, now: float, search: RateSearch
    ) -> bool:
        """False if they cannot have limits of their own. `spared` are parts that are served."""
        has_left = any(part in self.left for each in members for part in widenings(each))
        if has_left or not all(members) or len(self.left) + len(members) > MAX_SUSPECTS:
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
            share = self.by_kind.get(kind, self.suspects).share
            past = kind, search.rate * share, search.noise.kind(kind).support
            self.left = {**self.left, **dict.fromkeys(parts, past)}
            self.returned = [part for part in self.returned if part not in parts]
        self.by_kind = {name: Suspects(doubts=each.doubts) for name, each in self.by_kind.items()}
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
        if "" in lately:
            self.take_back(*lately)

    def take_back(self, *parts: str) -> None:
        if back := [part for part in self.left if part in parts]:
            self.left = {part: past for part, past in self.left.items() if part not in back}
            self.returned, self.needed = [*self.returned, *back], 4 * self.needed
