"""The search for the speed that a limit allows. It is pure: all that it knows is passed in.

The model: a host is a token bucket, or has room for some requests at once. Besides, it refuses a
share of requests at any speed, which is the *noise*.

    P(refusal) = noise + (1 - noise) * max(0, 1 - limit / rate)

A *cycle* runs from one cut to the next. The bucket is empty at both ends, so the cycle's mean
rate is one that the host can carry, and the rate that was refused is a ceiling. The crawl goes on
just under the first, and climbs in *stages*: by halves towards the ceiling, and by growing steps
beyond it. A stage lasts until going slowly has cost as much as the last refusal did.

A cut that chance could explain begins with a *trial*: a longer stage, well under the carried rate.
While `History` finds no limit likely, the ceiling is ignored and each stage doubles the rate. So a
wrong cut is soon undone. Where a limit's kind of refusal comes by chance too, the ceiling is no
lower than the speed from which `History` finds more of them, or at which the host has closed, and
an alarm alone leaves half of what the host has carried. Where cuts have left more refusals than
that noise would give, they are undone.
"""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from .history import CALM, LIKELY, POSSIBLE
from .noise import Kind, Noise
from .span import Span

_MARGIN = 0.98
"""The part of a carried rate at which the crawl goes on."""
_MIN_STEP, _MAX_STEP = 1.03, 2.0
"""The factors by which a stage that passes raises the rate."""
_MAX_CUT = 4.0
"""The factor by which one cut may lower it."""
_MIN_STAGE, _MAX_STAGE = 6, 100
"""Pages. A stage is longer than the second only for a long window, or a dear refusal."""
_TRIAL_SECONDS, _TRIAL_REFUSALS = 2.0, 5
"""A trial ends when it has cost so much, or when chance would have refused so many."""
_TRIAL_PART = 0.1
"""Of the crawl's time so far. A trial may cost that, if it is more."""
_MIN_COST = 2.0
"""Pages. What a refusal counts as when it has cost no time."""
_MIN_FIRST_RATE = 4.0
"""A second. One pause may be an outage, so the first guess is no lower."""
_MIN_RATE = 1 / 90
"""Any slower, a few rests would use up the patience. A lower limit is met as closures."""
_RECENT_PAGES = 20
"""The most that earlier cycles weigh. With each cut they lose half."""
_FIRST_REST = 0.25
"""Seconds, while no rate is known."""
_SHORT_HOLD = 1.0
"""Seconds, the least that a site can ask for. A longer one may be a ban or the rest of a window."""
_MAX_HEIRS = 32
"""The hosts whose shares a group adds up. They are named in its stored state."""
_IDLE_SECONDS = 5.0
"""A longer time with nothing to send says nothing of the rate."""


class Sign(IntEnum):
    """What has led to a cut."""

    ALARM = 0
    EXCESS = 1
    """More refusals than any chance would give."""
    CLOSURE = 2
    BAN = 3


class Share(NamedTuple):
    """What one host has had of a limit."""

    pages: float
    seconds: float
    pause: float


