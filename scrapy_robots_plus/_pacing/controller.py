"""What a limit's refusals mean. It is pure, and its whole state can be kept in a store.

A refusal is caused by the page, an outage, our speed or chance, and its status does not say which.
A *control* tells the page from the host: it asks again for a page that the host has served.
`RateSearch` tells our speed from chance.

    phase      what may go            if it is served        if it is refused
    OPEN       pages, at the rate     OPEN                   RESTING, at an alarm
    RESTING    the refused page       OPEN, with a cut       CHECKING
    CHECKING   one control            RETRYING, or blame     CLOSED
    RETRYING   the refused page       OPEN, with a cut       OPEN with blame; CHECKING after CLOSED
    CLOSED     one of each in turn    OPEN, or RETRYING      CLOSED; DOWN after the patience
    DOWN       the same, rarely       the same               DOWN

While the pages are blamed, their refusals cause no pause, and only have a control sent among them.
A bare 403 starts so, since it may be a private page. A *retest* is a refused page's next try, put
first in its queue. Once it is served, the refusal counts against our speed after all.

Where no page can be repeated, as in a crawl of POSTs, one that has not been tried stands in for the
control. It may be broken itself, so there a closure counts only if RETRYING serves a page after it.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from .._answers.outage import MAX_PAUSE, rest_after
from .answer import Answer
from .blame import Blame
from .coverage import Coverage
from .findings import Findings, Phase
from .history import LIKELY
from .outliers import FEWEST_REFUSALS, Outliers
from .places import folder_of
from .rate import RateSearch, Share, Sign
from .sections import Sections
from .unserved import Unserved
from .workers import Workers

_MIN_PAUSE = 0.25
_PAUSE_GROWTH = 0.25
"""A closed host is probed again after this part of the time for which it has been closed."""
_BAN_SECONDS = 10.1
"""A ban commonly lasts 10 s, and each request in it starts it again."""
_OVERDUE = 3.0
"""Seconds, for a control to be answered once it is due."""
_LOGIN_SECONDS = 15.0
"""For a spider to log in again, once it has got a 403."""
_CONTROLS = 3
"""Those that show a host to be closed. It takes two more where chance is known to refuse some, and
one fewer for a limit that has closed it before.
"""
_MAX_REST = 10.0
"""Seconds. A limit that needs longer for one request is seen as a closure."""
_UNLUCKY = 4
"""Refusals of one page, which are an alarm by themselves."""
_FOUND_OUT = 2 / 3
"""The part of a limit's refusals among broken pages that retests have shown by the next cut."""
_LEAST_CARRIED = 3
"""Pages of a cycle in which pages were blamed, so that its cut is bounded."""
_ALONE_SECONDS = 90.0
"""For a part to show a limit by its own pages. It outlasts a window of a minute, and a ban."""
_SLOW_PROBE_SECONDS, _SLOW_IN_GROUP = 5.0, 1.5
"""A page that takes longer may hang, and does not keep the others waiting."""


