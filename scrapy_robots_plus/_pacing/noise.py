"""Whether a host refuses more than it would at any speed. It is pure.

Each *kind* of refusal is judged apart, since a limiter and a flaky backend mostly differ in their
status. A kind's *noise* is its share of the answers at a rate that the host has just carried. A
cumulative sum (CUSUM) raises the alarm when its share is above that:

    evidence = max(0, evidence + log(P(answer | noise + excess) / P(answer | noise)))
"""

import math
from dataclasses import dataclass, field

MAX_NOISE = 0.25
"""The greatest share of refusals that is put down to chance."""
_EXCESS, _ODDS = 0.2, 40.0
"""The alarm is for so many more of the answers being refused, and needs these odds."""
_MOST, SURE_EXCESS = 0.6, math.log(150)
"""A share that no chance explains, and the log odds for it that six refusals in a row give."""
_PRIOR_REFUSALS, _PRIOR_ANSWERS = 1.5, 10
"""Added to the counts, so that a lone refusal raises no alarm."""
_MEMORY = 200
"""Answers. Older ones fade from the counts."""
_MAX_TOLERATED = 10
"""Refusals. Then the noise is measured again, since it may have been a mild limit."""
_SURPRISE = 3
"""Where so many refusals are expected, none comes one time in twenty."""
_OVERTAKING = 2
"""Requests that may reach a server before one that was sent just earlier."""
LIKELY, _SURE = 2, 3
"""The support that a run of refusals or a clean trial gives, and that which confirms a limit."""


def excess_of(refusals: int, served: int) -> float:
    """The log odds for most answers being refused, against the greatest noise."""
    for_served = math.log((1 - _MOST) / (1 - MAX_NOISE))
    return refusals * math.log(_MOST / MAX_NOISE) + served * for_served


@dataclass
class Kind:
    """One status, with or without a `Retry-After`."""

    has_hold: bool = False
    error: str = ""
    total: int = 0
    when_calm: float = 0.0
    """Its refusals beside `Noise.served`."""
    in_cycle: int = 0
    evidence: float = 0.0
    excess: float = 0.0
    """The same sum, of `excess_of`."""
    since: float = math.inf
    """When the first refusal of that evidence was sent."""
    served: int = 0
    """The pages that have been served since then."""
    crowd: float = math.inf
    """The fewest requests in flight at any refusal of that evidence."""
    support: float = 0.0
    """For its being a limit's. Below zero, slowing down has not helped, and alarms need more."""
    was_doubted: bool = False
    """Whether a limit has been lifted once, since it may have rested on broken pages."""
    chance: float = 0.0
    """Above zero, a trial has shown noise. It falls as expected refusals fail to come."""
    closure: float = 0.0
    """The seconds of its last one. The next may be a ban or a window like it."""
    outage: float = 0.0
    """The same for one that was taken for an outage. Another like it is taken for the limit's."""

    @property
    def is_limits(self) -> bool:
        return self.support >= _SURE

    @property
    def is_noisy(self) -> bool:
        return self.when_calm >= 2

    @property
    def has_chance(self) -> bool:
        return self.chance > 0

    @property
    def alarm(self) -> float:
        """From 1, the evidence is enough."""
        return self.evidence / math.log(_ODDS * self._doubt**2)

    @property
    def is_beyond_chance(self) -> bool:
        return self.excess > SURE_EXCESS

    @property
    def is_overdue(self) -> bool:
        return self.in_cycle > _MAX_TOLERATED * self._doubt + 3 * self.when_calm

    @property
    def _doubt(self) -> float:
        return float(2 ** max(-self.support, 0))

    def served_among_refusals(self, until: float) -> float:
        """Pages a second. A limit that has begun to refuse serves no more than its rate."""
        if self.since == math.inf:  # they have been few and far between
            return math.inf
        return (self.served - _OVERTAKING) / max(until - self.since, 0.001)

    def add_support(self, support: float) -> None:
        self.support = min(max(self.support + support, -_SURE), _SURE)

    def acquit(self) -> None:
        self.evidence, self.excess, self.since, self.crowd = 0.0, 0.0, math.inf, math.inf
        self.served = 0

    def forget(self) -> None:
        """The cycle's refusals so far say nothing of the speed or of the noise."""
        self.acquit()
        self.in_cycle = 0


