"""The other spellings of a URL, which a server takes for the same page.

Servers resolve `/../`, and decode an escape unless it hides a separator. So `%3A` is `:` anywhere,
`%2F` is `/` only in a query, and `%26`, `%3D` and `%2B` are `&`, `=` and `+` only in a path.
In a query, `+` and `%20` are both a space.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote, urljoin

from scrapy.robotstxt import RobotParser

from .._robotstxt.agents import MAX_AGENTS
from .._robotstxt.matcher import ALLOWS, Matcher, line_of, rank_of, ranked_rules
from .._robotstxt.parser import RobotsPlusParser
from .._robotstxt.paths import matches, path_and_query, path_form

_MAX_STARS = 4
_RESERVED_ESCAPE = re.compile(rb"%(?:2[15-9BCF]|3[ABDF]|40|5[BD])", re.IGNORECASE)
_FOLDED_ESCAPE = re.compile(_RESERVED_ESCAPE.pattern.decode(), re.IGNORECASE)
_UNSETTLED_ESCAPE = re.compile(r"%(?:2[Ee]|(?![0-9A-Fa-f]{2}))")
_DOT_SEGMENT = re.compile(r"/(?:\.|%2[Ee]){1,2}(?![^/?#])")
_ESCAPED_DOT = re.compile("%2[Ee]")
_EMPTY_PARAMETERS = re.compile(r"^([^?#]*);(?=$|[?#])")
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")

# In the folded form, a character that is a separator elsewhere becomes a control character. A rule
# about a path then never matches a query's separators, nor the other way round.
_IN_PATH = re.compile(r"%(?:2[16-9BC]|3[ABD]|40|5[BD])|[&=+]")
_IN_QUERY = re.compile(r"%(?:2[017-9CF]|3[ABF]|40|5[BD])|[/?]")
_FOLDED_CHARACTERS = " !%&'()+,/:;=?@[]"
_LEADING_PATH = re.compile(r"^[^?*]*")
_PART_OF_AN_ESCAPE = re.compile(r"%(?![0-9A-F]{2})|\*[0-9A-F]")
_FOLD = str.maketrans("&=+/? ", "\1\2\3\4\5+")
_UNFOLD = str.maketrans("\1\2\3\4\5", "&=+/?")


class Spellings:
    __slots__ = ("_backend", "_escaped", "_folded", "_parser")

    def __init__(self, body: bytes, parser: RobotsPlusParser, backend: RobotParser) -> None:
        self._parser, self._backend = parser, backend
        escapes = set(_RESERVED_ESCAPE.findall(body)) if b"%" in body else ()
        self._escaped = "".join({unquote(escape) for escape in escapes})
        """The characters that the file writes as escapes."""
        self._folded: dict[str, _FoldedRules] = {}

    def forbidden(self, url: str, agent: str) -> str | None:
        """A spelling of `url` that the backend forbids."""
        if not self._backend.allowed(url, agent):
            return url
        if not self.may_differ(url, agent):
            return None
        others = self._others(url, agent)
        return next((other for other in others if not self._backend.allowed(other, agent)), None)

    def may_differ(self, url: str, agent: str) -> bool:
        """False for the usual URL or path, of which no other spelling matters."""
        if "%" in url or "+" in url or self._escaped:
            return _may_be_changed(url) or self._needs_folding(url, agent)
        return ";" in url or "/." in url

    def _others(self, url: str, agent: str) -> Iterator[str]:
        spellings = [url]
        if _may_be_changed(url):
            # Twisted drops a path's last `;`, and aiohttp escapes a `%` that starts no escape.
            spellings += _EMPTY_PARAMETERS.sub(r"\1", url), _LONE_PERCENT.sub("%25", url)
            spellings += list(map(_resolved, spellings))
        for spelling in dict.fromkeys(spellings):
            if spelling != url:
                yield spelling
            if self._needs_folding(spelling, agent):
                for path in self._folded_rules(agent).forbidden(spelling):
                    yield url.partition("#")[0].removesuffix(path_and_query(url)) + path

    def _needs_folding(self, url: str, agent: str) -> bool:
        if self._escaped and self._has_escaped(url):
            return True
        query = url.partition("?")[2]
        if "+" in query or "%20" in query or _FOLDED_ESCAPE.search(url):
            return bool(self._folded_rules(agent).spelt_in_rules(url))
        return False

    def _has_escaped(self, url: str) -> bool:
        """Most URLs have none of those characters, and are spared a second set of rules."""
        path, _, query = path_and_query(url).partition("?")
        text = path.replace("/", "") + query
        return any(character in text for character in self._escaped)

    def _folded_rules(self, agent: str) -> "_FoldedRules":
        if agent not in self._folded:
            if len(self._folded) >= MAX_AGENTS:
                self._folded.clear()
            group = self._parser.group(agent)
            same = (rules for rules in self._folded.values() if rules.name == group.name)
            self._folded[agent] = next(same, None) or _FoldedRules(group.name, ranked_rules(group))
        return self._folded[agent]


class _FoldedRules:
    """A group's rules, in a form that all spellings share."""

    def __init__(self, name: str | None, rules: dict[str, int]) -> None:
        self.name = name
        self._disallows: dict[int, str] = {}
        ranks: dict[str, int] = {}
        for pattern, rank in rules.items():
            allows = bool(rank & ALLOWS)
            for folded in _foldings(pattern):
                own = rank_of(len(folded), allows, line_of(rank) or 0)
                if not allows:
                    self._disallows[own] = pattern
                if not (allows and folded in ranks):  # of two spellings, the forbidden one counts
                    ranks[folded] = own
        self._matcher = Matcher(name, ranks)
        # A `/` can be spelt in two ways only in a query, so only after a rule's `?` or `*`.
        text = "".join(_LEADING_PATH.sub(_without_slashes, pattern) for pattern in rules)
        characters = set(unquote(text).replace("+", " +")) & set(_FOLDED_CHARACTERS)
        spellings = [f"%{ord(character):02X}" for character in characters]
        spellings += [r"\+"] if " " in characters else []
        spellings += ["%"] if _PART_OF_AN_ESCAPE.search(text) else []
        self.spelt_in_rules = re.compile("|".join(spellings) or "(?!)", re.IGNORECASE).search
        """Finds another spelling of a character that some rule has."""

    def forbidden(self, url: str) -> Iterator[str]:
        """Yields the URL's path and query as the rule that forbids them would spell them."""
        path = _fold(path_form(url))
        if not (pattern := self._disallows.get(self._matcher.winner(path))):
            return
        for folded in _foldings(pattern):
            if matches(folded, path):
                spelt, rest = "", path
                for piece, written in zip(folded.split("*"), pattern.split("*"), strict=True):
                    gap, rest = rest.split(piece, 1) if piece else ("", rest)
                    spelt += gap + written
                yield (spelt + rest).translate(_UNFOLD).removesuffix("$")


def _may_be_changed(url: str) -> bool:
    """Whether a client or a server may send or read another path than the URL's."""
    return ";" in url or "/." in url or bool(_UNSETTLED_ESCAPE.search(url))


def _without_slashes(path: re.Match[str]) -> str:
    return path[0].replace("/", "")


def _resolved(url: str) -> str:
    if not _DOT_SEGMENT.search(url):
        return url
    path, mark, query = path_and_query(url).partition("?")
    return urljoin(url, "/." + _ESCAPED_DOT.sub(".", path)) + mark + query


def _foldings(pattern: str) -> list[str]:
    """A `*` may stand for the start of the query, so a rule has a form for each."""
    stars = [star.end() for star in re.finditer(r"\*+", pattern.partition("?")[0])][:_MAX_STARS]
    forms = (_fold(pattern[:at]) + _IN_QUERY.sub(_folded, pattern[at:]) for at in stars)
    return list(dict.fromkeys([_fold(pattern), *forms]))


def _fold(text: str) -> str:
    path, mark, query = text.partition("?")
    return _IN_PATH.sub(_folded, path) + mark + _IN_QUERY.sub(_folded, query)


def _folded(match: re.Match[str]) -> str:
    return unquote(match[0]).translate(_FOLD)
