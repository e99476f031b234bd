"""Keeping each host's delay, holds and limits, as the server sees them."""

from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from scrapy import Request
from scrapy.http import Response

from .._answers.errors import Drop, Obstacle, RobotsForbidden, RobotsUnreachable, TurnedBack
from .._answers.refusals import STATUSES, TOO_FAST, is_broken_connection, retry_after
from .._answers.retries import Retries
from .._eviction import make_room
from .._reporting.reporter import Reporter
from .._reporting.waits import HostWait
from .._requests.gateways import is_routes_own, target_url
from .._requests.keys import NAMED_GROUP, ROUTE, owner_of, part_in
from .._requests.kinds import CONTROL, is_media
from .._requests.origin import Origin, origin_of
from .._requests.queue import Awaits
from .._robotstxt.decision import Decision
from .._robotstxt.pace import NO_PACE, Pace
from .._robotstxt.printable import printable
from .._stores.protocol import Store, Updates
from .._time.waits import MustWait
from .explaining import announce, pace_of, wait_of
from .feedback import Attempt, Feedback
from .findings import Phase
from .holds import Holds
from .lane import Lane, PacingServices
from .limit import Limit
from .patience import has_given_up
from .places import Place, part_in_words, place_of, route_of
from .probes import Controls, out_of_step
from .schedule import Schedule
from .scopes import Scopes
from .sharing import Sharing
from .stragglers import Stragglers
from .strikes import was_refused
from .verdicts import Verdicts

_OUTLAST_WINDOW = 2
"""The requests whose patience outlasts a limit's window of a minute."""


@dataclass(slots=True)
class _Host:
    schedule: Schedule
    lanes: dict[Place, Lane] = field(default_factory=dict)