@dataclass
class Noise:
    kinds: dict[str, Kind] = field(default_factory=dict)
    served: float = 0.0
    """Before the first refusal, and at calm rates."""

    @property
    def is_quiet(self) -> bool:
        return all(kind.alarm < 0.5 or self.has_other(name) for name, kind in self.kinds.items())

    @property
    def limits_kind(self) -> Kind | None:
        return next((kind for kind in self.kinds.values() if kind.is_limits), None)

    def kind(self, name: str) -> Kind:
        if not name:  # before the first refusal
            return Kind()
        return self.kinds.get(name) or self.kinds.setdefault(name, Kind(name.endswith("+")))

    def is_likeliest(self, name: str) -> bool:
        """To be the limit's."""
        support = self.kind(name).support
        return all(support >= kind.support for kind in self.kinds.values())

    def has_other(self, name: str) -> bool:
        """Whether a limit is known, and refuses in another way."""
        return not self.kind(name).is_limits and bool(self.limits_kind)

    def mean(self, kind: Kind) -> float:
        return kind.when_calm / (kind.when_calm + self.served + _PRIOR_ANSWERS)

    def at_most(self, kind: Kind) -> float:
        """Too low a noise costs cut after cut, and too high a one only some refusals. But a hold
        costs so much that the first one counts.
        """
        doubt = math.sqrt(kind.when_calm) + _PRIOR_REFUSALS / (
            50 if kind.has_hold else 2 if kind.is_limits else 1
        )
        answers = kind.when_calm + self.served + _PRIOR_ANSWERS
        return min(self.mean(kind) + doubt / answers, MAX_NOISE)

    def was_served(self, sent_at: float) -> None:
        self.served = min(self.served + (not self.kinds), _MEMORY)
        # A page takes longer than a refusal, so it may come after those that were sent later.
        for kind in (kind for kind in self.kinds.values() if sent_at > kind.since):
            kind.served += 1
            kind.evidence = max(kind.evidence + math.log(1 - _EXCESS), 0.0)
            kind.excess = max(kind.excess + excess_of(0, 1), 0.0)
            if not kind.evidence:
                kind.acquit()

    def was_refused(
        self, name: str, sent_at: float, in_flight: float = math.inf, usual: float = 0.0
    ) -> None:
        kind = self.kind(name)
        level = max(self.at_most(kind), min(usual, MAX_NOISE))
        kind.evidence += math.log(1 + _EXCESS * (1 - level) / level)
        kind.excess += excess_of(1, 0)
        kind.since, kind.crowd = min(kind.since, sent_at), min(kind.crowd, in_flight)
        kind.in_cycle, kind.total = kind.in_cycle + 1, kind.total + 1

    def measure(self, served: int, *, is_trial: bool) -> None:
        """The cycle so far has been calm. Only a trial is sure to be, so until one has shown noise,
        the doubt goes against it.
        """
        kinds = self.kinds.values()
        may_be_limit = any(x.in_cycle > 1 and x.support > 0 and not x.has_chance for x in kinds)
        if may_be_limit and not is_trial:
            return
        kept = min(_MEMORY / max(self.served + served, 1), 1.0)
        self.served = self.served * kept + served
        for kind in kinds:
            if (kind.has_chance and kind.in_cycle) or (is_trial and kind.in_cycle > _SURPRISE):
                kind.chance = _SURPRISE
            else:
                kind.chance -= served * self.mean(kind)
            is_refuted = kind.support >= LIKELY and not kind.in_cycle and not kind.has_chance
            kind.when_calm = kind.when_calm * kept / (1 + is_refuted) + kind.in_cycle
