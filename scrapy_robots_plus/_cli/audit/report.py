"""What a file says to each known crawler."""

from time import time
from typing import Any

from ..._lint.access import group_access
from ..._lint.crawlers import KnownCrawler, known_crawlers
from ..._robotstxt.lines import ANY_RECORD, mend, record_pattern, records
from ..._robotstxt.matcher import ALLOWS, ranked_rules
from ..._robotstxt.pace import DAY, read_pace
from ..._robotstxt.parser import RobotsPlusParser
from ..._robotstxt.paths import path_form
from ..._robotstxt.slips import kind_reading
from ..._robotstxt.usage import SIGNAL_RECORD, USES
from ..._rules.rules import Rules
from ..samples import fillers, paths_matching, signal_paths
from ..urls import decoded

Report = dict[str, Any]
_MAX_PATTERNS = 200
_DELAY = record_pattern("crawl-delay")
_USES_OF = {
    "search": ("search",),
    "ai-search": ("search", "ai-input"),
    "ai-user": ("ai-input",),
    "ai-train": ("ai-train",),
    "ai-data": ("ai-input", "ai-train"),
}


def audit(rules: Rules) -> Report:
    by_group: dict[tuple[str | None, str | None], Report] = {}
    crawlers = []
    for crawler in known_crawlers():
        name = rules.parser.group(crawler.name).name, rules.parser.strict.group(crawler.name).name
        if name not in by_group:
            by_group[name] = _of_group(rules, crawler.name)
        crawlers.append(_of_crawler(crawler, by_group[name]))
    signals = records(mend(rules.file.body).text, SIGNAL_RECORD)
    return {
        "crawlers": crawlers,
        "signals": list(dict.fromkeys(record.source for record in signals)),
        "licenses": rules.parser.licenses,
        "sitemaps": rules.parser.sitemaps,
    }


def access_of(crawler: Report) -> str:
    return f"mostly {crawler['mostly']}" if crawler["mostly"] else str(crawler["access"])


def group_of(crawler: Report) -> str | None:
    return "own" if str(crawler["group"]).lower() == crawler["name"].lower() else crawler["group"]


def signal_of(crawler: Report) -> str | None:
    """The refusals that bear on what a crawler is for."""
    uses = _USES_OF[crawler["purpose"]] if crawler["access"] != "blocked" else ()
    said = [f"{use}=no" for use in uses if use in crawler["refuses"] + crawler["refuses_in_part"]]
    in_part = any(use in crawler["refuses_in_part"] for use in uses)
    return " ".join(said) + " in part" * in_part or None


def pace_of(crawler: Report) -> str | None:
    if not crawler["delay"] or crawler["access"] == "blocked":
        return None
    if crawler["keeps_delay"] is False:
        return "no limit"
    return f"{crawler['pages_a_day']}{'' if crawler['keeps_delay'] else '?'}"


def _of_group(rules: Rules, agent: str) -> Report:
    group, signals = rules.parser.group(agent), rules.signals(agent)
    found, paths = group_access(group), signal_paths(rules)
    usual = "allowed" if found.is_open else "blocked"
    refused = {use: [bool(signals.refusal(p, frozenset([use]))) for p in paths] for use in USES}
    return {
        "access": "partly" if found.exceptions else usual,
        "mostly": usual if found.exceptions else None,
        "exceptions": found.exceptions,
        "group": group.name,
        "delay": rules.pace(agent).delay(time()) or None,
        "refuses": [use for use in USES if refused[use][0]],
        "refuses_in_part": [use for use in USES if len(set(refused[use])) > 1],
        "note": _path_note(rules.parser, agent) or _delay_note(rules.parser, agent),
    }


def _path_note(parser: RobotsPlusParser, agent: str) -> str | None:
    """Names a slip, and a path whose verdict rests on our reading of it."""
    if not parser.strict.has_slips:
        return None
    ours, theirs = (ranked_rules(file.group(agent)) for file in (parser, parser.strict))
    differing = [p for p in ours | theirs if ours.get(p, 0) // ALLOWS != theirs.get(p, 0) // ALLOWS]
    filler = fillers(ours | theirs)[-1]
    for pattern in sorted(differing, key=len)[:_MAX_PATTERNS]:
        for path in paths_matching(pattern, filler):
            if note := parser.slip_note(path_form(path), agent, decoded(path)[:200]):
                return note
    return None


def _delay_note(parser: RobotsPlusParser, agent: str) -> str | None:
    group, effect = parser.group(agent), "ignore the delay"
    own = list(group.records(_DELAY, ANY_RECORD))
    if read_pace(own).crawl_delay is None:
        above = next(records(group.preamble, _DELAY), None)
        if not (above and parser.crawl_delay(agent)):
            return None
        return kind_reading(f"line {parser.file_line(above.line)} is above every group", effect)
    theirs = parser.strict.group(agent).records(_DELAY, ANY_RECORD)
    if not parser.strict.has_slips or read_pace(theirs) == read_pace(own):
        return None
    lines = [parser.file_line(record.line) for record in own]
    return parser.strict.note([*lines, *parser.agent_lines(agent)], effect)


def _of_crawler(crawler: KnownCrawler, group: Report) -> Report:
    is_paced = group["delay"] and group["access"] != "blocked" and crawler.keeps_delay is not False
    return {
        "name": crawler.name,
        "operator": crawler.operator,
        "purpose": crawler.purpose,
        "main": crawler.is_main,
        **group,
        "keeps_delay": crawler.keeps_delay,
        "pages_a_day": int(DAY / max(group["delay"], 1e-6)) if is_paced else None,
    }
