"""`scrapy robots audit`: which search and AI crawlers a site lets in."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable

from rich.cells import cell_len
from scrapy.settings import BaseSettings

from ..._robotstxt.printable import printable, without_credentials
from ..._rules.rules import Rules
from ..crawl import Crawl
from ..diff import who_of
from ..settings import name_ignored
from ..sources import checked_kind, load_all
from ..terminal import (
    Mistake,
    complain,
    painted,
    screen_width,
    show,
    show_folded,
    show_json,
    show_table,
)
from ..urls import decoded
from .report import Report, access_of, audit, group_of, pace_of, signal_of

_SITES_A_TABLE = 3
_FACTS_SHOWN = 5
_COLUMNS: dict[str, Callable[[Report], str | None]] = {
    "Crawler": lambda crawler: crawler["name"],
    "Operator": lambda crawler: crawler["operator"],
    "Purpose": lambda crawler: crawler["purpose"],
    "Access": access_of,
    "Group": group_of,
    "Pages/day": pace_of,
    "Signal": signal_of,
}


def run(options: Namespace, settings: BaseSettings) -> int:
    reports: list[Report] = []
    with Crawl(settings) as crawl:
        sources = map(checked_kind, load_all(options.inputs, crawl))
        for name, source in zip(options.inputs, sources, strict=True):
            report: Report = {"source": without_credentials(name)}
            reports.append(report)
            if isinstance(source, Mistake):
                report["error"] = printable(source)
                complain(source)
            else:
                report |= audit(Rules(source.file))
                report |= {"status": source.file.status} if source.file.url else {}
    known = [report for report in reports if "error" not in report]
    if options.json:
        show_json(reports)
    elif known:
        _show(known, options.all)
    name_ignored(settings, fetched=crawl.started)
    return 0 if known == reports else 2


def _show(reports: list[Report], shows_all: bool) -> None:
    shown = [at for at, c in enumerate(reports[0]["crawlers"]) if shows_all or c["main"]]
    for start in range(0, len(reports), _SITES_A_TABLE):
        some = reports[start : start + _SITES_A_TABLE]
        if start:
            show()
        crawlers = [[report["crawlers"][at] for at in shown] for report in some]
        if len(reports) == 1:
            _show_one(crawlers[0], ["Operator", "Group"] if shows_all else ["Operator"])
        else:
            rows = [
                [row[0]["name"], row[0]["purpose"], *map(_in_one_cell, row)]
                for row in zip(*crawlers, strict=True)
            ]
            show_table(["Crawler", "Purpose", *(report["source"] for report in some)], rows)
        paces = [pace_of(crawler) or "" for column in crawlers for crawler in column]
        if any(pace.endswith("?") for pace in paces):
            show_folded('"?": its operator does not say that it keeps to Crawl-delay.')
        if "no limit" in paces:
            show_folded('"no limit": it ignores Crawl-delay.')
        for report in some:
            _show_facts(report, shows_all)


def _show_one(crawlers: list[Report], spare: list[str]) -> None:
    """The `spare` columns are left out where they do not fit."""
    columns = {heading: list(map(cell, crawlers)) for heading, cell in _COLUMNS.items()}
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    for heading in spare:
        widths = (max(cell_len(c or "") for c in (name, *cells)) for name, cells in columns.items())
        if sum(width + 2 for width in widths) - 2 > screen_width():
            columns.pop(heading, None)
    show_table(list(columns), list(zip(*columns.values(), strict=True)))


def _in_one_cell(crawler: Report) -> str:
    pace = pace_of(crawler)
    pages = pace and (pace if pace == "no limit" else f"{pace}/day")
    return ", ".join(filter(None, (access_of(crawler), signal_of(crawler), pages)))


def _show_facts(report: Report, shows_all: bool) -> None:
    show()
    show(painted(printable(report["source"]), "heading"))
    if report.get("status", 200) >= 300:
        show(f"  No robots.txt (HTTP {report['status']})")
    others = defaultdict(list)
    for crawler in report["crawlers"] if not shows_all else ():
        if not crawler["main"]:
            others[access_of(crawler), group_of(crawler) == "own"].append(crawler["name"])
    for (access, is_named), names in sorted(others.items(), key=lambda item: not item[0][1]):
        who = ", ".join(names) if is_named else f"{len(names)} more (see --all)"
        show_folded(f"Also {access}{' by name' * is_named}: {who}", "  ")
    notes = defaultdict(list)
    for crawler in report["crawlers"]:
        if crawler["note"]:
            notes[crawler["note"]].append(crawler["name"])
    for note, names in notes.items():
        show_folded(f"Note for {who_of(names)}: {note}", "  ")
    titles = {"signals": "Usage signals", "licenses": "Licences", "sitemaps": "Sitemaps"}
    for key, title in titles.items():
        values = report[key]
        show(f"  {title}:{'' if values else ' none'}")
        for value in values[:_FACTS_SHOWN]:
            show(f"    {printable(decoded(value))}")
        if len(values) > _FACTS_SHOWN:
            show(f"    and {len(values) - _FACTS_SHOWN} more (see --json)")