class Pacer:
    """Only a host that has asked for something, or refused something, has any state."""

    def __init__(
        self,
        services: PacingServices,
        retries: Retries,
        reporter: Reporter,
        job: Store | None,
        request_like: Callable[[str, Request], Request],
    ) -> None:
        """`request_like` makes a request for a URL that takes the route of another."""
        self._services = services
        self._config, self._scheduler = services.config, services.scheduler
        self._clock, self._store = services.waits.clock, services.store
        self._reporter = reporter
        self._hosts: OrderedDict[str, _Host] = OrderedDict()
        self._reserved: dict[Request, list[Limit]] = {}
        """Where each has asked for a turn. By the time it goes, other limits may cover it."""
        self._holds = Holds(self._clock)
        self._sharing = Sharing(services, job)
        self._scopes = Scopes(self._config, self._new_limit, self._scopes_changed)
        self._controls = Controls(services.engine, services.waits, request_like)
        parts = services, self._scopes, retries, reporter, self._at_stake
        self._feedback = Feedback(*parts)
        self._verdicts = Verdicts(*parts, self._controls.send)
        self.replayed = self._feedback.replayed
        self.send_back = Stragglers(services, self._is_busy).send_back

    # One request's way.

    def may_pace(self, origin: Origin) -> bool:
        """The one check for a host that asks for nothing. If false, it has no lane to wait in."""
        if self._scopes.limits:
            return True
        return bool(self._hosts) and self._config.clock_of(origin.host) in self._hosts

    def learn(self, origin: Origin, version: float, pace: Pace) -> None:
        name = self._config.clock_of(origin.host)
        if pace is NO_PACE and name not in self._hosts:
            return
        schedule = self._host(name).schedule
        schedule.learn(origin.url, version, pace)
        if (delay := schedule.delay()) > schedule.announced:
            if not schedule.announced:
                schedule.resumes_at = self._clock.now() + self._sharing.delay_left(name)
            self._reporter.paced(name, delay, is_new=not schedule.announced)
            schedule.announced = delay

    def admit(self, request: Request, origin: Origin) -> None:
        """Raises `MustWait`, or a `Drop` if that would be for longer than the limits allow."""
        lane = self._lane_of(request, origin)
        if not lane:
            return
        if self._scopes.guests.key_of(name := lane.place.host):
            self._scopes.review_guest(name, self._at_stake(name))
        queue = self._scheduler.queue_of(request) if self._scheduler.is_shared else None
        if queue and queue.awaits is Awaits.TURN and queue != lane.name:
            self._scopes.agree(place_of(request, origin.host, self._config), queue)
        for limit in lane.limits[-1:] if CONTROL in request.meta else ():
            if not limit.is_wanted(request, limit.state, limit.control):
                raise TurnedBack if limit.is_sending_control else Drop("Its host has left a group")
        error = self._given_up(request, lane)
        if not error and lane.may_send(request):
            return
        for other in list(self._hosts[lane.place.host].lanes.values()):
            if other.holder is request and other is not lane:
                other.sort_again()
        self._withdraw(request, lane.place.host)
        if self._config.enforce and (error := error or self._too_long(request, lane)):
            for limit in lane.limits:
                limit.media_lost += is_media(request)
            raise error
        wait = partial(lane.wait_in_place, request)
        raise MustWait(lane.name, lane.advance, wait, unless_cached=True)

    def admit_again(self, request: Request, origin: Origin) -> None:
        """Just before the network. Raises `TurnedBack`, or `MustWait` for a wait in place."""
        lane = self._lane_of(request, origin)
        if not lane:
            return
        if lane.may_send(request) and not self._given_up(request, lane):
            limit = next(
                (each for each in lane.pacing(request) if not each.has_turn(request)), None
            )
            if not limit:
                return
            if not limit.has_asked(request):
                lane.unclaim()
                self._reserved.setdefault(request, []).append(limit)
                raise MustWait(lane.name, lane.advance, partial(limit.reserve, request))
        self._end_turns(request)
        # Through the middlewares again, it would be overtaken again. But a control needs its slot.
        if request in lane.overtaken and not any(each.is_sending_control for each in lane.limits):
            lane.withdraw(request)
            with suppress(Drop):
                self.admit(request, origin)
        self._services.engine.refund_delay(request)
        raise TurnedBack

    def proxy_changed(self) -> None:
        """A middleware has given a request another proxy than it had."""
        if not self._scopes.proxies_rotate:
            self._scopes.end_dead_routes(list(self._hosts))

    def too_slow(self, request: Request, origin: Origin) -> Drop | None:
        """What `admit` would raise, if anything were enforced."""
        lane = self._lane_of(request, origin)
        return self._too_long(request, lane) if lane else None

    def park(self, request: Request, origin: Origin) -> None:
        """Put a request back in the queue for its turn."""
        lane = self._lane_of(request, origin) or self._lane_at(Place(origin.host))
        self._scheduler.park(request, lane.name)
        lane.advance()

    def sent(self, request: Request, origin: Origin) -> bool:
        """True if the request took a turn. `answered` must follow."""
        lane = self._lane_of(request, origin) if self.may_pace(origin) else None
        if departures := self._reporter.departures:
            departures.left(request, target_url(request), *pace_of(request, lane))
        self._feedback.sent(request, origin, lane.limits if lane else [])
        if CONTROL in request.meta:
            self._reporter.sent_control()
        if not lane:
            return False
        had_turn = lane.holder is request
        lane.sent(request)
        if delay := lane.schedule.delay():  # in case the process dies before the answer
            self._sharing.delay(lane.schedule.name, delay)
        return had_turn

    def answered(self, request: Request, result: Response | BaseException) -> None:
        """As it came from the network. `left_downloader` must follow."""
        attempt = self._feedback.answered(request, result)
        if attempt.refusal:
            self._heed(attempt)
        elif isinstance(result, Response) and not attempt.response:
            self._heed_retry_after(request, attempt.host, result)
        if attempt.used_up:
            self._keep_quota(*attempt.used_up)
        if attempt.refusal and attempt.goes_again is None and not attempt.refusal.is_routes:
            limit = self._scopes.of_site(attempt.refusal.place)
            if limit.state.is_control_due:
                self._controls.send(limit, after=out_of_step(limit.state, attempt.sent_at))
        if host := self._hosts.get(attempt.host):
            if delay := host.schedule.delay():
                self._sharing.delay(host.schedule.name, delay)
            for lane in list(host.lanes.values()):
                lane.answered(request, attempt.ended_at - attempt.sent_at)

    def is_in_doubt(self, request: Request, result: object, *, is_last: bool) -> bool:
        """Sees a result on its way through the middlewares. True if `goes_again` must follow."""
        attempt = self._feedback.attempts.get(request)
        if not attempt:
            return False
        if attempt.response and isinstance(result, Response) and (is_last or result.status >= 400):
            self._feedback.reviewed(request, attempt, result, is_last)
        is_unknown = not (attempt.response or attempt.refusal)
        if is_unknown and isinstance(result, Exception) and is_broken_connection(result):
            self.answered(request, result)  # a browser says so only when its page has failed
        if not attempt.refusal:
            return False
        self._heed(attempt)
        return attempt.goes_again is not False

    async def goes_again(self, request: Request) -> bool:
        """Whether a refused page is to be asked for again. That may take a test of its host."""
        attempt = self._feedback.attempts[request]
        if attempt.goes_again is None:
            held = self.held_for(attempt.host)
            attempt.goes_again = await self._verdicts.goes_again(request, attempt, held)
        return attempt.goes_again

    def is_refused(self, request: Request) -> bool:
        attempt = self._feedback.attempts.get(request)
        return bool(attempt and attempt.refusal)

    def is_broken(self, request: Request) -> bool:
        """Whether a refused page is not asked for again, although its host and route are open."""
        attempt = self._feedback.attempts.get(request)
        if not (attempt and attempt.refusal) or attempt.goes_again or attempt.refusal.is_routes:
            return False
        return not any(x.state.is_closed for x in self._scopes.covering(attempt.refusal.place))

    def goes_again_after(self, request: Request, error: Exception) -> bool:
        """Whether `goes_again` has said so, and no middleware has raised an error of its own."""
        attempt = self._feedback.attempts.get(request)
        refusal = attempt and attempt.goes_again and attempt.refusal
        return bool(refusal and refusal.error is error)

    def left_downloader(self, request: Request, url: str = "") -> None:
        """`url` is what the request was admitted for, if a middleware has changed that since."""
        if attempt := self._feedback.attempts.pop(request, None):
            self._feedback.settle(request, attempt)
            if departures := self._reporter.departures:
                departures.settled(request, bool(attempt.refusal))
        if self._hosts and (origin := origin_of(url or target_url(request))):
            self._withdraw(request, origin.host, has_left=True)

    # A robots.txt keeps no delay and no limit of its own host. But it would never get through one
    # that other hosts keep full.

    @asynccontextmanager
    async def route_turn(self, request: Request, origin: Origin) -> AsyncIterator[None]:
        route = (
            place_of(request, origin.host, self._config).route if self._scopes.has_routes else ""
        )
        # A file that fails at once can try the other routes.
        if not (limit := self._scopes.limits.get(route)) or limit.is_dead_route:
            yield
            return
        try:
            await self._lane_at(Place(route)).take_turn(request, limit)
            limit.sent(request)
            yield
        finally:
            limit.ended(request)

    async def group_turn(self, request: Request, origin: Origin) -> float:
        """To its host's group, the file is a page. Returns the seconds that it has waited."""
        if not self._scopes.limits:
            return 0.0
        place, began = place_of(request, origin.host, self._config), self._clock.now()
        if group := self._scopes.group_of(place):
            await self._lane_at(Place(place.host)).take_turn(request, group)
            self._feedback.sent(request, origin, [group])
        elif lender := self._scopes.lender_of(place.host):
            try:
                await self._services.waits.on(lender.reserve(request))
            finally:
                lender.ended(request)
        return self._clock.now() - began

    def file_answered(self, request: Request, origin: Origin, response: Response) -> int:
        """Returns how many requests a refusal of the file is worth waiting for, at the least."""
        self._heed_retry_after(request, origin.host, response)
        if request in self._feedback.attempts:
            self._feedback.answered(request, response)
        if response.status not in STATUSES or not self._config.backs_off(origin.host, ""):
            lender = self._scopes.lender_of(origin.host)
            self._scopes.served(origin.host, [lender] if lender else [])
            return 0
        place = place_of(request, origin.host, self._config)
        if not (place.host in self._scopes or is_routes_own(request, response)):
            self._feedback.refused_before_serving(place, response)
        self._feedback.shut_out(place, response)
        group = self._scopes.group_of(place)
        guests = self._feedback.guests_at_stake(group, response.status) if group else 0
        return max(guests, _OUTLAST_WINDOW * (response.status in TOO_FAST))

    # Holds and rates, of this crawl and of others.

    def _heed_retry_after(self, request: Request, host: str, response: Response) -> None:
        """For a file, a challenge or a control, whose refusal teaches nothing else."""
        is_sites = response.status in STATUSES and not is_routes_own(request, response)
        if is_sites and self._config.paces(host):
            self._hold(self._config.clock_of(host), retry_after(response, self._clock.wall()))

    def held_for(self, host: str) -> float:
        """Seconds for which a host has told us to keep off, even from its robots.txt."""
        return self._holds.left(self._config.clock_of(host))

    def route_held_for(self, request: Request) -> float:
        """After `route_turn`, which does not wait for a hold beyond the crawl's limits."""
        return self._holds.left(route_of(request, target_url(request)))

    def resume_job(self) -> None:
        for key in self._config.own_limits:
            self._scopes.named(key)
        for name, delay in self._config.group_delays.items():
            self._host(name).schedule.learn(name, 0.0, Pace(delay))
        self._adopt(self._sharing.of_earlier_runs(), is_first=True)

    async def take_updates(self, *, is_first: bool = False) -> None:
        """Learn the holds and rates of other crawls."""
        self._adopt(await self._store.updates(), is_first=is_first)

    def flush(self) -> None:
        self._sharing.flush()

    def waits(self) -> list[HostWait]:
        """Each lane that requests wait in, with the seconds that they will all take."""
        return [
            wait_of(lane, self._config.download_delay)
            for lane in self._lanes()
            if lane.waiting and not self._scheduler.has_left_waiting(lane.name)
        ]

    def limits(self) -> dict[str, str]:
        """Those that were found, the slowest first."""
        found = (limit for limit in self._scopes.limits.values() if limit.state.search.is_confirmed)
        return {
            limit.key: limit.state.search.describe()
            for limit in sorted(found, key=lambda limit: -limit.gap)
            if limit.state.search.is_limited
        }

    def serve_only_direct(self) -> bool:
        """For a closing engine. True while a direct download is about to get its next try."""
        for lane in list(self._lanes()):
            if lane.waiting:
                lane.advance()
        may_rest = self._scheduler.in_place and self._verdicts.next_try_at > self._clock.now()
        return bool(may_rest) or any(lane.has_direct_soon for lane in self._lanes())

    def close(self) -> None:
        self._sharing.flush()
        for limit in self._scopes.limits.values():
            self._sharing.leave(limit)
        for lane in self._lanes():
            lane.close()

    def _given_up(self, request: Request, lane: Lane) -> Drop | None:
        """Why a request is given up or kept, if one of its limits is no longer waited for."""
        scheduler = self._scheduler
        for limit in lane.limits if CONTROL not in request.meta else ():
            if not has_given_up(limit, self._config, request, scheduler.in_place):
                continue
            if self._verdicts.lets_through(request, limit, can_be_kept=scheduler.can_keep(request)):
                continue
            has_waited = scheduler.queue_of(request) or scheduler.has_left_waiting(lane.name)
            is_new = not (has_waited or lane.holder is request) and scheduler.is_scheduled(request)
            if is_new and not was_refused(request) and limit.tries_again():
                continue
            host, where = owner_of(limit.key), part_in_words(limit.refusing)
            what = "the one waiting page" if limit.state.refuses_one_page else "every request"
            cause = f"refuses {what}{where} ({limit.state.error})"
            seconds = limit.state.next_at - limit.now()
            why, url = printable(f"{host} {cause}"), printable(target_url(request))
            error = RobotsUnreachable(f"{why}, so {url} was given up")
            error.obstacle = Obstacle(lane.name, cause, "ROBOTS_PLUS_PATIENCE", seconds)
            error.__cause__ = limit.error
            return error
        return None

    def _too_long(self, request: Request, lane: Lane) -> Drop | None:
        if not (obstacle := lane.obstacle()):
            return None
        url, why = target_url(request), f"{lane.name} {obstacle.cause}"
        error: Drop = RobotsForbidden(url, Decision(False, rule=why), "delay")
        if (outage := self._store.outage) and obstacle.setting == "ROBOTS_PLUS_PATIENCE":
            error = RobotsUnreachable(f"{printable(why)}, so {printable(url)} was not requested")
            error.__cause__ = outage.error
        error.obstacle = obstacle
        return error

    def _heed(self, attempt: Attempt) -> None:
        """A bare `Retry-After` covers the whole host. Beside a quota, it is that quota's."""
        if (refusal := attempt.refusal) and refusal.hold:
            key = self._config.clock_of(attempt.host)
            if refusal.is_routes:
                key = refusal.place.route
            elif refusal.is_stated:
                key = self._scopes.hold_key_of_quota(refusal.place)
            if self._config.paces(attempt.host):
                self._hold(key, refusal.hold)
            attempt.refusal = refusal._replace(hold=0.0)

    def _hold(self, key: str, seconds: float) -> None:
        if seconds:
            # The answers that were in flight together ask for one hold.
            is_new = seconds > 2 * self._holds.left(key)
            self._add_hold(key, seconds, "its Retry-After")
            self._reporter.held(key, seconds, is_new=is_new)
            self._sharing.hold(key, self._holds.left(key))

    def _keep_quota(self, key: str, seconds: float) -> None:
        """For other workers and later runs, which would find it out by refusals."""
        self._add_hold(key, seconds, "its rate-limit headers")
        self._sharing.hold(key, seconds)

    def _add_hold(self, key: str, seconds: float, cause: str) -> None:
        self._holds.add(key, seconds, cause)
        if part_in(key) or key.startswith(ROUTE):
            self._scopes.named(key)
        else:
            self._host(key)
        self._advance(owner_of(key))

    def _adopt(self, updates: Updates, is_first: bool) -> None:
        config = self._config
        for key, seconds in updates.holds.items():
            if config.paces(key) and self._holds.left(config.clock_of(key)) < seconds:
                self._add_hold(config.clock_of(key), seconds, "a hold that another crawl has met")
                if is_first:
                    self._reporter.held_earlier(key, seconds)
        for key, rate in updates.rates.items():
            self._sharing.rates[key] = rate
            if rate and config.backs_off(owner_of(key), part_in(key)):
                is_new = key not in self._scopes.limits
                limit = self._scopes.named(key)
                if is_first:
                    limit.earlier_rate = rate
                elif is_new or not limit.state.is_pacing:
                    limit.sync()

    def _new_limit(self, key: str) -> Limit:
        state, controls = self._feedback.past_of(key)
        if left_at := self._scopes.guests.left_at(key):
            state.pardon(left_at)
        for other in self._scopes.beside(owner_of(key)):
            state.learn_from(other.state)
        state.search.guess(self._sharing.rates.get(key, 0.0))
        delay = self._config.own_limits.get(key, 0.0)
        limit = Limit(key, self._store, self._clock, state, delay)
        limit.controls, limit.on_change = controls, self._limit_changed
        return limit

    def _limit_changed(self, limit: Limit) -> None:
        state = limit.state
        self._sharing.changed[limit] = None
        if state.phase is Phase.OPEN:
            limit.tested, limit.media_lost = None, 0
            limit.refused_patterns.clear()
        announce(limit, self._reporter)
        self._scopes.follow(limit)
        is_new, limit.troubles = state.troubles > limit.troubles, state.troubles
        if is_new and limit.refused:
            self._scopes.troubled(limit, limit.refused.place, limit.refused.address)

    def _scopes_changed(self, ended: list[Limit], hosts: list[str]) -> None:
        for limit in ended:
            limit.on_change = lambda limit: None
            self._sharing.changed.pop(limit, None)
            self._sharing.rate(limit.key, 0.0)
            limit.leave()
        for name in hosts:
            self._advance(name)

    def _advance(self, name: str) -> None:
        if host := self._hosts.get(name):
            for lane in list(host.lanes.values()):
                lane.advance()

    def _withdraw(self, request: Request, name: str, *, has_left: bool = False) -> None:
        self._end_turns(request)
        if host := self._hosts.get(name):
            for lane in list(host.lanes.values()):
                lane.withdraw(request)
                if has_left:
                    lane.overtaken.discard(request)

    def _end_turns(self, request: Request) -> None:
        for limit in self._reserved.pop(request, ()):
            limit.ended(request)

    def _lane_of(self, request: Request, origin: Origin) -> Lane | None:
        name, scopes = origin.host, self._scopes
        has_clock = self._config.clock_of(name) in self._hosts
        if not (has_clock or (scopes.limits and (name in scopes or scopes.has_routes))):
            return None
        if name not in scopes and not scopes.has_routes:
            return self._lane_at(Place(name))
        place = scopes.lane_of(place_of(request, origin.host, self._config))
        return self._lane_at(place) if has_clock or scopes.covering(place) else None

    def _lane_at(self, place: Place) -> Lane:
        host = self._host(place.host)
        if not (lane := host.lanes.get(place)):
            parts = self._services, self._scopes, self._holds, self._controls.send
            lane = host.lanes[place] = Lane(place, host.schedule, *parts)
        return lane

    def _lanes(self) -> Iterator[Lane]:
        return (lane for host in self._hosts.values() for lane in host.lanes.values())

    def _host(self, name: str) -> _Host:
        if host := self._hosts.get(name):
            return host
        make_room(self._hosts, self._config.max_origins, self._is_in_use)
        clock = self._config.clock_of(name)
        schedule = Schedule(name, self._clock) if clock == name else self._host(clock).schedule
        host = self._hosts[name] = _Host(schedule)
        return host

    def _at_stake(self, name: str) -> int:
        host = self._hosts.get(name)
        waiting = sum(lane.waiting for lane in host.lanes.values()) if host else 0
        return waiting + self._scheduler.in_flight(name)

    def _is_busy(self, name: str) -> bool:
        """Whether this run still has requests for a host."""
        lanes = host.lanes.values() if (host := self._hosts.get(name)) else ()
        is_waiting = any(x.waiting and not self._scheduler.is_postponed(x.name) for x in lanes)
        return is_waiting or bool(self._scheduler.in_flight(name))

    def _is_in_use(self, name: str, host: _Host) -> bool:
        is_waiting = host.schedule.name == name and host.schedule.wait() > 0
        is_waiting |= self._holds.left(name) > 0
        is_busy = self._scheduler.in_flight(name) or any(x.is_in_use for x in host.lanes.values())
        return bool(is_waiting or is_busy or name.startswith(NAMED_GROUP))
