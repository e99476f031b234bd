"""What the log is told of a limit, why a lane's requests wait, and how long they will all take."""

from scrapy import Request

from .._answers.refusals import TOO_FAST
from .._reporting.reporter import Reporter
from .._reporting.waits import HostWait
from .._requests.keys import owner_of, part_in
from .answer import status_of
from .findings import BRIEF_CLOSURE, Phase
from .lane import Lane
from .limit import Limit
from .strikes import was_refused


def announce(limit: Limit, reporter: Reporter) -> None:
    """After each change of a limit. The reporter says each thing once."""
    state = limit.state
    if not limit.is_announced:
        limit.is_announced = True
        if limit.earlier_rate:
            reporter.limited_earlier(limit.key, limit.earlier_rate)
        if limit.delay:
            reporter.paced(limit.key, limit.delay)
    if kind := state.search.noise.limits_kind:
        reporter.limited(limit.key, kind.error)
    for kind in state.search.noise.kinds.values():
        if kind.heavy_noise:
            reporter.fails_at_any_speed(limit.key, kind.error)
    if state.ends_logins:
        reporter.ends_logins(owner_of(limit.key))
    elif state.is_block and state.phase is Phase.DOWN and state.served:
        reporter.blocked(limit.key, state.error, False)
    usual = max(BRIEF_CLOSURE, state.search.longest_closure * state.search.is_confirmed)
    is_lasting = state.phase is Phase.DOWN or state.paused_at - state.patient_from > usual
    if limit.reported_down and not state.is_closed:
        reporter.recovered(limit.reported_down)
        limit.reported_down = ""
    elif state.is_down and is_lasting and not limit.reported_down:
        limit.reported_down = limit.refusing
        reporter.down(limit.refusing, _closure_in_words(limit), is_block=state.is_block)


def _closure_in_words(limit: Limit) -> str:
    state = limit.state
    if state.refuses_one_page:
        return f"refuses a page ({state.error}), and no other can show whether it is down"
    is_up = limit.is_route or state.is_block or status_of(state.kind) in TOO_FAST
    return f"{'refuses every request for now' if is_up else 'seems to be down'} ({state.error})"


def pace_of(request: Request, lane: Lane | None) -> tuple[float, float, bool]:
    """The delay and the limit's gap that hold for a request, and whether it was refused before."""
    is_retry = was_refused(request)
    if not lane:
        return 0.0, 0.0, is_retry
    return lane.schedule.delay(), max((limit.gap for limit in lane.limits), default=0.0), is_retry


def wait_of(lane: Lane, download_delay: float) -> HostWait:
    schedule, limits = lane.schedule, lane.limits
    delay, (held, hold_cause), wait = schedule.delay(), lane.hold(), max(lane.wait(), 0.0)
    if closed := next((limit for limit in limits if limit.state.is_closed), None):
        cause = f"a pause after {closed.state.error}"
        seconds = max(closed.state.next_at - closed.now(), wait)
        name = lane.name if part_in(closed.refusing) else lane.place._replace(part="").lane
        return HostWait(name, lane.waiting, cause, seconds, is_next_try=True, kind="outage")
    each, cause = delay and delay + lane.response_time, f"its delay of {delay:g} s"
    if schedule.name != lane.place.host:
        cause = f"the delay of {delay:g} s of {schedule.name}"
    kind, shared = "delay", schedule.name
    for limit in limits:
        by_others = each
        search, quota = limit.state.search, limit.quota
        what = "limit" if search.is_confirmed or limit.delay else "suspected limit"
        whose = f"its {what}" if limit.key == lane.name else f"the {what} of {limit.key}"
        if limit.gap > each:
            each, cause = limit.gap, f"{whose} of {1 / limit.gap:.3g} a second"
        if lane.response_time / search.max_in_flight > each:
            each, cause = lane.response_time / search.width, f"{whose} of {search.width} at once"
        if search.is_limited and 1 / search.speed > 2 * each:
            each, cause = 1 / search.speed, "the crawl's own delay and concurrency"
        if quota and quota.is_used_up:
            each = max(each, quota.gap)
        if each != by_others:
            kind, shared = "limit", limit.key
    if schedule.opens_in() > 0:
        cause, kind = "its Visit-time", "visit-time"
    elif held > 0:
        cause, kind = hold_cause, "limit" if "rate-limit" in hold_cause else "hold"
    elif not each:
        cause, kind = "a test of what its refusals mean", "test"
    seconds = wait + (lane.waiting - 1) * max(each, download_delay) + lane.response_time
    return HostWait(lane.name, lane.waiting, cause, seconds, False, kind, "" if held else shared)
