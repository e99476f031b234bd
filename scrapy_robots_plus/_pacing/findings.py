"""What a limit's answers have shown, of the host and of its pages. `Controller` changes it."""

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from enum import Enum

from .._answers.refusals import TOO_FAST
from .answer import Answer, is_turned_away, status_of
from .blame import Blame
from .coverage import Coverage
from .history import POSSIBLE
from .noise import MAX_NOISE
from .outliers import Outliers
from .rate import RateSearch
from .sections import Sections
from .unserved import Unserved
from .workers import Workers

BRIEF_CLOSURE = 2.0
"""Seconds. With no control, a few broken pages in a row can pass for such a one."""
_IN_USE_SECONDS = 3.0
_SAMPLE = 8
"""While only broken pages seem to be refused, one in so many is retested."""
_SURPRISING = 0.01
"""The chance of a run of refused pages, below which broken ones no longer explain it."""


class Phase(str, Enum):
    OPEN = "open"
    RESTING = "resting"
    CHECKING = "checking"
    RETRYING = "retrying"
    CLOSED = "closed"
    DOWN = "down"


@dataclass
class Findings:
    search: RateSearch = field(default_factory=RateSearch)
    blames: dict[str, Blame] = field(default_factory=dict)
    """For each kind of refusal."""
    coverage: Coverage = field(default_factory=Coverage)
    is_group: bool = False
    began_at: float = 0.0
    """The Unix time at which its first worker started."""
    phase: Phase = Phase.OPEN
    next_at: float = -math.inf
    """When the next request may start."""
    free_at: float = -math.inf
    """When the user's own delay ends, whatever the phase."""
    pauses: int = 0
    """A turn that was given before the latest pause is void."""
    paused_until: float = -math.inf
    """What was sent earlier says nothing of how the host is now."""
    paused_at: float = -math.inf
    stopped_at: float = -math.inf
    """When it last ceased to be OPEN."""
    probed_at: float = -math.inf
    """When the probe that is in flight was sent."""
    workers: Workers = field(default_factory=Workers)
    # The latest run of refusals.
    since: float = math.inf
    kind: str = ""
    error: str = ""
    is_block: bool = False
    has_errback: bool = False
    is_explained: bool = False
    """By a stated quota or by a login that has run out, so there is no rate to guess."""
    failed_probes: int = 0
    failed_controls: int = 0
    newly_refused: int = 0
    """Since a page was last served: those that had not been refused in this way before."""
    patient_from: float = math.inf
    """When the request was sent that ended OPEN. Earlier ones may have been broken pages."""
    excused: float = 0.0
    """The seconds since then that the host has asked for, which use up no patience."""
    is_control_due: bool = False
    needs_stand_in: bool = False
    is_blind: bool = False
    """No later try will tell whether the refused pages are healthy, so they count at once."""
    is_cut_due: bool = False
    """An alarm has begun the pause, and the pages have not been blamed for it."""
    members: list[str] = field(default_factory=list)
    """Those of the last few pages that were refused at their first try."""
    # What earlier runs have shown.
    served: int = 0
    success: float = 1.0
    """The share of recent first tries that were served."""
    has_answered: bool = False
    """With anything but a 403."""
    ends_logins: bool = False
    """A block has ended as soon as the spider got its answers, so it was a login that ran out."""
    troubles: int = 0
    """How often it has been found closed, or slowed for good reason."""
    open_at: float = -math.inf
    """When the latest request that shows the host to be open was sent."""
    reopened_at: float = -math.inf
    closures: list[list[float]] = field(default_factory=list)
    sections: Sections = field(default_factory=Sections)
    unserved: Unserved = field(default_factory=Unserved)
    alone_at: float = math.inf
    """Since then, a part that had served nothing has not been judged by another part's control."""
    is_broken: bool = False
    """That test has shown no limit."""
    outliers: dict[str, Outliers] = field(default_factory=lambda: {"": Outliers()})
    """For each kind of refusal. "" has the pages alone, and a new kind starts from it."""

    @property
    def is_pacing(self) -> bool:
        return self.phase is not Phase.OPEN or self.search.is_limited

    @property
    def is_closed(self) -> bool:
        return self.phase in (Phase.CLOSED, Phase.DOWN)

    @property
    def is_down(self) -> bool:
        """Whether it has been closed for too long to pass for the end of a short window."""
        return self.is_closed and self.failed_probes > 2

    @property
    def is_testing(self) -> bool:
        return self.wants_refused_page or self.phase is Phase.CHECKING

    @property
    def wants_refused_page(self) -> bool:
        return self.phase in (Phase.RESTING, Phase.RETRYING)

    @property
    def wants_control(self) -> bool:
        """Pages take turns with the control, which may itself have broken."""
        return self.phase is Phase.CHECKING or (self.is_closed and self.failed_probes % 2 == 1)

    @property
    def has_no_controls(self) -> bool:
        """Although pages have been served, as in a crawl of POSTs."""
        return self.needs_stand_in and self.served > 0

    @property
    def refuses_one_page(self) -> bool:
        """And there is no other to ask for, as in a chain of cursors or of POSTs."""
        return self.has_no_controls and self.newly_refused <= 1

    def is_kept_full(self, kind: str, now: float) -> bool:
        """Whether the crawl goes on at a rate that such refusals have taught it."""
        is_in_use = now - self.open_at < _IN_USE_SECONDS + 2 * self.search.gap
        counts = self.search.noise.kinds.get(kind)
        return bool(is_in_use and self.search.rate and counts and counts.is_limits)

    def blame(self, kind: str) -> Blame:
        return self.blames[kind] if kind in self.blames else Blame()

    def outliers_of(self, kind: str) -> Outliers:
        if kind not in self.outliers:
            self.outliers[kind] = deepcopy(self.outliers[""])
        return self.outliers[kind]

    def add_healthy(self, member: str, refusals: list[str]) -> None:
        for kind in sorted({*self.outliers, *refusals}, reverse=True):  # new ones copy "" first
            self.outliers_of(kind).add(member, refusals.count(kind), 1)

    def was_closed_at(self, moment: float, at_least: float = 0.0) -> bool:
        """One that is over counts if it has lasted `at_least` so many seconds."""
        past = (start <= moment < end for start, end in self.closures if end - start >= at_least)
        return (self.is_closed and self.since <= moment) or any(past)

    def standing(
        self, strikes: Iterable[tuple[float, str]], kind: str, at_least: float = 0.0
    ) -> list[float]:
        """A broken page fails in one way, and a refusal by a closed host is not the page's."""
        return [at for at, its in strikes if its == kind and not self.was_closed_at(at, at_least)]

    def wants_retest(self, kind: str, strikes: int) -> bool:
        """Whether a page's next try goes first, to show soon whether the page is healthy."""
        blame, search = self.blame(kind), self.search
        if self.has_no_controls:  # a POST, so only to put a wrong blame right
            return strikes == 1 and bool(blame)
        if strikes > 1:
            return blame.meets_healthy and not blame.is_firm and search.is_limited
        is_sampled = not blame.doubtful % _SAMPLE if blame else self.newly_refused > 2
        is_slowed = search.cut_at > -math.inf and search.is_limited
        is_likely_broken = blame.is_firm and self.sections.is_within
        may_be_healthy = (blame.meets_healthy or is_slowed) and not is_likely_broken
        return bool(strikes) and (may_be_healthy or is_sampled)

    def is_surprising_run(self, kind: str) -> bool:
        """Whether more pages in a row have just been refused than broken ones would explain."""
        blame, noise = self.blame(kind), self.search.noise
        broken = max(blame.doubtful - self.newly_refused, 0)
        usual = min((broken + 1) / (broken + self.served + 5) + noise.kind(kind).noise, 0.7)
        longest = max(math.ceil(math.log(_SURPRISING, usual)), 3)
        return self.newly_refused == longest and blame.meets_healthy and not noise.has_other(kind)

    def may_be_limits(self, kind: str) -> bool:
        """Whether a refusal that is put down to its page may not have passed the limit."""
        if self.needs_stand_in or self.search.noise.has_other(kind):
            return self.blame(kind).has_limited
        return self.search.is_limited and self.search.noise.kind(kind).support > POSSIBLE

    def shows_page_at_fault(self, kind: str, refused_at: float) -> bool:
        """Whether a page that was refused then, and now again, fails while the host is open."""
        blame = self.blame(kind)
        return refused_at < self.open_at and bool(blame) and not blame.is_in_doubt

    def may_be_parts_own(self, control: Answer) -> bool:
        """Whether a control is refused as its part's pages were, while the host was open."""
        part, was_blamed = control.tested_part, self.blame(control.kind).controls > 0
        stands_out = self.coverage.suspects.stands_out(part)
        is_alone = len(set(self.members)) == 1 and (was_blamed or stands_out)
        return bool(part) and (self.phase is Phase.OPEN or is_alone)

    def may_refuse_healthy(self, kind: str) -> bool:
        """With no control to tell, a status that speaks of a limit is believed until the pages
        are blamed. A 503 is too, once it has met a healthy page.
        """
        is_telling = status_of(kind) in TOO_FAST or not self.spares_healthy_pages(kind)
        return self.needs_stand_in and is_turned_away(kind) and is_telling and not self.blame(kind)

    def parts_to_free(self, kind: str) -> list[str]:
        """Those never refused, if they may be tried at full speed on little evidence: healthy pages
        are refused elsewhere, and a refusal will neither close nor hold the host.
        """
        counts = self.search.noise.kind(kind)
        is_dear = counts.closure or counts.has_hold or self.is_group
        may_try = self.blame(kind).has_recovered and not is_dear
        return self.outliers_of(kind).members(are_refused=False) if may_try else []

    def only_refused_part(self, kind: str) -> str:
        """Empty unless there is one, and others have been served."""
        outliers = self.outliers_of(kind)
        refused = {*outliers.members(are_refused=True), *self.members}
        is_alone = len(refused) == 1 and outliers.members(are_refused=False) and not self.is_group
        return refused.pop() if is_alone else ""

    def spares_healthy_pages(self, kind: str) -> bool:
        """As far as is known, such a refusal meets only broken pages."""
        is_closing = self.search.noise.kind(kind).closure > BRIEF_CLOSURE
        return not (self.blame(kind).has_recovered or is_closing)

    def refuses_healthy_pages(self, kind: str) -> bool:
        """In this way, and more often than chance would."""
        blame = self.blame(kind)
        return blame.share(self.served) > MAX_NOISE or (self.success < 0.5 and not blame.is_sure)

    def is_pages_own(self, kind: str, refused_at: float, at_stake: int, *, is_route: bool) -> bool:
        """With no control, a page that has failed among good ones must not pass for the host.

        A route seldom refuses one page for good, so there any sign of a limit comes first. A
        closed host's probe always counts, or its pauses would not grow and its patience not end.
        """
        if refused_at >= self.open_at or self.is_closed:
            return False
        if not self.spares_healthy_pages(kind):
            are_too_many = 2 * at_stake > self.served  # to be the broken ones that are left
            return not (is_route or (are_too_many and self.may_refuse_healthy(kind)))
        was_tested = self.phase is Phase.CHECKING and self.reopened_at > -math.inf
        return self.phase is Phase.OPEN or was_tested