@dataclass
class RateSearch:
    rate: float = 0.0
    """Requests a second, or 0 for no limit."""
    width: int = 0
    """Requests in flight, where that is the limit in place of a rate."""
    noise: Noise = field(default_factory=Noise)
    trial: float = 0.0
    """The pages of the present stage, if it is a trial."""
    whole: Span = field(default_factory=Span)
    cycle: Span = field(default_factory=Span)
    stage: Span = field(default_factory=Span)
    passed: Span = field(default_factory=Span)
    """The cycle's previous stage."""
    passed_speed: float = 0.0
    """What it sent, where its pages leave out those that were refused."""
    first: Span = field(default_factory=Span)
    """What the host carried before it first refused."""
    recent: Span = field(default_factory=Span)
    """The last few cycles, since a short one can be unlucky."""
    progress: int = 0
    """The pages of the stage that are known to have passed the limit."""
    speed: float = math.inf
    """What the stage sends, which the crawl's own settings may bound."""
    last_sent_at: float = math.inf
    last_gap: float = 0.0
    least_gap: float = math.inf
    """Of the cycle."""
    hold: float = 0.0
    """The seconds of one that is running. It does not count against the speed."""
    skipped: float = 0.0
    """The same for the turns that are left empty before retests."""
    # What the cuts have shown.
    ceiling: float = math.inf
    floor: float = 0.0
    """The rate that the cycle began with, once that has outlasted the burst."""
    cut_at: float = -math.inf
    cost: float = _MIN_COST
    """The pages that the last refusal cost."""
    longest_pause: float = 0.0
    inherited: dict[str, float] = field(default_factory=dict)
    """What each host of a group had carried before it joined."""
    least_width: int = 0
    """One that has passed a stage."""
    failed_width: float = math.inf
    """The least that has been tried and has not helped."""

    @classmethod
    def load(cls, state: dict[str, Any]) -> "RateSearch":
        state["noise"] = Noise.load(state["noise"])
        spans = "whole", "cycle", "stage", "passed", "first", "recent"
        return cls(**{**state, **{name: Span(**state[name]) for name in spans}})

    @property
    def gap(self) -> float:
        """Seconds from the start of one request to the start of the next."""
        return 1 / self.rate if self.rate else 0.0

    @property
    def max_in_flight(self) -> float:
        return self.width or math.inf

    @property
    def allowed_speed(self) -> float:
        """Requests a second, also for a limit on those in flight. 0 for no limit."""
        return self.rate or self.width / (self.whole.response_time or math.inf)

    @property
    def is_limited(self) -> bool:
        return bool(self.rate or self.width)

    @property
    def is_confirmed(self) -> bool:
        """False for a first guess, which may have come from an outage or from chance."""
        return bool(self.noise.limits_kind)

    @property
    def longest_closure(self) -> float:
        """Seconds. A longer one is more likely an outage than the limit's."""
        return _MAX_CUT * max(self.longest_pause, self.gap)

    def describe(self) -> str:
        width = self.width or self._is_trying_wider * self.least_width
        return f"{width:g} at once" if width else f"{self.rate:.3g} a second"

    def is_exceeded(self, name: str) -> bool:
        kind = self.noise.kind(name)
        if kind.in_cycle and self._is_closed_by_hold(kind):
            return True
        is_held_up = self.hold > _SHORT_HOLD and self.cycle.speed < self.rate / 2
        if self.trial and not is_held_up:  # it takes more than any noise would explain
            by_chance = self.cycle.served * kind.max_noise / (1 - kind.max_noise)
            return kind.in_cycle > by_chance + kind.as_rare_as(2 if kind.is_limits else 4.5)
        return kind.alarm >= 1 or kind.is_overdue(self.cycle.served) or kind.is_beyond_chance

    def _is_closed_by_hold(self, kind: Kind) -> bool:
        """No control may test a hold. If it outweighs the cycle, a wrong cut costs little."""
        return kind.has_hold and self.hold > max(_SHORT_HOLD, 2 * self.cycle.seconds)

    # How it begins.

    def guess(self, rate: float = _MIN_FIRST_RATE) -> None:
        """Start from a rate that nothing has shown yet, such as that of an earlier run."""
        self.rate = self.rate or rate

    def suspect(self, name: str, rate: float = _MIN_FIRST_RATE, support: float = LIKELY) -> None:
        """Start from what such refusals have shown to other limits, unless a worker has begun."""
        if not self.is_limited:
            self.rate, self.noise.kind(name).signs = rate, min(max(support, 0), LIKELY)
            self.begin_cycle(0.0)

    @property
    def share(self) -> Share:
        first = self.first if self.is_limited else self.cycle
        return Share(first.served, first.seconds, self.longest_pause)

    def inherit(self, shares: dict[str, Share]) -> None:
        """From the limits of hosts that turn out to share this one. Each worker tells of them."""
        for host, share in shares.items():
            self.longest_pause = max(self.longest_pause, share.pause)
            if share.pages and host not in self.inherited and len(self.inherited) < _MAX_HEIRS:
                self.inherited[host] = share.pages / (share.seconds + 1)
                self.first.pages, self.ceiling = self.first.pages + share.pages, math.inf
                self.first.seconds = max(self.first.seconds, share.seconds)
                self.trial, self.cost = 0, _MIN_COST  # they were of what that host had left
        self.longest_pause = max(self.longest_pause, 1)
        if self.rate and not self.recent.pages:  # it has not been cut yet
            self.rate = max(self.rate, _MARGIN * sum(self.inherited.values()))

    def take_in(self, other: "RateSearch") -> None:
        """Another worker joins, whose requests had not been counted."""
        theirs = other.cycle
        if not self.is_limited:
            for span in (self.cycle, self.stage):
                span.pages, span.served = span.pages + theirs.pages, span.served + theirs.served
                span.busy += theirs.busy
        elif self.rate and not self.is_confirmed and theirs.seconds:
            self.rate += theirs.pages / max(theirs.seconds, 1)

    # Each answer.

    def sent(self, sent_at: float) -> None:
        gap = min(sent_at - self.last_sent_at, max(3 * self.gap, _IDLE_SECONDS) + self.hold)
        if self.last_sent_at < math.inf:
            self.least_gap = min(self.least_gap, abs(gap))
        if gap > 0 or self.last_sent_at == math.inf:
            self.last_sent_at = sent_at
        own_gap = gap = max(gap, 0.0)
        if 0 < self.hold <= gap:
            own_gap, self.hold = self.last_gap, 0.0
        skipped = min(self.skipped, max(own_gap - self.gap, 0.0))
        own_gap, self.skipped = own_gap - skipped, self.skipped - skipped
        self.last_gap = own_gap or self.last_gap
        for span, seconds in ((self.whole, gap), (self.cycle, gap), (self.stage, own_gap)):
            span.pages, span.seconds = span.pages + 1, span.seconds + seconds

    def served(self, sent_at: float, response_time: float) -> None:
        self.noise.was_served(sent_at)
        for span in (self.whole, self.cycle, self.stage):
            span.served, span.busy = span.served + 1, span.busy + response_time
        self.progress += 1
        self.speed = self.stage.speed if self.stage.pages > _MIN_STAGE / 2 else math.inf

    def failed(self, response_time: float) -> None:
        """A refusal that is not the limit's has taken a place at the host too."""
        for span in (self.cycle, self.stage):
            span.failing += response_time

    def doubt(self, name: str) -> None:
        """Broken pages are refused in this way, so a slowdown may rest on them alone."""
        kind = self.noise.kind(name)
        self.cycle.pages -= kind.in_cycle * bool(self.rate)  # the limit may have refused them
        kind.forget()
        self._weigh()
        if self.is_limited and self.cut_at > -math.inf and self.noise.support < POSSIBLE:
            self._lift()

    def go_on(self, now: float, passed: int = 0) -> None:
        """The host is open. Pages that are known to be broken have `passed` the limit too."""
        self.progress += passed
        is_ready = self.stage.pages >= self.trial if self.trial else self.noise.is_quiet
        if self.is_limited and is_ready and self.progress >= self._stage_length():
            self._weigh()
            self._climb()
        self._keep_floor()
        self.note_speed(now)

    def _weigh(self) -> None:
        self.noise.weigh()
        if (kind := self.noise.limits_kind) and kind.is_noisy:  # chance may have set the ceiling
            too_fast = min(kind.too_fast, kind.closed_at_speed)
            self.ceiling = max(self.ceiling, too_fast if too_fast < math.inf else 0)

    def note_speed(self, now: float) -> None:
        is_held_back = not self.passed.pages or self.rate < _MAX_STEP * self.passed_speed / CALM
        speed = self.rate * is_held_back or self.max_in_flight / (self.whole.response_time or 1)
        if self.noise.kinds and self.noise.history.goes_at(speed, now) and self.progress:
            self._weigh()

    # After a pause, which ends with the request that was sent at `sent_at`.

    @property
    def rest(self) -> float:
        """Seconds after which the limit has room for a request."""
        if self.width and self.least_width:
            return self.cycle.response_time or _FIRST_REST
        return max(1.2 * self.gap, 0.0 if self.rate and self.is_confirmed else _FIRST_REST)

    def resume(self, sent_at: float) -> None:
        self.last_sent_at = sent_at

    def cut(self, sent_at: float, name: str, refused: float, sign: Sign) -> None:
        """The limit has `refused` so many of the cycle's requests, with that kind of refusal."""
        history, before = self.noise.history, self.rate
        if sign is Sign.CLOSURE:
            history.was_closed()
        carried = history.carried(name, sent_at)
        if share := history.heavy_noise(name, carried):
            self.noise.tolerate(name, share)
            self._undo_cuts(sent_at, _MAX_STEP * carried)
            return
        kind, pause = self.noise.kind(name), max(sent_at - self.last_sent_at, 0.001)
        kind.since_cut = 0
        if self._is_closed_by_hold(kind):
            sign = max(sign, Sign.CLOSURE)
        self._weigh()
        is_other = self.noise.has_other(name)
        if is_other and not sign and self.hold <= _SHORT_HOLD:  # a second limit would be plainer
            kind.distrust_alarms()
            kind.forget()
            self.resume(sent_at)
            return
        usual = max(0 if is_other else self.longest_pause, kind.outage, self.gap, 0.6)
        if self.rate and refused > max(self.cycle.pages / 3, _RECENT_PAGES):
            # Its stages have passed by luck, so the cycle's own speed is a ceiling.
            self.speed = min(self.speed, self.cycle.speed / _MAX_STEP)
        self.cycle.pages = max(self.cycle.pages - refused, 1.0)
        if not self.is_limited:
            self.first = self.cycle
        if self.is_limited and sign is Sign.CLOSURE and pause > _MAX_CUT * usual:
            self.rate *= 1 if self.trial or is_other else CALM  # more likely an outage
            self.trial, kind.outage = 0, pause
        else:
            self.longest_pause = max(self.longest_pause, pause)
            kind.closure = pause if sign >= Sign.CLOSURE else kind.closure
            self._lower(kind, pause, sign)
        if self.rate and kind.is_noisy and not sign:  # or chance could lower it step by step
            self.rate = max(self.rate, min(carried / _MAX_STEP, before))
            self.ceiling = max(self.ceiling, self.rate)
        self._keep_floor()
        # In a rest the bucket has filled a little, where a closure ends as soon as it can.
        self.begin_cycle(pause * (sign < Sign.CLOSURE and not kind.has_hold))
        self.last_sent_at = self.cut_at = sent_at
        self.note_speed(sent_at)

    def _undo_cuts(self, sent_at: float, rate: float) -> None:
        """It climbs from there, since a limit may hide behind the noise."""
        self._lift()
        self.rate, self.longest_pause = rate, 0.0
        self.first, self.recent, self.last_sent_at = Span(), Span(), sent_at
        self.note_speed(sent_at)

    def _keep_floor(self) -> None:
        self.rate = self.rate and max(self.rate, _MIN_RATE)

    def _lower(self, kind: Kind, pause: float, sign: Sign) -> None:
        self.whole.seconds += pause
        speed = self.speed if self.speed < math.inf else self.rate or 1 / (self.last_gap or 0.001)
        top = min(_MAX_STEP * speed, self.rate) or speed
        if self.width and self.ceiling < math.inf:  # a width can fail too soon to show its speed
            top = max(top, self.ceiling)
        if self.rate:
            if not self.passed.pages:  # the burst may be larger than it seemed
                self.first.pages += min(self._burst, _MIN_STAGE)
            carried = min(max(self._carried(kind, pause, sign), self._recent_rate(pause)), top)
        else:  # the burst is taken for one second's allowance
            carried = self.first.pages / (self.first.seconds + 1)
            carried = max(carried, self._recent_rate(pause)) if self.width else carried
        least = self._least(kind, sign, min(speed, top), top)
        if sign < Sign.CLOSURE and not kind.has_hold:
            least = max(least, min(kind.served_among_refusals(self.last_sent_at), top * CALM))
        if sign >= Sign.CLOSURE:
            kind.add_sign(LIKELY * (1 + (sign is Sign.BAN)))
            kind.closed_at_speed = top
        is_measured, rate = bool(self.rate) and carried >= least, max(carried, least)
        is_early = bool(self.rate) and not self.passed.pages  # the last cut has not helped
        if is_early and kind.in_cycle > 2 and sign < Sign.CLOSURE:
            rate = min(rate, top * math.sqrt(CALM))
        # A crawl with no rate may send in bursts, and then its mean speed is not what was refused.
        is_uneven = not self.rate and (top * CALM < rate or top * self.least_gap < 1 / _MAX_CUT)
        may_be_noise = kind.is_overdue(self.cycle.served) or (is_early and kind.is_limits)
        may_be_noise |= kind.is_noisy and kind.calm_served < _MAX_STAGE / 2  # or it may not be
        if not sign and (kind.support < LIKELY or may_be_noise):
            self._begin_trial(kind, rate, top)
            if is_uneven and not self.is_confirmed:
                self.ceiling = math.inf
            return
        self.trial = 0
        is_shut = sign >= Sign.CLOSURE or self.hold > _SHORT_HOLD
        is_second = any(x.is_limits and x is not kind for x in self.noise.kinds.values())
        self.width = 0 if is_shut or is_second else self._width(kind)  # only a rate can keep both
        at_once = self.recent.speed * self.whole.response_time
        if self.recent.pages > _RECENT_PAGES and self.width < CALM * at_once:  # a rate does better
            self.width = 0
        if kind.is_limits and self.width:  # each try for more that fails makes the next wait longer
            self.cost = min(2 * self.cost, _MAX_STAGE / 2)
            self.ceiling = max(top, self.width / (self.whole.response_time or math.inf))
        elif not self.width:
            lost = min(rate * (self.cycle.seconds + pause) - self.cycle.pages, rate * pause)
            self.cost = max(lost * (is_measured or sign >= Sign.CLOSURE), _MIN_COST)
            is_lone = not sign and top < self.ceiling < math.inf and kind.in_cycle == 1
            self.ceiling = max(math.sqrt(top * self.ceiling) if is_lone else top, rate)
            if is_uneven:
                self.ceiling = math.inf
        self.rate = 0.0 if self.width else rate * _MARGIN

    def _begin_trial(self, kind: Kind, carried: float, top: float) -> None:
        if kind.is_noisy and kind.is_limits and self.recent.pages > _RECENT_PAGES:
            # These two speeds do not rest on the noise.
            carried = min(carried, max(self.recent.speed, self.passed.speed))
        self.rate, self.width = carried * CALM, 0
        if self.noise.support < LIKELY or kind.support == self.noise.support:  # or it is another's
            self.ceiling = max(top, carried)
        served = self.cycle.served
        lost_for_each = max(self.gap - max(1 / top, self.hold / (served + 1)), 0.001)
        pages = _TRIAL_REFUSALS * served / max(kind.in_cycle, 1) + 2 * _MIN_STAGE
        seconds = max(_TRIAL_SECONDS, _TRIAL_PART * self.whole.seconds)
        self.trial = min(pages, seconds / lost_for_each, _MAX_STAGE)

    def _least(self, kind: Kind, sign: Sign, speed: float, top: float) -> float:
        """A short cycle can be unlucky, so one cut goes only so far."""
        if self.rate and (sign or kind.is_limits):
            is_shut_out = kind.is_limits and self.cycle.pages <= 2 and sign >= Sign.CLOSURE
            return 0.0 if is_shut_out and not kind.has_hold else speed / _MAX_CUT
        if self.rate and kind.has_hold:  # then the speed is not what the crawl gets
            return min(top * CALM, self.whole.served / self.whole.seconds)
        return min(speed * CALM**2, _MIN_FIRST_RATE)

    def _carried(self, kind: Kind, pause: float, sign: Sign) -> float:
        cycle, passed, burst = self.cycle, self.passed, self._burst
        rate = cycle.pages / (cycle.seconds + pause) / (1 - kind.noise)
        if sign is Sign.BAN:  # its length says little of the limit
            rate = max(rate, math.sqrt(rate * cycle.pages / (cycle.seconds + 1)))
        if not passed.pages:
            return rate
        # After a ban, or a climb from far below the limit, the cycle's mean is much too low.
        if sign >= Sign.CLOSURE or pause > _MAX_CUT * self.gap + 2 * cycle.response_time:
            without_burst = passed.speed * passed.pages / (passed.pages + burst / 3)
            return max(rate, without_burst, self.floor / _MARGIN)
        return max(rate, passed.speed * (1 - (burst - 1) / passed.pages))

    def _recent_rate(self, pause: float) -> float:
        old, cycle = self.recent, self.cycle
        weight = min(0.5, _RECENT_PAGES / max(old.pages, 1))
        seconds = weight * old.seconds + cycle.seconds + pause
        self.recent = Span(weight * old.pages + cycle.pages, seconds=seconds)
        return self.recent.speed

    def _width(self, kind: Kind) -> int:
        """Above zero if the host has refused only requests beyond those that it serves at once."""
        if self.width:  # that has not helped, but a lower one may have
            if self.width / 2 <= self.least_width < self.width:
                return self.least_width
            self.least_width, self.failed_width = 0, self.width
            return 0
        at_once = (self.stage if self.stage.served else self.cycle).at_once
        last = self.least_width * (self._is_trying_wider and kind.crowd > 1)
        # A closed host has refused a request that was alone.
        if at_once < 1 or kind.crowd == math.inf or (kind.closure and not self.least_width):
            return last
        # A fleet's count may be too high, so it is believed only as far as the speed bears it out.
        untried = (self.failed_width + max(self.least_width, 1)) / 2
        most = min(kind.crowd - 1, 1.5 * at_once + 0.5, untried)
        width = int(most if self.rate else at_once)
        return (
            width
            if max(at_once, self.least_width) <= width < min(kind.crowd, self.failed_width)
            else last
        )

    # Climbing.

    @property
    def _is_trying_wider(self) -> bool:
        """The rate is just above what a width has carried."""
        at_once = self.rate * self.whole.response_time
        return 0 < self.least_width * CALM**2 < at_once < self.least_width + 1

    @property
    def _burst(self) -> float:
        return max(self.first.pages - self.rate * self.first.seconds, 1.0)

    @property
    def pages_for_control(self) -> int:
        """Among broken pages only controls can pass a stage. They may cost what it would gain."""
        return max(round(1 / (self._step() - 1)), _MIN_STAGE // 2)

    def _step(self) -> float:
        if self.noise.support < LIKELY:
            return _MAX_STEP
        room = self.ceiling / (self.rate or self.stage.speed or 1.0)
        return min(max(math.sqrt(room), 1 / room**4, _MIN_STEP), _MAX_STEP)

    def _stage_length(self) -> float:
        burst, in_pause = self._burst, self.rate * self.longest_pause
        if any(kind.closure for kind in self.noise.kinds.values()):  # it may count each second
            burst = max(burst, min(self.first.pages, self.rate))
        window = 1.2 * min(burst, in_pause)  # may take this many
        in_flight = self.rate * self.cycle.response_time + self.width
        least = max(window, _MIN_STAGE) + min(in_flight, _MAX_STAGE)
        is_halving = self.rate < self.ceiling and _MIN_STEP < self._step() < _MAX_STEP
        risk = 0.5 if is_halving else 1.0  # of a refusal
        cost = min(self.cost, max(in_pause, _MIN_COST)) if self.rate else self.cost
        return max(risk * cost * self.is_confirmed / (self._step() - 1), least)

    def _climb(self) -> None:
        cycle, stage, step = self.cycle, self.stage, self._step()
        kinds = (kind for name, kind in self.noise.kinds.items() if not self.noise.has_other(name))
        refused = max((kind.in_cycle for kind in kinds), default=0)
        if stage.pages == cycle.pages:
            is_kept_up = stage.speed > CALM * self.rate and stage.pages > 2 * self._burst
            self.floor = self.rate * is_kept_up
        for each in self.noise.kinds.values() if self.trial else ():
            each.end_trial(cycle.served)
        self.trial = 0
        if self.rate > self.ceiling:  # the limit may have been raised
            self.cost = max(self.cost / 2, _MIN_COST)
        if self.width:  # a limit on the rate would let a little more overlap through
            self.least_width = self.width
            self.rate, self.width = stage.speed * min(step, 1 + 0.5 / self.width), 0
        elif self.rate < _MAX_CUT * stage.speed:
            self.rate *= step
        elif cycle.pages > _MAX_CUT * min(self.first.pages, _MAX_STAGE):  # it holds nothing back
            self._lift()
            return
        self.passed_speed = stage.speed
        stage.pages *= max(1 - refused / max(cycle.pages, 1), 0.0)
        self.passed, self.stage, self.progress = stage, Span(), 0

    def _lift(self) -> None:
        self.rate, self.ceiling, self.cost, self.least_width = 0.0, math.inf, _MIN_COST, 0
        self.trial, self.width, self.failed_width = 0, 0, math.inf
        for kind in self.noise.kinds.values():
            kind.signs, kind.is_limits = 0, False
        self.begin_cycle(0.0)

    def begin_cycle(self, seconds: float) -> None:
        self.cycle, self.stage, self.passed = Span(seconds=seconds), Span(), Span()
        self.progress, self.speed, self.least_gap = 0, math.inf, math.inf
        self.hold = self.skipped = self.floor = 0.0
        for kind in self.noise.kinds.values():
            kind.forget()
