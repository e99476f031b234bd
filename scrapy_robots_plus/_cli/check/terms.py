"""The `tdmrep.json` and the RSL licences that follow the robots.txt in `--file`."""

from collections.abc import Sequence

from ..._checks.terms import Terms, objection
from ..._robotstxt.lines import ANY_RECORD, cut, mend
from ..._robotstxt.parser import RobotsPlusParser
from ..._robotstxt.rsl import License
from ..._robotstxt.tdmrep import RESERVED_USES, Reservations
from ..._rules.rules import MAX_LICENSES
from ..sources import Source, read_file
from ..terminal import Mistake, complain


class SavedTerms:
    def __init__(
        self, robots_txt: Source, names: Sequence[str], uses: frozenset[str], agents: Sequence[str]
    ) -> None:
        """Says on standard error what the verdicts will leave out. Raises `Mistake`."""
        self._uses, self._agents = uses, agents
        self._terms: list[tuple[str, Terms]] = []
        first = robots_txt.file.body
        # A comment in a robots.txt may quote a licence or a reservation.
        if _terms_in(first) and not ANY_RECORD.search(mend(first).text):
            raise Mistake(f"{robots_txt.name} is not a robots.txt; give that as the first --file")
        for name in names:
            body = cut(read_file(name))
            if terms := _terms_in(body):
                self._terms.append((name, terms))
                if terms.problem:
                    complain(f"{name} {terms.problem}")
            elif body.strip():
                complain(f"{name} refuses nothing: it is not a tdmrep.json or an RSL licence")
        if names and not uses:
            complain("only the first --file counts, unless ROBOTS_PLUS_USAGE declares a use")
        elif uses and (missing := self._missing(robots_txt, len(names))):
            complain(f"the verdicts leave out {missing}; give each saved file with another --file")

    def refusal(self, url: str) -> str | None:
        for name, terms in self._terms:
            if why := objection(terms, name, url, self._uses):
                return why
        return None

    def _missing(self, robots_txt: Source, given: int) -> str | None:
        """A file that holds no terms, such as a saved 404, may stand for either kind."""
        licenses = sum(isinstance(terms, License) for _, terms in self._terms)
        parser = RobotsPlusParser(robots_txt.file.body)
        linked = max(len(parser.licenses_for(agent)[:MAX_LICENSES]) for agent in self._agents)
        missing = ["an RSL licence"] * (linked - licenses)
        if self._uses & RESERVED_USES and licenses == len(self._terms):
            missing.insert(0, "tdmrep.json")
        without_terms = given - len(self._terms)
        if len(missing) <= without_terms:
            return None
        return (" or " if without_terms else " and ").join(dict.fromkeys(missing))


def _terms_in(body: bytes) -> Terms | None:
    return next((terms for terms in (License(body), Reservations(body)) if terms.has_terms), None)
