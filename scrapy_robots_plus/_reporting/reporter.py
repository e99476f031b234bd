"""What happens in a crawl, as lines of the log, stats, the signal and the report."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from importlib.metadata import version
from json.encoder import encode_basestring_ascii as quoted
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from .. import signals
from .._answers.errors import (
    NO_SUCH_HOST,
    Drop,
    Obstacle,
    RobotsForbidden,
    Stopped,
    describe,
    describe_error,
)
from .._answers.files import File, Held, ServerError
from .._requests.gateways import target_url
from .._requests.kinds import CONTROL, ROBOTS_TXT, is_media
from .._requests.origin import origin_of
from .._requests.queue import Awaits
from .._robotstxt.agents import crawler_names
from .._robotstxt.parser import Decision, RobotsPlusParser
from .._robotstxt.printable import printable
from .._robotstxt.tdmrep import TDMREP
from .._scrapy import memory
from .._settings.config import Config
from .._time.clock import Clock
from .departures import Departures
from .log import Log
from .losses import Losses
from .report import FORMAT, Report, line_of, timestamp
from .summary import Summary
from .waits import HostWait, describe_end, describe_postponed, describe_waiting, moment_in, requests

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_LONG_HOLD = 300.0
"""Seconds. From here on, a hold is a warning."""


class Reporter:
    def __init__(self, crawler: Crawler, config: Config, clock: Clock) -> None:
        assert crawler.stats
        self._clock = clock
        self._crawler = crawler
        self._stats = crawler.stats
        self._enforce = config.enforce
        self._patience = config.patience
        self._report = Report(config.report, crawler.spider) if config.report else None
        self.departures = Departures(self._report, config) if self._report else None
        self.losses = Losses(config)
        self._log = Log(crawler)
        self._summary = Summary()
        self._waiting = 0
        self._start_forbidden = self._start_delivered = False

    def started(self, config: Config, agent: str) -> None:
        names = crawler_names(agent)
        also_obey = config.also_obey if "ai-train" in config.usage else ()
        message = f"Names in robots.txt, best first: {printable(', '.join([*names, '*']))}"
        if not names:
            message += " (the user agent names no crawler; ROBOTSTXT_USER_AGENT can)"
        if also_obey:
            message += f"; for ai-train, also obeying {printable(', '.join(also_obey))}"
        self._log.write(logging.INFO, message)
        if self._crawler.settings["ROBOTS_PLUS_ALSO_OBEY"] and config.also_obey and not also_obey:
            message = "ROBOTS_PLUS_ALSO_OBEY has no effect unless ROBOTS_PLUS_USAGE has 'ai-train'"
            self._log.write(logging.WARNING, message)
        if self._report:
            self._log.write(logging.INFO, f"Writing the report to {printable(self._report.path)}")
            self._report.write(
                "started",
                None,
                format=FORMAT,
                version=version("scrapy-robots-plus"),
                spider=getattr(self._crawler.spider, "name", None),
                agent=agent,
                names=names,
                usage=sorted(config.usage),
                also_obey=also_obey,
                enforce=config.enforce,
            )

    # Files.

    def fetched(self, file: File) -> None:
        self._count_fetch(file.url, f"response_status_count/{file.status}", "response_count")
        if self._report:
            licenses = RobotsPlusParser(file.body, file.final_url).licenses
            self._report.save(file)
            facts = {"status": file.status, "sha256": file.sha256, "licenses": licenses}
            self._report.append_soon(line_of("fetched", file.url, **facts), self._clock)

    def consulted(self, files: Sequence[File]) -> list[dict[str, object]]:
        """The files behind a verdict, as the report names them. It keeps a copy of each."""
        if self._report:
            for file in files:
                self._report.save(file)
        return [
            {
                "url": file.url,
                "status": file.status,
                "sha256": file.sha256,
                "fetched_at": timestamp(file.fetched_at),
            }
            for file in files
        ]

    def unread(self, url: str, problem: str) -> None:
        if self._log.is_first(problem, url):
            self._stats.inc_value("robots_plus/unread_files")
            self._log.some("unread files", logging.WARNING, f"{printable(url)} {problem}")
            if self._report:
                self._report.write("unread", url, error=problem)

    def fetch_failed(self, url: str, error: Exception) -> None:
        status = error.status if isinstance(error, ServerError) else None
        if status:
            self._count_fetch(url, f"response_status_count/{status}", "response_count")
        elif isinstance(error, IgnoreRequest):
            self._count_fetch(url)
        else:
            self._count_fetch(url, f"exception_count/{type(error)}")
        why = describe_error(error)
        self._log.write(logging.DEBUG, f"Could not fetch {printable(url)}: {why}")
        if self._report:
            self._report.write("fetch-failed", url, status=status, sha256=None, error=why)

    def denied(self, file: File) -> None:
        message = (
            f"{printable(file.url)} answered HTTP {file.status}, which by RFC 9309 allows "
            "everything. It is asked again soon. If the site has a file that this crawl cannot "
            "reach, give the fetch a route in ROBOTS_PLUS_FETCH_META"
        )
        self._log.some("denied files", logging.WARNING, message)

    def first_failure(self, url: str, error: Exception) -> None:
        message = (
            f"Could not fetch {printable(url)} ({describe_error(error)}). Requests to its origin "
            f"wait while it is tried again, for {self._patience:g} s at most (ROBOTS_PLUS_PATIENCE)"
        )
        self._log.some("failed fetches", logging.WARNING, message)

    def unreachable(self, url: str, error: Exception, *, has_copy: bool) -> None:
        outcome = "its last good copy holds" if has_copy else "nothing is sent to its origin"
        self._stats.inc_value("robots_plus/unreachable_files")
        message = f"{printable(url)} is unreachable ({describe_error(error)}): {outcome}"
        if isinstance(error, Held):
            message = f"{printable(url)} is not fetched, since its host {error}: {outcome}"
        self._log.some("unreachable files", logging.WARNING, message)

    def dead_name(self, host: str) -> None:
        if self._log.is_first("dead name", host):
            message = f"The name {printable(host)} does not exist, so its requests fail at once"
            self._log.some("names that do not exist", logging.WARNING, message)

    # Requests.

    def allowed(self, url: str, status: int, grounds: str, time: str) -> None:
        """`grounds` are the other fields, as JSON, which most pages of a host have in common."""
        if self._report:
            line = f'"url": {quoted(url)}, "status": {status}, {grounds}, "time": "{time}"'
            self._report.append_soon(f'{{"event": "allowed", {line}}}\n', self._clock)

    def ended(self, request: Request, result: object, is_broken: bool = False) -> None:
        """One of the spider's requests has left the downloader."""
        if count := self.losses.made_good(request, result):
            self._stats.inc_value("robots_plus/lost", -count)
        if cause := self.losses.ended(request, result, is_broken):
            if cause == "block":
                self._stats.inc_value("robots_plus/blocked")
            self._stats.inc_value("robots_plus/lost")
            if self._report:
                self._report.write("lost", target_url(request), cause=cause)

    def delivered(self, request: Request) -> None:
        if not self._start_delivered and request.meta.get("is_start_request"):
            self._start_delivered = CONTROL not in request.meta

    def never_began(self) -> bool:
        """Whether no start request has come back and one was forbidden. It is logged once."""
        if self._start_delivered or not self._start_forbidden:
            return False
        if self._log.is_first("never began", ""):
            message = "No start request could be crawled, and a site's rules forbid at least one"
            self._log.write(logging.ERROR, message)
        return True

    def incomplete(self) -> None:
        losses = self.losses
        message = (
            f"The crawl is incomplete: it lost {losses.lost} of {requests(losses.total)} to hosts "
            f"that were down, held or blocking, and ROBOTS_PLUS_MAX_LOSS is {losses.max_share:g}"
        )
        self._log.write(logging.ERROR, message)

    def refused(self, request: Request, error: Drop) -> None:
        """A request is dropped, or would be if `ROBOTS_PLUS_ENFORCE` were on."""
        host, cause = _host_of(request), error.__cause__
        dropped = self._enforce or isinstance(error, Stopped)
        message = str(error) if dropped else f"{error}; not enforced"
        decision = Decision(False, rule=describe_error(cause) if cause else None)
        if isinstance(error, RobotsForbidden):
            decision = error.decision
            self._crawler.signals.send_catch_log(
                signals.request_forbidden, request=request, decision=decision
            )
        is_no = isinstance(error, RobotsForbidden) and not error.obstacle
        if is_no:
            self._summary.forbidden.add(f"{host} ({describe(decision)})")
            self._stats.inc_value("robotstxt/forbidden")
        elif error.reason == NO_SUCH_HOST:
            self._summary.dead_links.add(host)
            self.losses.dead_link()
        elif error.obstacle:
            self._summary.met_limit(host, error.obstacle, is_media=is_media(request))
            if dropped:
                self._gave_up(request, error.obstacle.cause)
            else:
                self._met_limit(host, error.obstacle, "would fail")
        elif isinstance(error, Stopped):
            self._summary.stopped += 1
        else:
            why = f"has rules that cannot be read ({decision.rule})"
            self._summary.given_up.add(f"{host} {why}")
            if dropped:
                self._gave_up(request, why)
        if is_no and request.meta.get("is_start_request"):
            self._start_forbidden |= dropped
            self._log.some("forbidden start requests", logging.WARNING, message)
        else:
            self._log.write(logging.DEBUG, message)
        files = error.consulted if isinstance(error, RobotsForbidden) else ()
        self._record(target_url(request), error.reason, decision, dropped, files)

    def withheld(self) -> None:
        """A forbidden page had been fetched by a service or a browser that followed a redirect."""
        self._stats.inc_value("robots_plus/withheld")

    def blocked_in_page(self, request: Request, why: str, is_blocked: bool) -> None:
        """A browser's request for a frame, an image, a script or the like."""
        self._stats.inc_value(f"robots_plus/{'blocked' if is_blocked else 'would_block'}_in_page")
        self._summary.blocked.add(label := f"{_host_of(request)} ({why})")
        verb = "Blocked" if is_blocked else "Would block"
        message = f"{verb} in a browser's page: {printable(request.url)} ({why})"
        if self._log.is_first("blocked in page", label):
            message += ". ROBOTS_PLUS_CHECK_SUBRESOURCES = False lets all but frames through"
            self._log.some("blocked parts of pages", logging.INFO, message)
        else:
            self._log.write(logging.DEBUG, message)

    def postponed(self, request: Request, obstacle: Obstacle) -> None:
        self._met_limit(_host_of(request), obstacle, "are kept for later")
        if self._report:
            facts = {"cause": obstacle.cause, "seconds": round(obstacle.seconds)}
            self._report.write("postponed", target_url(request), **facts)

    def page_rule(self, url: str, rule: str, page: str) -> None:
        """A request or an item from a `nofollow` or `noindex` page is dropped, or would be."""
        what = f"the request for {printable(url)}" if rule == "nofollow" else "an item"
        verb = "Dropped" if self._enforce else "Would drop"
        self._log.write(logging.DEBUG, f"{verb} {what}: {printable(page)} says {rule}")
        self._record(url, rule, Decision(False, rule=f"{rule} on {printable(page)}"), self._enforce)

    def refunded(self) -> None:
        self._stats.inc_value("robots_plus/free_retries")

    # Hosts.

    def paced(self, host: str, delay: float, *, is_new: bool = True) -> None:
        self._stats.inc_value("robots_plus/paced_hosts", int(is_new))
        self._summary.paced(host, delay)
        message = f"Pacing {printable(host)}: {delay:g} s between requests"
        self._log.some("paced hosts", logging.INFO, message)

    def held(self, host: str, seconds: float, *, is_new: bool) -> None:
        self._stats.inc_value("robots_plus/retry_after")
        message = f"Holding {printable(host)} for {seconds:g} s, as its Retry-After asks"
        if is_new:
            self._note_hold(host, seconds, "holds", message)
        elif self.departures:
            self.departures.held(host, seconds)

    def held_earlier(self, host: str, seconds: float) -> None:
        message = (
            f"{printable(host)} is held until {moment_in(seconds)}, since it refused an earlier "
            "crawl. `scrapy robots holds` lists such holds, and can lift one"
        )
        self._note_hold(host, seconds, "stored holds", message)

    def limited(self, host: str, error: str) -> None:
        if self._log.is_first("limit", host):
            self._stats.inc_value("robots_plus/limited_hosts")
            message = f"{printable(host)} limits our rate ({error}): slowing to what it accepts"
            self._log.some("hosts that limit our rate", logging.INFO, message)

    def fails_at_any_speed(self, host: str, error: str) -> None:
        if self._log.is_first("noise", host):
            message = (
                f"{printable(host)} fails many requests at any speed ({error}). Slowing down has "
                "not helped, so the crawl speeds up again, and retries them"
            )
            self._log.some("hosts that fail at any speed", logging.WARNING, message)

    def redirected_to_refusal(self, host: str, request: Request, status: int) -> None:
        if self._log.is_first("detour", host):
            message = (
                f"A page was redirected to {printable(target_url(request))}, which keeps answering "
                f"{status}. If that is how the site refuses, each page that it sends there is "
                "lost. Name such a redirect in ROBOTS_PLUS_IS_REFUSAL, and it is waited out"
            )
            self._log.some("hosts that redirect to a refusal", logging.WARNING, message)

    def quota_used_up(self, host: str) -> None:
        if self._log.is_first("limit", host):
            self._stats.inc_value("robots_plus/limited_hosts")
            message = f"{printable(host)} limits our rate: keeping to its rate-limit headers"
            self._log.some("hosts that limit our rate", logging.INFO, message)

    def limited_earlier(self, host: str, rate: float) -> None:
        message = (
            f"{printable(host)} starts at {rate:.3g} requests a second, the limit that an earlier "
            "crawl found, and speeds up if it can"
        )
        self._log.some("stored limits", logging.INFO, message)

    def down(self, host: str, what: str, *, is_block: bool) -> None:
        self._stats.inc_value("robots_plus/outages")
        self.losses.closed(host)
        message = f"{printable(host)} {what}. Its requests wait while one at a time is tried"
        if is_block:
            message += (
                ". If your spider logs in again at a 403, list that in handle_httpstatus_list to "
                "get it at once"
            )
        else:
            message += f", for {self._patience:g} s at most (ROBOTS_PLUS_PATIENCE)"
        self._log.some("outages", logging.WARNING, message)

    def blocked(self, host: str, answer: str, is_delivered: bool) -> None:
        """`ended` counts the answers, since Scrapy may yet try such a page again."""
        if is_delivered:
            self.losses.closed(host)
        if self._log.is_first("block", host):
            message = (
                f"{printable(host)} blocks this crawler ({answer}). Its answers go to the spider "
                "as they are"
            )
            self._log.some("hosts that block us", logging.WARNING, message)

    def ends_logins(self, host: str) -> None:
        if self._log.is_first("login", host):
            message = (
                f"{printable(host)} has served pages again since the spider got its 403, as after "
                "a new login. The next 403s are waited out for a few seconds only"
            )
            self._log.some("hosts that end logins", logging.INFO, message)

    def sent_control(self) -> None:
        self._stats.inc_value("robots_plus/controls")

    def recovered(self, host: str) -> None:
        self.losses.opened(host)
        self._log.some("recoveries", logging.INFO, f"{printable(host)} answers again")

    # Queues.

    def count_waiting(self, change: int) -> None:
        self._waiting += change
        self._stats.set_value("robots_plus/waiting", self._waiting)
        self._stats.max_value("robots_plus/waiting_max", self._waiting)

    def read_ahead_is_full(self, scheduler: object, limit: int) -> None:
        if self._log.is_first("read-ahead", ""):
            message = (
                f"{limit} requests are waiting, which is the most that are taken out of "
                f"{type(scheduler).__name__}, since it or one of its queue classes is your own. "
                "Requests for other hosts wait in it behind them"
            )
            self._log.write(logging.INFO, message)

    def paused_for_media(self) -> None:
        if self._log.is_first("paused for media", ""):
            message = (
                "Scrapy has paused all hosts, because too many items wait for their media. "
                f"Raise {memory.SETTING} to let more of them wait in memory"
            )
            self._log.write(logging.WARNING, message)

    def finishing_direct_downloads(self, count: int, seconds: float) -> None:
        if self._log.is_first("finishing", ""):
            message = (
                f"Finishing {requests(count)} of pipelines and callbacks before the stop. "
                f"That takes {seconds:g} s at most"
            )
            self._log.write(logging.INFO, message)

    def handed_back(self, count: int) -> None:
        if count:
            self._log.write(logging.INFO, f"Gave {count} waiting requests back to the scheduler")

    def not_stored(self, request: Request, error: Exception) -> None:
        message = f"{printable(target_url(request))} could not be stored: {describe_error(error)}"
        self._log.some("requests that could not be stored", logging.ERROR, message)

    def progress(
        self, waits: Sequence[HostWait], postponed: Sequence[HostWait], for_scheduled: float | None
    ) -> None:
        later = sum(wait.requests for wait in postponed)
        if waiting := self._waiting - later:
            end = describe_end(waits, for_scheduled)
            message = f"{requests(waiting, 'are')} waiting: {describe_waiting(waits)}"
            self._log.write(logging.INFO, f"{message.removesuffix(': ')}. {end}")
        if later:
            message = f"{requests(later, 'are')} postponed: {describe_postponed(postponed)}"
            self._log.write(logging.INFO, message)

    def summarize(self, postponed: Sequence[HostWait], limits: dict[str, str]) -> None:
        later = sum(wait.requests for wait in postponed)
        self.count_waiting(0)
        if lines := self._summary.lines(limits, self._waiting - later):
            title = "robots.txt summary" + ("" if self._enforce else " (not enforced)")
            self._log.write(logging.INFO, "\n  ".join([f"{title}:", *lines]))
        if stopped := self._summary.stopped:
            message = f"The spider closed before {requests(stopped)} for media or the like could go"
            self._log.write(logging.WARNING, message)
        if later:
            self._stats.set_value("robots_plus/postponed", later)
            kept = f"{requests(later, 'are')} kept for the next run"
            self._log.write(logging.WARNING, f"{kept}: {describe_postponed(postponed)}")
        if self._summary.given_up.total and self._enforce:
            has_jobdir = bool(self._crawler.settings["JOBDIR"])
            self._log.write(logging.ERROR, self._summary.loss(has_jobdir=has_jobdir))

    def close(self) -> None:
        if self.departures:
            self.departures.close()
        if self._report:
            self._report.close()

    def _note_hold(self, key: str, seconds: float, kind: str, message: str) -> None:
        if seconds < _LONG_HOLD:
            self._log.some(kind, logging.INFO, message)
        else:
            self._log.some(f"long {kind}", logging.WARNING, message)
        if self.departures:
            self.departures.held(key, seconds)

    def _gave_up(self, request: Request, why: str) -> None:
        host = _host_of(request)
        self.losses.given_up(request)
        self._stats.inc_value("robots_plus/lost")
        if self._log.is_first("given up", host):
            message = f"Giving up on {host}, which {printable(why)}: its requests fail"
            self._log.some("hosts that are given up", logging.ERROR, message)

    def _met_limit(self, host: str, obstacle: Obstacle, outcome: str) -> None:
        # An unreachable file has had a warning of its own.
        if obstacle.queue.awaits is Awaits.TURN and self._log.is_first(obstacle.setting, host):
            message = f"{host} {printable(obstacle.cause)}: its requests {outcome}"
            self._log.some("hosts that cannot be waited for", logging.WARNING, message)

    def _count_fetch(self, url: str, *names: str) -> None:
        kind = "tdmrep" if url.endswith(TDMREP) else "license"
        prefix = "robotstxt" if url.endswith(ROBOTS_TXT) else f"robots_plus/{kind}"
        for name in ("request_count", *names):
            self._stats.inc_value(f"{prefix}/{name}")

    def _record(
        self, url: str, reason: str, decision: Decision, dropped: bool, files: Sequence[File] = ()
    ) -> None:
        self._stats.inc_value(f"robots_plus/{'dropped' if dropped else 'would_drop'}/{reason}")
        if self._report:
            facts = {"rule": decision.rule, "line": decision.line, "agent": decision.agent}
            event = "dropped" if dropped else "would-drop"
            self._report.write(event, url, reason=reason, **facts, files=self.consulted(files))


def _host_of(request: Request) -> str:
    origin = origin_of(target_url(request))
    return printable(origin.host if origin else "")
