"""The files beside robots.txt that may refuse a use: `tdmrep.json` and RSL licences."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from scrapy import Request

from .._answers.errors import RobotsForbidden, RobotsUnreachable
from .._answers.files import File, is_denial
from .._files.cache import FileCache, FileServices
from .._reporting.waits import HostWait
from .._requests.origin import Origin
from .._robotstxt.parser import Decision
from .._robotstxt.rsl import License
from .._robotstxt.tdmrep import RESERVED_USES, TDMREP, Reservations
from .._rules.rules import MAX_LICENSES
from .page_licenses import PageLicenses
from .robots import Verdict

Terms = Reservations | License
_MAX_PAGES_WAITING = 32
"""For a licence that they link to. They are in memory, so their site's other requests then wait."""


def objection(terms: Terms, name: str, url: str, uses: frozenset[str]) -> str | None:
    """What the file called `name` says against one of `uses` of a URL."""
    if isinstance(terms, License):
        why = terms.refusal(url, uses)
        return why and f"the licence {name} {why}"
    location = terms.reserving(url) if uses & RESERVED_USES else None
    return location and f"tdm-reservation: 1 for {location} in {TDMREP}"


class TermsCheck:
    def __init__(self, files: FileServices) -> None:
        self._uses = files.config.usage
        self._reporter = files.reporter
        self._tdmrep = FileCache(
            files, TDMREP, lambda file: (file, Reservations(file.body)), self._announce
        )
        # Sites may share a licence, so its whole URL stands in for an origin.
        self._licenses = FileCache(
            files, "", lambda file: (file, License(file.body)), self._announce, name="RSL licence"
        )
        self._awaited: dict[Origin, Counter[tuple[Origin, ...]]] = {}

    def verdict(
        self, verdict: Verdict, request: Request, origin: Origin, has_waited: bool
    ) -> Verdict:
        """Adds to a verdict by which robots.txt allows. Raises `MustWait`."""
        return _added(verdict, self._ask(verdict, request, origin, has_waited))

    def page_verdict(
        self,
        verdict: Verdict,
        page: Request,
        origin: Origin,
        licenses: PageLicenses,
        has_waited: bool,
    ) -> Verdict:
        """Adds what the licences that a page names say of it. Raises `MustWait`."""
        for inline in licenses.inline:
            if inline.problem:
                self._reporter.unread(origin.url, f"has a page whose script {inline.problem}")
            if why := objection(inline, "in the page", verdict.url, self._uses):
                return replace(verdict, drop=_refusal(verdict.url, why))
        linked = self._ask_licenses(licenses.linked, verdict, page, origin, has_waited)
        return _added(verdict, linked)

    @contextmanager
    def awaiting(self, origin: Origin, places: tuple[Origin, ...]) -> Iterator[None]:
        """While a page of `origin` waits for its licences."""
        pages = self._awaited.setdefault(origin, Counter())
        pages[places] += 1
        try:
            yield
        finally:
            pages -= Counter([places])
            if not pages:
                del self._awaited[origin]

    def waits(self) -> list[HostWait]:
        return [*self._tdmrep.waits(), *self._licenses.waits()]

    def close(self) -> None:
        self._tdmrep.close()
        self._licenses.close()

    def _ask(
        self, verdict: Verdict, request: Request, origin: Origin, has_waited: bool
    ) -> Iterator[tuple[File, str | None]]:
        """Each file, with what it says against the request."""
        url, rules, agent = verdict.url, verdict.rules, verdict.agent
        assert rules
        if self._uses & RESERVED_USES:
            if rules.parser.allowed(origin.url + TDMREP, agent):
                file, reservations = self._tdmrep.get(origin, request, has_waited=has_waited)
                yield file, objection(reservations, TDMREP, url, self._uses)
            else:
                problem = "is a file that robots.txt forbids us to read, so it reserves nothing"
                self._reporter.unread(origin.url + TDMREP, problem)
        places = rules.licenses(agent)
        if len(places) > MAX_LICENSES:
            problem = f"has too many License lines; only the first {MAX_LICENSES} count"
            self._reporter.unread(rules.file.url, problem)
        if places:
            places = places[:MAX_LICENSES]
            yield from self._ask_licenses(places, verdict, request, origin, has_waited)
        if (pages := self._awaited.get(origin)) and pages.total() >= _MAX_PAGES_WAITING:
            with suppress(RobotsUnreachable):  # this page may not name that licence
                list(self._ask_licenses(next(iter(pages)), verdict, request, origin, True))

    def _ask_licenses(
        self,
        places: Iterable[Origin],
        verdict: Verdict,
        request: Request,
        origin: Origin,
        has_waited: bool,
    ) -> Iterator[tuple[File, str | None]]:
        rules, agent = verdict.rules, verdict.agent
        for place in places:
            # Another origin's robots.txt is asked by the fetch itself.
            is_own = place.url.startswith(origin.url + "/")
            if is_own and rules and not rules.parser.allowed(place.url, agent):
                self._reporter.unread(place.url, "is a licence that robots.txt forbids us to read")
                continue
            file, licence = self._licenses.get(place, request, has_waited=has_waited)
            yield file, objection(licence, place.url, verdict.url, self._uses)

    async def _announce(self, read: tuple[File, Terms], request: Request) -> None:
        file, terms = read
        if problem := terms.problem if file.body else _why_empty(file, terms):
            self._reporter.unread(file.url, problem)


def _added(verdict: Verdict, answers: Iterable[tuple[File, str | None]]) -> Verdict:
    terms, drop = verdict.terms, verdict.drop
    try:
        for file, why in answers:
            terms += (file,)
            if why:
                drop = _refusal(verdict.url, why)
                break
    except RobotsUnreachable as error:
        return replace(verdict, terms=terms, drop=error)
    return Verdict(verdict.url, verdict.rules, verdict.agent, verdict.pace, drop, terms)


def _refusal(url: str, why: str) -> RobotsForbidden:
    return RobotsForbidden(url, Decision(False, rule=why), "usage")


def _why_empty(file: File, terms: Terms) -> str | None:
    if file.status < 300:  # a fetch keeps only the whole lines of the first 2 MiB
        return "is empty or starts with a line of over 2 MiB, and refuses nothing"
    if is_denial(file.status):
        return f"is closed to us (HTTP {file.status}), and refuses nothing"
    # Most sites have no `tdmrep.json`, but a licence is a file that the site has promised.
    if isinstance(terms, License):
        return "is a licence that is missing or closed to us, and refuses nothing"
    return None
