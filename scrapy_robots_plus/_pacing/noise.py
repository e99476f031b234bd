"""Whether a host refuses more than it would at any speed. It is pure.

Each *kind* of refusal is judged apart, since a limiter and a flaky backend mostly differ in their
status. A kind's *noise* is its share of the answers at the speeds that `History` finds to be calm.
A cumulative sum (CUSUM) raises the alarm when its share is above that:

    evidence = max(0, evidence + log(P(answer | noise + excess) / P(answer | noise)))
"""

import math
from dataclasses import dataclass, field
from typing import Any

from .history import LIKELY, POSSIBLE, SURE, Fit, History, Period

MAX_NOISE = 0.25
"""The greatest share of refusals that is put down to chance, until slowing down has not helped."""
_EXCESS, _ODDS = 0.2, 40.0
"""The alarm is for so many more of the answers being refused, and needs these odds."""
_PLAIN_EXCESS, _SURE_EXCESS = 7 / 15, math.log(150)
"""One that no chance explains, and the log odds for it that six refusals in a row give."""
_LATELY = 16
"""Answers."""
_RECOVERED, _SURE_RECOVERY = 0.07, 8.0
"""Heavy noise is over once this share of refusals is more likely, by these log odds."""
_PRIOR_REFUSALS, _PRIOR_ANSWERS = 1.5, 10
"""Added to the counts, so that a lone refusal raises no alarm."""
_MAX_TOLERATED, _MAX_IF_HEAVY = 10, 200
"""Refusals. Then a trial follows, since a limit may hide among them."""
_OVERTAKING = 2
"""Requests that may reach a server before one that was sent just earlier."""
_MAX_FAILED_TRIALS = 3
"""Each makes an alarm need four times the odds."""