class Controller(Findings):
    def dumps(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def loads(cls, text: str) -> Controller:
        """Raises `ValueError`, `TypeError` or `KeyError` for what another release has written."""
        state = json.loads(text)
        state["blames"] = {name: Blame(**each) for name, each in state["blames"].items()}
        state.update(search=RateSearch.load(state["search"]), phase=Phase(state["phase"]))
        state.update(coverage=Coverage.load(state["coverage"]))
        state["outliers"] = {name: Outliers(**each) for name, each in state["outliers"].items()}
        state.update(sections=Sections(**state["sections"]), workers=Workers(**state["workers"]))
        state.update(unserved=Unserved.load(state["unserved"]))
        return cls(**state)

    def wait(self, now: float, in_flight: int) -> float:
        """Seconds until the next turn. Infinite until an answer comes."""
        if self.free_at == -math.inf:
            return self._wait_for_host(now, in_flight)
        for_delay = math.inf if in_flight else self.free_at - now
        is_let_through = self.phase is Phase.DOWN
        return for_delay if is_let_through else max(self._wait_for_host(now, 0), for_delay)

    def _wait_for_host(self, now: float, in_flight: int) -> float:
        is_open = self.phase is Phase.OPEN
        # A probe goes alone, or an earlier request could take its place at the host.
        if in_flight < (self.search.max_in_flight if is_open else 1):
            return self.next_at - now
        if self.is_group:  # one host's slow page must not stop the others
            slow = max(_SLOW_IN_GROUP, 3 * self.search.whole.response_time)
        elif is_open or (self.is_closed and self.probed_at >= self.paused_until):
            return math.inf
        else:
            slow = _SLOW_PROBE_SECONDS
        last = self.next_at if is_open else max(self.probed_at, self.paused_at)
        return max(last + slow, self.next_at) - now

    # What happens to it.

    def skip_turn_before(self, strikes: Sequence[tuple[float, str]]) -> None:
        """Before a retest, or it could fall into step with a limit that refuses every other one."""
        search, (refused_at, kind) = self.search, strikes[-1]
        is_retest = len(self.standing(strikes, kind)) == 1 and refused_at > search.cut_at
        is_in_doubt = self.blame(kind) and not search.noise.has_other(kind)
        if is_retest and is_in_doubt and self.phase is Phase.OPEN:
            self.next_at, search.skipped = self.next_at + search.gap, search.skipped + search.gap

    def take_turn(self, start: float, delay: float) -> None:
        self.next_at = max(self.next_at, start + self.search.gap)
        if delay:  # in case its worker dies before the answer
            self.keep_delay(start + delay)
        if self.phase is not Phase.OPEN:
            self.probed_at = start

    def keep_delay(self, until: float) -> None:
        self.free_at = max(self.free_at, until)

    def skip_page(self) -> None:
        if self.phase is Phase.RESTING:
            self.phase = Phase.CHECKING

    def try_again(self, now: float) -> None:
        """A page that comes after the others were given up gets a try of its own."""
        if self.phase is Phase.DOWN:
            self.next_at, self.failed_probes = now, self.failed_probes & ~1

    def take_in(self, other: Controller) -> None:
        """Another worker joins, whose pages had not been counted."""
        self.search.take_in(other.search)
        self.served, self.open_at = self.served + other.served, max(self.open_at, other.open_at)
        self.has_answered |= other.has_answered

    def learn_from(self, other: Controller) -> None:
        """What another limit of its host has shown, and holds for all of that host."""
        self.ends_logins |= other.ends_logins
        self.search.noise.inherit(other.search.noise)

    def pardon(self, now: float) -> None:
        """Its pages come from another limit, whose refusals say nothing of them."""
        self.closures = [[-math.inf, now]]

    def test_alone(self, kind: str, now: float) -> None:
        """For a part that has served nothing."""
        self.pardon(now)
        self.blames[kind], self.alone_at = Blame(meets_healthy=True), now
        self.kind, self.since, self.failed_probes = kind, now, 0
        self._begin_patience(now)
        self._pause(Phase.CLOSED, now, _BAN_SECONDS)

    def take_over(self, now: float, shares: dict[str, Share], open_at: float) -> None:
        """From the limits of hosts that join it. Until now they went at a speed of their own. One
        that has been served since the group closed must not be given up with it.
        """
        self.pardon(now)
        self.is_group = True
        self.search.inherit(shares)
        if open_at > self.stopped_at if self.is_closed else not self.search.is_confirmed:
            self.phase, self.reopened_at = Phase.OPEN, now
            self.search.begin_cycle(0.0)
            self._end_run()

    def record(self, answer: Answer) -> None:
        is_current = answer.sent_at >= self.paused_until and answer.pauses >= self.pauses
        self.has_answered |= not answer.is_block
        if not answer.strikes and self.phase is Phase.OPEN:
            recent = min(self.search.whole.pages + 2, 16)
            self.success += ((not answer.kind) - self.success) / recent
        if not answer.kind:
            self._served(answer, is_probe=is_current and self.phase is not Phase.OPEN)
            return
        if self.may_be_parts_own(answer) and self._gets_own_limit(answer):
            return
        if not answer.is_control and self._is_tested_alone(answer):
            return
        self.coverage.host_refused(answer)
        self.needs_stand_in = answer.needs_stand_in
        if not answer.is_control:
            self.is_blind = answer.is_final or self.has_no_controls
            self.has_errback = answer.has_errback
        self.coverage.are_unlike_controls = answer.is_unlike_controls
        self.search.noise.kind(answer.kind).error = answer.error
        self.search.note_speed(math.nextafter(answer.sent_at, math.inf))
        is_private = answer.is_block and self.served > 0
        blame = self.blames.setdefault(answer.kind, Blame(float(is_private)))
        blame.asked_for(answer.retry_after)
        if not answer.strikes:
            self.members = [*self.members[-2:], answer.member]
        elif blame or self.search.noise.has_other(answer.kind):  # it has now passed the limit
            latest = takewhile(lambda x: self._has_passed(x[1], answer), reversed(answer.strikes))
            self._recovered(answer._replace(strikes=list(latest)))
        is_new = not answer.is_control and all(kind != answer.kind for _, kind in answer.strikes)
        blame.doubtful, self.newly_refused = blame.doubtful + is_new, self.newly_refused + is_new
        if is_new and not answer.strikes:
            self.sections.refused(answer.sent_at)
        # A worker that has not heard of the rate has not kept to it.
        is_unpaced = self.search.is_limited and self.pauses > answer.pauses == 0
        if is_current and (self.phase is not Phase.OPEN or answer.is_control):
            self._probe_failed(answer)
        elif answer.sent_at >= self.reopened_at and not is_unpaced:
            self._refused(answer)

    def _has_passed(self, earlier: str, page: Answer) -> bool:
        """Whether a page that now fails in its own way has passed what refused it before."""
        noise = self.search.noise
        may_be_limit = not (self.blame(earlier) or noise.limits_kind)
        return earlier != page.kind and (noise.kind(earlier).is_limits or may_be_limit)

    def _served(self, answer: Answer, *, is_probe: bool) -> None:
        search, was_open_at, was_closed = self.search, self.open_at, self.is_closed
        self.open_at = max(was_open_at, answer.sent_at)
        is_one_hosts = self.coverage.host_served(answer)
        is_told = self.phase is Phase.DOWN and self.is_block and self.has_errback and self.served
        if is_told and 0 <= answer.sent_at - self.paused_until < _LOGIN_SECONDS:
            self.ends_logins = self.is_explained = True
        # A page takes longer than a refusal, so it may have passed before the host closed.
        is_news = not (answer.is_control or answer.sent_at < self.since < math.inf)
        if not answer.is_control:
            # With no control, the patience follows those pages.
            if is_news or self.phase is Phase.OPEN or not self.has_no_controls:
                self.newly_refused = 0
            self.served += 1
            self.add_healthy(answer.member, [kind for _, kind in answer.strikes])
        elif answer.tested_part:
            self.add_healthy(answer.tested_part, [])
        if not (answer.is_control or answer.strikes):
            self.sections.served()
        self._recovered(answer)
        search.noise.history.was_served(answer.sent_at, is_probe=is_probe)
        if is_probe:
            was_open = was_open_at > -math.inf  # or the refusals may all have been the pages' own
            if self.needs_stand_in and was_open and was_closed and self._is_shown_closed():
                # A strict limit needs as long again for the next page.
                part = 1 if self.may_refuse_healthy(self.kind) else _PAUSE_GROWTH
                rest = part * min(answer.sent_at - self.since, _MAX_REST)
                self._rest_for_retry(answer, max(search.rest, rest))
                return
            stands_in = self._stands_in(answer, is_probe=True) and not answer.strikes and was_open
            stands_in &= self.phase is Phase.CHECKING or was_closed
            if (answer.is_control or stands_in) and self._needs_retry(answer, was_open_at):
                return
            # A refused page that is now served says as much as one more control.
            self.failed_controls += bool(self.failed_controls and answer.strikes)
            self._reopen(answer, may_cut=was_open and not is_one_hosts)
        was_limited = search.is_limited
        if answer.sent_at >= self.reopened_at:
            search.sent(answer.sent_at)
            search.served(answer.sent_at, answer.at - answer.sent_at)
            if self.phase is Phase.OPEN:
                self._go_on(answer)
        was_closed &= self.coverage.kind == self.kind  # or it says nothing of those suspects
        has_left = is_news and self.coverage.served(
            answer, self.pauses, search, self.parts_to_free, was_closed=was_closed
        )
        if has_left or (was_limited and not search.is_limited and self.coverage.members):
            self._start_afresh(answer.at)

    def _gets_own_limit(self, control: Answer) -> bool:
        part, kind, outliers = control.tested_part, control.kind, self.outliers_of(control.kind)
        outliers.add(part, FEWEST_REFUSALS, 0)  # it is known to be healthy at once
        if self.search.is_confirmed or part not in outliers or self.blame(kind).doubtful <= 0:
            return False
        return self._part_leaves(part, kind, control.at)

    def _is_tested_alone(self, page: Answer) -> bool:
        """True if that begins now, since another part's control may have blamed it wrongly."""
        if self.alone_at < math.inf:
            is_after_rest = self.paused_at == self.alone_at and page.sent_at >= self.paused_until
            is_over = page.at > self.alone_at + _ALONE_SECONDS
            self.is_broken |= is_over or (is_after_rest and page.kind == self.kind)
            return False
        if not (self.unserved.refused(page) and self.blame(page.kind)) or page.needs_stand_in:
            return False
        if not page.member:  # it has left already
            self.test_alone(page.kind, page.at)
            return True
        folder = folder_of(page.member)
        if folder in self.coverage.tested or not self._part_leaves(folder, page.kind, page.at):
            return False
        self.coverage.tested.append(folder)
        return True

    def _part_leaves(self, part: str, kind: str, now: float) -> bool:
        spared = self.outliers_of(kind).members(are_refused=False)
        if has_left := self.coverage.leave([part], spared, kind, now, self.search):
            self.is_control_due = False
            self._start_afresh(now)
        return has_left

    def _start_afresh(self, now: float) -> None:
        old, self.search = self.search, RateSearch()
        self.search.noise.inherit(old.noise)
        self.coverage.members, self.coverage.absent, self.phase = [], {}, Phase.OPEN
        self.next_at = self.reopened_at = now
        self._end_run()

    def _stands_in(self, page: Answer, *, is_probe: bool = False) -> bool:
        """A limit may cover only the part in which the latest refusals have been.

        Once healthy pages are refused too, only a probe stands in, and only until a limit is known.
        """
        is_elsewhere = len(set(self.members)) == 1 and page.member not in self.members
        may_be_chance = is_probe and not self.search.noise.kind(self.kind).is_limits
        is_telling = may_be_chance or self.spares_healthy_pages(self.kind)
        return self.needs_stand_in and is_telling and not is_elsewhere

    def _needs_retry(self, control: Answer, was_open_at: float) -> bool:
        """After a served control, unless the cause is plain by now."""
        search, kind = self.search, self.search.noise.kind(self.kind)
        blame, has_failed = self.blame(self.kind), bool(self.failed_controls)
        refused_for = control.sent_at - max(was_open_at, self.since - search.rest)
        # A limit would hardly have served it so soon after a refusal.
        is_at_once = control.sent_at - self.paused_at < refused_for / 8
        is_settled = blame.is_firm or blame.has_outlasted_rest
        if self._is_shown_closed() or (blame and (is_at_once or is_settled or not has_failed)):
            return False
        if self.is_closed and has_failed and control.is_control:  # an outage may be over
            self._rest_for_retry(control, search.rest)
            return True
        self.failed_controls = 0
        # A long hold is dear to test. But a group has not waited for a hold of one of its hosts.
        is_believed = kind.has_hold and refused_for > _MAX_REST / 2 and not self.is_group
        if (is_believed and not has_failed) or (is_at_once and not kind.is_limits):
            self._blame(self.kind)
            return False
        # A limit has let this one through after so long, and will let the page through too.
        took = control.sent_at - was_open_at if was_open_at > -math.inf else refused_for
        is_paced = search.rate and search.cycle.served > _CONTROLS
        longest = 4 * search.rest if is_paced else 0.0 if kind.is_noisy else _MAX_REST
        rest = min(1.5 * took, max(2 * search.rest, longest))
        self._rest_for_retry(control, rest)
        return True

    def _rest_for_retry(self, served: Answer, rest: float) -> None:
        """It counts from when that request was sent, as a limit does."""
        self._pause(Phase.RETRYING, served.at, served.sent_at + rest - served.at)

    def _recovered(self, answer: Answer) -> None:
        """The page's earlier refusals were not its own fault."""
        standing = [strike for strike in answer.strikes if not self.was_closed_at(strike[0])]
        for sent_at, kind in standing:
            self.sections.refute(sent_at)
            self._healthy_was_refused(kind, sent_at)
        counts = Counter(kind for _, kind in standing)
        for kind in {kind for _, kind in answer.strikes}:
            blame, count = self.blames.setdefault(kind, Blame()), counts[kind]
            blame.doubtful, blame.recovered = blame.doubtful - 1, blame.recovered + count
            blame.most = max(blame.most, count)
            blame.has_recovered = blame.meets_healthy = True
            if self.needs_stand_in:  # no control would put a wrong blame right
                blame.host_was_at_fault(is_sure=True)
            elif count:
                blame.retried(is_served=True, success=self.success)
                blame.refused_healthy(count - 1)

    def _healthy_was_refused(self, kind: str, sent_at: float, in_flight: float = math.inf) -> None:
        """Unless the pages are blamed, it has counted towards an alarm already."""
        noise = self.search.noise
        if self.blame(kind) or not self.has_no_controls:  # or it has been entered
            noise.history.was_refused(kind, sent_at)
        if self.blame(kind) and sent_at >= self.search.cut_at and noise.history.is_recent(sent_at):
            noise.kind(kind).was_refused(sent_at, in_flight)

    def _go_on(self, answer: Answer) -> None:
        blame, search = self.blame(self.kind), self.search
        blame.has_limited |= search.noise.kind(self.kind).is_limits
        passed = blame.streak // 2 * (answer.is_control and self.may_be_limits(self.kind))
        if blame and (answer.is_control or self._stands_in(answer)):
            self.is_control_due = False
            if blame.is_control_due:
                blame.control_passed()
        if answer.sent_at >= self.since:
            self._end_run()
        if kind := self._exceeded():
            self.kind, self.since, self.is_cut_due = kind, min(self.since, answer.at), True
            self._begin_patience(answer.at)
            self._pause(Phase.RESTING, answer.at, search.rest)
        else:
            search.go_on(answer.at, passed)

    def _refused(self, answer: Answer) -> None:
        search, blame, kind = self.search, self.blames[answer.kind], answer.kind
        counts = search.noise.kind(kind)
        self._note_refusal(answer)
        self._count(answer, standing := self.standing(answer.strikes, kind))
        if self.phase is not Phase.OPEN:
            return
        self.kind, self.is_block = kind, answer.is_block
        # Each worker counts a quota by itself, so only a rate keeps them all within it.
        self.is_explained = answer.is_stated and not self.workers.are_many
        search.hold = answer.retry_after or search.hold
        if blame.run <= blame.max_run:
            blame.due_at = answer.at
        # A control may be stuck behind other pages' `DOWNLOAD_DELAY`, and a pause lets it pass.
        is_stuck = answer.sent_at > blame.due_at + _OVERDUE and not blame.is_firm
        if blame and (self.needs_stand_in or is_stuck) and blame.run >= 2 * blame.max_run:
            self._pause(Phase.CHECKING, answer.at, search.rest)
        elif blame:
            # One refusal asks for it, so that a fleet sends one. Its worker may have miscounted.
            self.is_control_due = blame.run == blame.max_run or blame.run >= 2 * blame.max_run
            if may_be_limits := self.may_be_limits(kind):
                self.is_control_due |= not blame.streak % search.pages_for_control
            search.go_on(answer.at, not may_be_limits)
        else:
            # Its refusals before the last cut say nothing of the present rate.
            earlier = sum(sent_at >= search.cut_at for sent_at in standing)
            is_unlucky = earlier + 1 >= counts.as_rare_as(_UNLUCKY)
            self.is_cut_due = search.is_exceeded(kind) or is_unlucky
            # A broken page must be found before it passes for noise.
            may_be_broken = earlier > 0 and search.is_limited and not counts.is_noisy
            may_be_broken &= not (self.needs_stand_in or search.noise.has_other(kind))
            if self.is_cut_due or may_be_broken:
                # What other workers send before they hear of a hold is no probe.
                rest = max(search.rest, min(answer.retry_after, 1.0))
                self._pause(Phase.RESTING, answer.at, rest)

    def _count(self, answer: Answer, standing: list[float]) -> None:
        search, blame, kind = self.search, self.blames[answer.kind], answer.kind
        search.sent(answer.sent_at)
        search.noise.kind(kind).count()
        blame.run += bool(blame) and not (self.needs_stand_in and answer.strikes)
        if standing:
            blame.retried(is_served=False, success=self.success)
        elif blame and self.is_surprising_run(kind):
            blame.score = 0
        if blame or search.noise.has_other(kind):
            search.failed(answer.at - answer.sent_at)
        if blame:
            blame.streak += 1
        else:
            search.noise.kind(kind).was_refused(answer.sent_at, answer.in_flight)
        if blame or self.is_blind:
            search.noise.history.was_refused(kind, answer.sent_at, is_broken=bool(blame))
        if not (blame and answer.strikes) and search.noise.is_likeliest(kind):
            self.coverage.refused(answer, search.last_gap)

    def _note_refusal(self, answer: Answer) -> None:
        if self.phase is Phase.OPEN:
            self._begin_patience(answer.sent_at)
        self.since, self.error = min(self.since, answer.sent_at), answer.error

    def _begin_patience(self, now: float) -> None:
        self.patient_from, self.excused, self.failed_probes = now, 0.0, 0

    def _probe_failed(self, answer: Answer) -> None:
        blame, phase = self.blames[answer.kind], self.phase
        # An outage may change its status as it goes on, where a limit does not.
        is_limit = self.search.noise.kind(self.kind).is_limits and self.open_at >= self.reopened_at
        is_other = answer.kind != self.kind and phase is not Phase.OPEN
        is_pages_own = not answer.is_control and (bool(blame) or not self.is_closed)
        if is_other and (is_limit or is_pages_own):
            # It has passed the limit, if there is one. Or an outage has begun.
            self._reopen(answer, may_cut=is_limit or blame.doubtful > 1)
            self._refused(answer)
            return
        self._note_refusal(answer)
        self.excused += max(answer.retry_after - MAX_PAUSE, 0.0)
        if answer.is_control:
            # The last control of an outage may fail by chance, in another way.
            if answer.is_block or not (self._is_shown_closed() and blame.doubtful):
                self.kind = answer.kind
            self.is_block, self.is_control_due = answer.is_block, False
            blame.meets_healthy, were_blamed = True, bool(blame)
            if phase is Phase.OPEN:
                self._healthy_was_refused(answer.kind, answer.sent_at, answer.in_flight)
            if blame:
                blame.control_failed()
            if phase is Phase.OPEN and were_blamed and not answer.is_block:  # it may be chance
                self.failed_controls = 1
                self._pause(Phase.CHECKING, answer.at, self.search.gap)
                return
        elif phase is Phase.RETRYING and (self.needs_stand_in or not self.failed_controls):
            has_failed, self.failed_controls = bool(self.failed_controls), 0
            if has_failed:  # broken stand-ins or a strict limit, so neither a cut nor blame
                self.search.noise.kind(self.kind).forget()
            else:
                self._blame(answer.kind)
                blame.has_outlasted_rest = True
                blame.add(1)  # so that one control which fails by chance does not undo it
            self._reopen(answer, may_cut=not has_failed)
            self._refused(answer)
            return
        elif self.wants_refused_page:
            # After a broken page, a limit would refuse each control that comes at once.
            rest = self.search.gap * (blame.meets_healthy and self.failed_controls > 0)
            self._pause(Phase.CHECKING, answer.at, self.next_at + rest - answer.at)
            return
        self._close(answer)
        if not answer.is_control:
            self.coverage.refused(answer, self.search.last_gap)
            if self.failed_probes:
                self.coverage.set_apart()

    def _blame(self, kind: str) -> None:
        blame, self.kind = self.blames.setdefault(kind, Blame()), kind
        self.is_cut_due = False
        if not blame:
            if not self.needs_stand_in:  # which may have passed because it is of another part
                self._take_back_run()
            if self.is_group and not (counts := self.search.noise.kind(kind)).closure:
                counts.signs = 0  # broken pages have brought its hosts together
            self.search.doubt(kind)
        blame.control_passed()

    def _close(self, answer: Answer) -> None:
        was_shown, self.is_block = self._is_shown_closed(), answer.is_block
        self.failed_probes = self.failed_probes + 1 if self.is_closed else 0
        is_known = answer.strikes and (
            self.blame(answer.kind) or answer.strikes[0][0] < self.open_at
        )
        self.failed_controls += answer.is_control or (self.failed_probes % 2 == 0 and not is_known)
        self.troubles += answer.is_control and self._is_shown_closed() > was_shown
        elapsed, kind = answer.at - self.patient_from, self.search.noise.kind(self.kind)
        kind.crowd = 1  # a probe is alone
        left = answer.patience + self.excused - elapsed
        if left <= 0.001 and (self.is_closed or not answer.patience):
            down_at = self.paused_until if self.phase is Phase.DOWN else answer.at
            self._pause(Phase.DOWN, answer.at, rest_after(elapsed))
            self.paused_until = down_at  # each page that is let through is a probe
        elif answer.is_block:
            may_be_ban = self.failed_probes or kind.closure > _BAN_SECONDS
            pause = min(max(_BAN_SECONDS, elapsed), 2 * MAX_PAUSE) if may_be_ban else 1
            is_brief = answer.patience < _BAN_SECONDS
            self._pause(Phase.CLOSED, answer.at, min(pause, left) if is_brief else pause)
        else:
            # With no control, the same POST may be the only probe, and each may have an effect.
            is_repeated = self.has_no_controls and len(answer.strikes) > _CONTROLS
            stopped_for = 0.0 if self.phase is Phase.OPEN else answer.at - self.stopped_at
            grown = elapsed if is_repeated else _PAUSE_GROWTH * stopped_for
            pause = max(self.search.rest, _MIN_PAUSE, grown)
            if self.failed_probes == 1 and kind.support >= LIKELY:
                pause = max(pause, kind.closure / 2 - elapsed)
            self._pause(Phase.CLOSED, answer.at, min(pause, answer.max_pause, max(left, 0.0)))

    def _reopen(self, answer: Answer, *, may_cut: bool) -> None:
        was_closed, blame = self._is_shown_closed(), self.blame(self.kind)
        if not (was_closed or self.needs_stand_in):  # the controls are healthy pages
            blame.recovered += self.failed_controls * bool(blame)
            for _ in range(bool(blame), self.failed_controls):
                self._healthy_was_refused(self.kind, self.stopped_at)
        if was_closed:
            self._take_back_run()
        may_be_chance = blame or self.search.noise.kind(self.kind).is_as_heavy_as_usual
        is_hosts = was_closed or self.is_cut_due or (self.failed_controls and not may_be_chance)
        kind, self.is_cut_due = self.kind if is_hosts else self._exceeded(), False
        if kind and may_cut and not self.is_explained:
            self._cut(answer.sent_at, kind, was_closed)
        else:
            if kind:
                self.search.noise.kind(kind).forget()
            if kind and was_closed:
                self.search.noise.kind(kind).outage = answer.sent_at - self.since
                self.search.noise.kind(kind).add_sign(LIKELY * bool(self.search.inherited))
            self.search.resume(answer.sent_at)
        if self.failed_controls:  # one or two may have failed by chance
            began = self.since if was_closed else self.stopped_at
            self.closures = [*self.closures[-7:], [began, answer.sent_at]]
        if was_closed:
            blame.host_was_at_fault(is_sure=self.is_block or self.needs_stand_in)
        blame.run = 0
        self.phase, self.reopened_at, self.is_control_due = Phase.OPEN, answer.sent_at, False
        self.next_at = answer.sent_at + self.search.gap
        self._end_run()

    def _cut(self, sent_at: float, kind: str, was_closed: bool) -> None:
        search, blame = self.search, self.blames.setdefault(kind, Blame())
        counts, (pages, served) = search.noise.kind(kind), (search.cycle.pages, search.cycle.served)
        refused: float = counts.raw
        if (blame or blame.controls) and not (was_closed and self.is_block):  # some are broken
            share = counts.in_cycle / _FOUND_OUT / (served + counts.in_cycle + 1)
            refused = min(
                share * pages + blame.streak, refused, pages - max(served, _LEAST_CARRIED)
            )
        meets_healthy = blame.has_recovered or self.failed_controls  # or they may all be broken
        is_excess = meets_healthy and counts.is_beyond_chance
        sign = Sign.EXCESS if is_excess else Sign.ALARM
        closes_again = self.failed_controls and counts.closure and counts.is_limits
        if was_closed or (closes_again and not counts.is_noisy):
            sign = Sign.BAN if self.is_block else Sign.CLOSURE
        is_heavy = refused > pages / 3
        # Beside the pages of free parts, a limit on one seems to refuse below a carried rate.
        part = self.only_refused_part(kind)
        is_noise = part and search.noise.history.is_noise_heavy(kind, sent_at)
        if is_noise and self._part_leaves(part, kind, sent_at):
            return
        search.cut(sent_at, kind, refused, sign)
        self.troubles += bool(sign) or is_heavy or search.is_confirmed

    def _exceeded(self) -> str:
        noise = self.search.noise
        # If the limit is known by another kind, only a closure speaks for pages that are blamed.
        kinds = (name for name in noise.kinds if not (self.blame(name) and noise.has_other(name)))
        return next(filter(self.search.is_exceeded, kinds), "")

    def _take_back_run(self) -> None:
        if self.is_blind:
            self.search.noise.history.take_back(self.kind, self.since)

    def _end_run(self) -> None:
        self.since, self.failed_controls = math.inf, 0
        for blame in self.blames.values():
            blame.streak = 0

    def _is_shown_closed(self) -> bool:
        blame, kind = self.blame(self.kind), self.search.noise.kind(self.kind)
        has_chance = 0 < blame.share(self.served) < kind.max_noise and not kind.is_limits
        is_usual = kind.support >= LIKELY and kind.closure > 0
        needed = _CONTROLS + 2 * (has_chance or kind.is_noisy) - is_usual
        return self.failed_controls >= (1 if self.is_block else kind.as_rare_as(needed))

    def _pause(self, phase: Phase, now: float, seconds: float) -> None:
        self.stopped_at = now if self.phase is Phase.OPEN else self.stopped_at
        self.phase, self.pauses, self.paused_at = phase, self.pauses + 1, now
        self.next_at = self.paused_until = now + max(seconds, 0.0)
        self.probed_at = -math.inf
