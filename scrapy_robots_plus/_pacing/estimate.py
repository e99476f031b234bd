"""Why a lane's requests wait, and how long they will all take."""

from scrapy import Request

from .._reporting.waits import HostWait
from .lane import Lane
from .strikes import was_refused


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
        return HostWait(lane.name, lane.waiting, cause, seconds, is_next_try=True, kind="outage")
    each, cause = delay and delay + lane.response_time, f"its delay of {delay:g} s"
    kind, shared = "delay", ""
    for limit in limits:
        by_others = each
        search, quota = limit.state.search, limit.quota
        whose = "its limit" if limit.key == lane.name else f"the limit of {limit.key}"
        if limit.gap > each:
            each, cause = limit.gap, f"{whose} of {1 / limit.gap:.3g} a second"
        if lane.response_time / search.max_in_flight > each:
            each, cause = lane.response_time / search.width, f"{whose} of {search.width} at once"
        if search.is_limited and search.last_gap > 2 * each:
            each, cause = search.last_gap, "the crawl's own delay and concurrency"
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
