"""What each limit covers.

A limit starts as its host's. A part leaves it when the refusals are all that part's own, and so
does a host its group. Limits that are slowed or closed at the same time become one. Who is in and
who has left is in the controller's `Coverage`, so a fleet agrees on it.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import cache, partial

from .._eviction import make_room
from .._requests.keys import ADDRESS, DOMAIN, GATEWAY, GROUPS, gateway_key, owner_of, part_in
from .._settings.config import Config
from .blame import Blame
from .controller import Controller
from .findings import Phase
from .guests import TOGETHER_SECONDS, Guests
from .limit import Limit
from .loans import Loan, Loans
from .places import TOP_LEVEL, Place, folder_of, widenings

_MAX_PARTS = 12
"""The quotas of any further parts count as their host's."""
_TOGETHER_GAPS = 10


class Scopes:
    def __init__(
        self,
        config: Config,
        new_limit: Callable[[str], Limit],
        changed: Callable[[list[Limit], list[str]], None],
    ) -> None:
        """`changed` is told which limits have ended, and which hosts have others now."""
        self._config, self._new_limit, self._changed = config, new_limit, changed
        self.limits: OrderedDict[str, Limit] = OrderedDict()
        self._parts: dict[str, list[str]] = {}
        self._groups: dict[str, str] = {}
        """The key of each host's group."""
        self._members: dict[str, list[str]] = {}
        self._absent: dict[str, float] = {}
        """As in their groups' coverage."""
        self.guests, self._loans = Guests(config.max_origins), Loans(config.max_origins)
        self.has_routes = False
        self.proxies_rotate = False
        """Each try may get another proxy, so no request waits for a dead one."""

    def __contains__(self, host: str) -> bool:
        return host in self._parts or host in self.limits or bool(self._group_key(host))

    def lane_of(self, place: Place) -> Place:
        """Without what makes no difference, so that a host has as few lanes as it can."""
        group = self._group_of(place)
        has_route = place.route in self.limits or group == gateway_key(place.route)
        route = (place.route, place.is_gateway) if has_route else ("", False)
        return Place(place.host, self._own_part(place) or self._part_apart(place), *route)

    def covering(self, place: Place) -> list[Limit]:
        keys = place.route, self._key_of(place)
        return [limit for key in dict.fromkeys(keys) if (limit := self.limits.get(key))]

    def of_site(self, place: Place) -> Limit:
        """The limit that a site's refusal counts for."""
        return self.named(self._key_of(place))

    def that_refused(self, place: Place, *, is_route: bool) -> Limit:
        return self.named(place.route) if is_route else self.of_site(place)

    def takes_next_proxy(self, status: int | None, *, is_route: bool) -> bool:
        """Whether a refusal is a dead proxy's in a pool, and counts for no limit."""
        return is_route and not status and self.proxies_rotate

    def of_quota(self, place: Place) -> Limit:
        """A quota holds for the first folder of the page that states it. The top level's is the
        host's, unless some parts have limits of their own.
        """
        parts, folder = self._parts.get(place.host, ()), folder_of(place.part)
        is_part = folder and (parts or folder != TOP_LEVEL)
        is_new = is_part and len(parts) < _MAX_PARTS and not self._own_part(place)
        return self.named(place.host + folder) if is_new else self.of_site(place)

    def hold_key_of_quota(self, place: Place) -> str:
        """Never that of a group which was guessed: it may end, and a later run does not know it."""
        key = self.of_quota(place).key
        return key if part_in(key) else self._config.clock_of(place.host)

    def is_reserved(self, place: Place, *, but_for: str) -> bool:
        """Whether a part has a delay or a quota, which another limit's control would not keep."""
        own = self.limits.get(place.host + part) if (part := self._own_part(place)) else None
        return bool(own and own.key != but_for and (own.delay or own.quota))

    def member_of(self, limit: Limit, place: Place) -> str:
        """What could leave a limit, of all that it covers."""
        if limit.key in self._members:
            return place.host
        return place.part if limit.key == place.host else ""

    def named(self, key: str) -> Limit:
        if limit := self.limits.get(key):
            return limit
        for gone in make_room(self.limits, self._config.max_origins, lambda _, old: old.is_in_use):
            self._forget(gone)
        if part := part_in(key):
            self._parts.setdefault(owner_of(key), []).append(part)
        limit = self.limits[key] = self._new_limit(key)
        self.has_routes |= limit.is_route
        return limit

    def beside(self, host: str) -> Iterator[Limit]:
        """The limits of a host, its parts and its group."""
        keys = host, self._group_key(host), *(host + x for x in self._parts.get(host, ()))
        return (self.limits[key] for key in keys if key in self.limits)

    def troubled(self, limit: Limit, place: Place, address: str) -> None:
        """A limit has been slowed, or found closed."""
        is_group = limit.key.startswith(GROUPS)
        if is_group or limit.key in self._config.own_limits or limit.key != self._key_of(place):
            return
        part = part_in(limit.key)
        is_limits = limit.state.search.noise.kind(limit.state.kind).is_limits
        # An outage closes a host and its parts together too, but not as their limit does.
        if part and not is_limits:
            return
        seconds = max(TOGETHER_SECONDS, _TOGETHER_GAPS * limit.gap)
        tell = partial(_troubled, kind=limit.state.kind, now=limit.now(), seconds=seconds)
        self.named(place.host).tell(partial(tell, name=part, is_group=False))
        if part:
            return
        self.join_slowed_group(place, address, limit.state.kind)
        for key in self._wider(place, address):
            if place.host not in self._groups:
                self.named(key).tell(partial(tell, name=place.host, is_group=True))
            if is_limits:
                self._loans.limited(place.host, key, limit.state.kind)

    def shut_out(self, place: Place, address: str, kind: str) -> None:
        """A host refuses everything, which a busy neighbour's turns may change."""
        for key in () if self._group_key(place.host) else self._wider(place, address):
            name = key if key in self._members else self._loans.neighbour(key, kind)
            busy = self.limits.get(name)
            if busy and name != place.host and busy.state.is_kept_full(kind, busy.now()):
                self._loans.lend(place.host, Loan(name, key, kind))
                return
        self._loans.end(place.host)

    def lender_of(self, host: str) -> Limit | None:
        """Only while it goes on at its rate, since its troubles are not the borrower's."""
        if not (loan := self._loans.of(host)) or not (lender := self.limits.get(loan.lender)):
            return None
        is_open = lender.state.phase is Phase.OPEN
        return lender if is_open and lender.state.is_kept_full(loan.kind, lender.now()) else None

    def served(self, host: str, turns_of: list[Limit]) -> None:
        loan = self._loans.end(host)
        if loan and (lender := self.limits.get(loan.lender)) and lender in turns_of:
            hosts, rate = sorted({host, loan.lender} - {loan.group}), lender.state.search.rate
            join = partial(_start_group, hosts=hosts, kind=loan.kind, rate=rate)
            self.named(loan.group).tell(join)

    def refused_before_serving(self, place: Place, address: str, kind: str, now: float) -> None:
        if place.host in self._groups:
            return
        if hosts := self.guests.refused(place.host, self._wider(place, address), kind, now):
            group = self.named(self.guests.key_of(place.host))
            if not group.state.search.is_limited:
                group.tell(lambda state: state.search.suspect(kind))
            self._take_over(group, hosts)

    def join_slowed_group(self, place: Place, address: str, kind: str) -> None:
        """A host that is outside its group can use up all that the limit allows, and so keep the
        group shut for ever. Less than that spoils the group's tests.
        """
        for group in filter(None, map(self.limits.get, self._wider(place, address))):
            is_alike = group.state.is_pacing and kind in group.state.search.noise.kinds
            if is_alike and place.host not in self._groups:
                group.tell(lambda state: state.coverage.add(place.host))

    def review_guest(self, host: str, waiting: int) -> None:
        """One with many pages becomes a member once the limit is shown. It leaves if the refusals
        look like an outage or like broken pages, since its own may last longer or be none.
        """
        group = self.named(self.guests.key_of(host))
        state = group.state
        is_shared = state.search.is_confirmed or self.guests.is_told_to_slow_down(host)
        is_in_doubt = state.is_down or not state.is_pacing or state.blame(state.kind)
        if (is_shared or is_in_doubt) and self.guests.is_large(host, waiting):
            if is_shared and host not in state.coverage.members:
                group.tell(lambda state: state.coverage.add(host), is_urgent=False)
            self.guests.leave(host, group.now())
            self._changed([], [host])

    def group_of(self, place: Place) -> Limit | None:
        return self.limits.get(self._group_of(place))

    def may_join_group(self, limit: Limit, kind: str) -> bool:
        """Whether other hosts of a host's domain, address or gateway are refused in this way."""
        if not limit.refused or limit.key != limit.refused.place.host:
            return False
        keys = self._wider(limit.refused.place, limit.refused.address)
        for wider in filter(None, map(self.limits.get, keys)):
            coverage, since = wider.state.coverage, limit.now() - 2 * TOGETHER_SECONDS
            lately = {host for host, at in coverage.lately.get(kind, {}).items() if at > since}
            if lately - {limit.key} or (coverage.members and wider.state.kind == kind):
                return True
        return False

    def follow(self, limit: Limit) -> None:
        """Do as a controller's coverage says, which another worker may have changed."""
        key, coverage = limit.key, limit.state.coverage
        if self.limits.get(key) is not limit:
            return
        if key.startswith(GROUPS):
            members = self._members.get(key, [])
            if new := [host for host in coverage.members if host not in self._groups]:
                self._join(key, new)
            elif members and not coverage.members:
                self._forget(key)
                self._changed([], members)
            if coverage.absent or self._absent:
                self._follow_absent(limit)
            return
        if limit.state.open_at > self._absent.get(key, math.inf):
            was_down = bool(limit.state.troubles)
            self.named(self._groups[key]).tell(
                partial(_take_back, host=key, now=limit.now(), was_down=was_down)
            )
            return
        if limit.state.is_broken and not limit.state.served:
            self.named(owner_of(key)).tell(lambda state: state.coverage.take_back(part_in(key)))
            return
        limit.apart.update(coverage.apart)
        if new := [part for part in coverage.left if key + part not in self.limits]:
            for part in new:
                own = self.named(key + part)
                if control := limit.controls.within(key + part):
                    own.controls.offer(key + part, control)
                past, is_alone = coverage.left[part], part in coverage.tested
                start = partial(_start_with, past=past, now=own.now(), is_alone=is_alone)
                own.tell(start, is_urgent=False)
            self._changed([], [key])
        back = (self.limits.get(key + part) for part in coverage.returned)
        if ended := [each for each in back if each and not each.quota]:
            self._end(ended, [key])
            if any(each.state.served for each in ended):  # or their pages may all be broken
                limit.tell(partial(Controller.pardon, now=limit.now()), is_urgent=False)

    def end_dead_routes(self, hosts: list[str]) -> None:
        self.proxies_rotate = True
        self._end([limit for limit in self.limits.values() if limit.is_dead_route], hosts)

    def agree(self, place: Place, queue: str) -> None:
        """Another worker has queued a request in another lane than this one would. Until they agree
        on the host's parts, each moves all such requests back.
        """
        host = self.named(place.host)
        host.refresh()
        part = queue.partition(" via ")[0].removeprefix(place.host)
        if part and part in widenings(place.part):
            host.apart.add(part)

    def _wider(self, place: Place, address: str) -> Iterator[str]:
        if (clock := self._config.clock_of(place.host)) != place.host:
            yield clock
        if place.is_gateway:
            yield gateway_key(place.route)
        if domain := _domain_of(place.host):
            yield DOMAIN + domain
        if address and not place.route:
            yield ADDRESS + address

    def _join(self, key: str, hosts: list[str]) -> None:
        self._groups.update(dict.fromkeys(hosts, key))
        self._members.setdefault(key, []).extend(hosts)
        self._take_over(self.limits[key], hosts)

    def _follow_absent(self, group: Limit) -> None:
        absent = group.state.coverage.absent
        for host in absent.keys() - self._absent.keys():
            if self._groups.get(host) == group.key:
                self._absent[host] = absent[host]
                start = partial(_start_alone, now=absent[host], rate=group.state.search.rate)
                self.named(host).tell(start, is_urgent=False)
                self._changed([], [host])
        for host in self._absent.keys() - absent.keys():
            if self._groups.get(host) == group.key:
                del self._absent[host]
                self._end([self.limits[host]] if host in self.limits else [], [host])

    def _take_over(self, group: Limit, hosts: list[str]) -> None:
        ended = [self.limits[host] for host in hosts if host in self.limits]
        for host in hosts:
            self._loans.end(host)
        self._end(ended, hosts)
        shares = {limit.key: limit.state.search.share for limit in ended}
        open_at = max((limit.state.open_at for limit in ended), default=-math.inf)
        take_over = partial(Controller.take_over, now=group.now(), shares=shares, open_at=open_at)
        group.tell(take_over, is_urgent=False)

    def _end(self, limits: list[Limit], hosts: list[str]) -> None:
        for limit in limits:
            del self.limits[limit.key]
            self._forget(limit.key)
        self._changed(limits, hosts)

    def _forget(self, key: str) -> None:
        if part := part_in(key):
            self._parts[host := owner_of(key)].remove(part)
            if not self._parts[host]:
                del self._parts[host]
        for member in self._members.pop(key, ()):
            del self._groups[member]
            self._absent.pop(member, None)

    def _own_part(self, place: Place) -> str:
        """The narrowest with a limit of its own."""
        parts = self._parts.get(place.host)
        return next((part for part in widenings(place.part) if part in parts), "") if parts else ""

    def _part_apart(self, place: Place) -> str:
        """The widest with a lane of its own."""
        parts = place.host in self.limits and self.limits[place.host].apart
        return next((x for x in widenings(place.part)[::-1] if x in parts), "") if parts else ""

    def _key_of(self, place: Place) -> str:
        if part := self._own_part(place):
            return place.host + part
        return self._group_of(place) or place.host

    def _group_key(self, host: str) -> str:
        if host in self._absent:
            return ""
        return self._groups.get(host) or self.guests.key_of(host)

    def _group_of(self, place: Place) -> str:
        group = self._group_key(place.host)
        return "" if group.startswith(GATEWAY) and group != gateway_key(place.route) else group