@dataclass
class Kind:
    """One status, with or without a `Retry-After`."""

    has_hold: bool = False
    error: str = ""
    # Since the last cut.
    raw: int = 0
    """All of its refusals."""
    in_cycle: int = 0
    """Those that count against our speed."""
    evidence: float = 0.0
    excess: float = 0.0
    """The same sum, for most answers being refused against the greatest noise."""
    since: float = math.inf
    """When the first refusal of that evidence was sent."""
    served: int = 0
    """The pages that have been served since then."""
    crowd: float = math.inf
    """The fewest requests in flight at any refusal of that evidence."""
    # Whether it is a limit's.
    log_odds: float = 0.0
    """For a limit, from `History`."""
    too_fast: float = math.inf
    """The speed from which that limit refuses."""
    signs: float = 0.0
    """The log odds that closures and other limits have added."""
    is_limits: bool = False
    when_calm: float = 0.0
    calm_served: float = 0.0
    """Its refusals at calm speeds, and the requests that passed there."""
    heavy_noise: float = 0.0
    """A share above `MAX_NOISE` that slowing down has not reduced, as when a backend is dead."""
    lately: float = 0.0
    """Its share of the latest answers."""
    recovery: float = 0.0
    """The cumulative sum that speaks for its end."""
    since_cut: int = 0
    """As `raw`, but blaming the pages does not reset it."""
    failed_trials: int = 0
    closure: float = 0.0
    """The seconds of its last one. The next may be a ban or a window like it."""
    closed_at_speed: float = math.inf
    """What the crawl was sending then. `History` counts no refusal of a closed host."""
    outage: float = 0.0
    """The seconds of one taken for an outage. Another like it is taken for the limit's."""

    @property
    def support(self) -> float:
        """A window can close at any speed, so only chance speaks against a closure."""
        log_odds = max(self.log_odds, 0) if self.closure and not self.is_noisy else self.log_odds
        return max(self.signs + log_odds, SURE if self.is_limits else -math.inf)

    @property
    def noise(self) -> float:
        return min(self.when_calm / (self.when_calm + self.calm_served + _PRIOR_ANSWERS), MAX_NOISE)

    @property
    def max_noise(self) -> float:
        return max(self.heavy_noise, MAX_NOISE)

    @property
    def is_noisy(self) -> bool:
        return (self.when_calm >= 2 and self.noise > 0.02) or self.heavy_noise > 0

    @property
    def is_as_heavy_as_usual(self) -> bool:
        """Then a control that fails is no news."""
        return self.heavy_noise > 0 and 1 - self.lately > (1 - 2 * _EXCESS) * (1 - self.heavy_noise)

    def as_rare_as(self, run: float) -> float:
        """The refusals in a row that are as rare here as so many are at `MAX_NOISE`."""
        return run * math.log(MAX_NOISE, self.max_noise)

    @property
    def alarm(self) -> float:
        """From 1, the evidence is enough."""
        return self.evidence / math.log(_ODDS * 4**self.failed_trials)

    @property
    def is_beyond_chance(self) -> bool:
        return self.excess > _SURE_EXCESS

    def is_overdue(self, served: int) -> bool:
        expected = 2 * self.noise * served * self.is_limits
        most = _MAX_TOLERATED * 4**self.failed_trials + expected
        return bool(self.in_cycle > most or self.since_cut * bool(self.heavy_noise) > _MAX_IF_HEAVY)

    def served_among_refusals(self, until: float) -> float:
        """Pages a second. A limit that has begun to refuse serves no more than its rate."""
        if self.since == math.inf:  # they have been few and far between
            return math.inf
        return (self.served - _OVERTAKING) / max(until - self.since, 0.001)

    def add_sign(self, log_odds: float) -> None:
        self.signs = min(self.signs + log_odds, 2 * LIKELY)
        is_refuted = self.is_noisy and self.signs + self.log_odds < 1
        self.is_limits = self.support >= SURE and not is_refuted
        self.failed_trials *= not self.is_limits

    def weigh(self, fit: Fit) -> None:
        """Behind a limit, a mild excess must not raise the noise."""
        calm, sure = fit.calm, fit.surely_calm
        is_lower = calm.refusals / (sum(calm) + 1) <= self.noise
        is_limited = self.is_limits or self.log_odds >= LIKELY
        is_higher = sure.refusals / (sum(sure) + _PRIOR_ANSWERS) > self.noise
        if calm.passed >= min(self.calm_served, _PRIOR_ANSWERS) and (is_lower or not is_limited):
            self.when_calm, self.calm_served = calm
        elif sure.passed >= _PRIOR_ANSWERS and is_higher:
            self.when_calm, self.calm_served = sure
        self.log_odds, self.too_fast = fit.log_odds, fit.too_fast
        self.add_sign(0)

    def end_trial(self, served: int) -> None:
        if self.is_limits:
            kept = min(self.calm_served, served + _PRIOR_ANSWERS)
            self.when_calm, self.calm_served = self.noise * kept + self.in_cycle, kept + served
        elif self.when_calm and self.log_odds < 1:
            self.distrust_alarms()
        self.acquit()

    def distrust_alarms(self) -> None:
        self.failed_trials = min(self.failed_trials + 1, _MAX_FAILED_TRIALS)

    def was_refused(self, sent_at: float, in_flight: float = math.inf) -> None:
        # Too low a noise costs cut after cut, and too high a one only some refusals. But a hold
        # costs so much that the first one counts.
        prior = _PRIOR_REFUSALS / (50 if self.has_hold else 2 if self.is_limits else 1)
        answers = self.when_calm + self.calm_served + _PRIOR_ANSWERS
        level = min(self.noise + (math.sqrt(self.when_calm) + prior) / answers, MAX_NOISE)
        self.evidence += _log_odds_of_refusal(_EXCESS, self.heavy_noise or level)
        self.excess += _log_odds_of_refusal(_PLAIN_EXCESS, self.max_noise)
        self.since, self.crowd = min(self.since, sent_at), min(self.crowd, in_flight)
        self.in_cycle += 1

    def count(self) -> None:
        """Any refusal, even one that is put down to its page."""
        self.raw, self.since_cut = self.raw + 1, self.since_cut + 1
        self.lately += (1 - self.lately) / _LATELY
        if self.heavy_noise:
            self.recovery = max(self.recovery + math.log(_RECOVERED / self.heavy_noise), 0.0)

    def was_served(self, sent_at: float) -> None:
        self.lately -= self.lately / _LATELY
        if self.heavy_noise:
            self.recovery += math.log((1 - _RECOVERED) / (1 - self.heavy_noise))
        # A page takes longer than a refusal, so it may come after those that were sent later.
        if sent_at > self.since:
            self.served += 1
            self.evidence = max(self.evidence + math.log(1 - _EXCESS), 0.0)
            self.excess = max(self.excess + math.log(1 - _PLAIN_EXCESS), 0.0)
            if not self.evidence:
                self.acquit()

    def acquit(self) -> None:
        self.evidence, self.excess, self.since, self.crowd = 0.0, 0.0, math.inf, math.inf
        self.served = 0

    def forget(self) -> None:
        """The cycle's refusals so far say nothing of the speed."""
        self.acquit()
        self.in_cycle = self.raw = 0