def _troubled(
    state: Controller, name: str, kind: str, now: float, seconds: float, is_group: bool
) -> None:
    is_new = not state.coverage.members
    state.coverage.troubled(name, kind, now, seconds, is_group=is_group)
    if is_new and state.coverage.members:
        state.search.guess()


def _start_with(
    state: Controller, past: tuple[str, float, float], now: float, is_alone: bool
) -> None:
    if state.served:  # or its pages may all be broken, and have had their tries
        state.pardon(now)
        state.blames.setdefault(past[0], Blame()).meets_healthy = True
    elif is_alone and state.alone_at == math.inf:  # or another worker has begun
        state.test_alone(past[0], now)
    state.search.suspect(*past)


def _start_group(state: Controller, hosts: list[str], kind: str, rate: float) -> None:
    state.search.suspect(kind, rate)
    state.coverage.add(*hosts)


def _start_alone(state: Controller, now: float, rate: float) -> None:
    if not state.closures:  # or another worker has begun
        state.pardon(now)
        state.search.guess(rate / 2)


def _take_back(state: Controller, host: str, now: float, was_down: bool) -> None:
    if state.coverage.absent.pop(host, None) and was_down:
        state.pardon(now)


def _domain_of(host: str) -> str:
    """The registrable domain, such as `blogspot.com`. Empty for an address."""
    if ":" in host or " " in host or host.rpartition(".")[2].isdigit():
        return ""
    labels = _suffix_finder()(host).count(".") + 2
    return ".".join(host.split(".")[-labels:])


@cache
def _suffix_finder() -> Callable[[str], str]:
    from tldextract import TLDExtract  # it is slow to load, and few crawls need it

    extract = TLDExtract(cache_dir=None, suffix_list_urls=())  # its own list, and no download
    return lambda host: extract(host).suffix