@dataclass
class Noise:
    kinds: dict[str, Kind] = field(default_factory=dict)
    history: History = field(default_factory=History)

    @classmethod
    def load(cls, state: dict[str, Any]) -> "Noise":
        kinds = {name: Kind(**kind) for name, kind in state["kinds"].items()}
        return cls(kinds, History([Period(**each) for each in state["history"]["periods"]]))

    @property
    def support(self) -> float:
        return max((kind.support for kind in self.kinds.values()), default=0.0)

    @property
    def is_quiet(self) -> bool:
        return all(kind.alarm < 0.5 or self.has_other(name) for name, kind in self.kinds.items())

    @property
    def limits_kind(self) -> Kind | None:
        return next((kind for kind in self.kinds.values() if kind.is_limits), None)

    def kind(self, name: str) -> Kind:
        if not name:  # before the first refusal
            return Kind()
        if name not in self.kinds:
            self.kinds[name] = Kind(name.endswith("+"), calm_served=self.history.served)
        return self.kinds[name]

    def is_likeliest(self, name: str) -> bool:
        """To be the limit's."""
        return self.kind(name).support >= self.support or self.support < POSSIBLE

    def has_other(self, name: str) -> bool:
        """Whether a limit is known, and refuses in another way."""
        return not self.kind(name).is_limits and bool(self.limits_kind)

    def weigh(self) -> None:
        for name, kind in self.kinds.items():
            kind.weigh(self.history.fit(name, is_heavy=kind.heavy_noise > 0))

    def tolerate(self, name: str, share: float) -> None:
        """The noise is heavy, so all that has spoken for a limit is void."""
        share = max(share, self.kind(name).heavy_noise)
        kind = self._start_afresh(name)
        kind.heavy_noise, kind.lately, kind.failed_trials = share, share, _MAX_FAILED_TRIALS - 1

    def inherit(self, other: "Noise") -> None:
        """A dead backend serves all the parts of a host, whichever limits they come under."""
        for name, kind in other.kinds.items():
            if kind.heavy_noise:
                self.kind(name).error = kind.error
                self.tolerate(name, kind.heavy_noise)

    def was_served(self, sent_at: float) -> None:
        for name, kind in self.kinds.items():
            kind.was_served(sent_at)
            if kind.recovery > _SURE_RECOVERY:
                self._start_afresh(name)

    def _start_afresh(self, name: str) -> Kind:
        old, self.history = self.kinds[name], History()
        self.kinds[name] = Kind(old.has_hold, old.error)
        return self.kinds[name]


def _log_odds_of_refusal(excess: float, noise: float) -> float:
    return math.log(1 + excess * (1 - noise) / noise)
