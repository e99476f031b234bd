"""`scrapy robots diff`: what a new file changes, in verdicts and not in lines."""

import re
from argparse import Namespace
from collections import Counter
from dataclasses import replace

from scrapy.settings import BaseSettings

from ..._answers.files import File
from ..._requests.kinds import ROBOTS_TXT
from ..._robotstxt.lines import tidy_text
from ..._rules.rules import Rules
from ..crawl import Crawl
from ..lists.opening import open_lists
from ..settings import name_ignored
from ..sources import Source, checked_kind, load_all
from ..terminal import Mistake, complain, counted, show, show_folded, show_json, show_table, tell
from ..urls import decoded
from .changes import Change, compare
from .listed import ListedUrls

_STEPS = 10_000_000
_NAMES_SHOWN = 4
_EXAMPLES_SHOWN = 5
_FULL_URL_RULE = re.compile(r"(?i)\n[ \t]*disallow[ \t]*:[ \t]*(https?://[\w.:-]+)", re.ASCII)


def run(options: Namespace, settings: BaseSettings) -> int:
    if [options.old, options.new, *options.lists].count("-") > 1:
        raise Mistake("standard input can hold only one of the files")
    with Crawl(settings) as crawl:
        sources = list(map(checked_kind, load_all([options.old, options.new], crawl)))
        for source in sources:
            if isinstance(source, Mistake):
                complain(source)
        files = [source.file for source in sources if isinstance(source, Source)]
        if len(files) < 2:
            return 2
        old, new = (Rules(on_site(file, files)) for file in files)
        listed = ListedUrls(open_lists(options.lists, options.column, crawl), new.file.url)
        changes, is_whole = (listed.compare if options.lists else compare)(old, new, _STEPS)
    if options.lists and not listed.total:
        raise Mistake("the list of --from has no URLs")
    if options.json:
        show_json([{"crawlers": who, **one._asdict()} for who, some in changes for one in some])
    elif is_whole and not (changes or options.lists):
        show("No change for any crawler.")
    else:
        for number, (crawlers, some) in enumerate(changes):
            if number:
                show()
            _show(crawlers, some, len(some) if options.lists else _EXAMPLES_SHOWN)
    if options.lists:
        changed = len({change.path for _, some in changes for change in some})
        tell(f"{counted(listed.total, 'URL')}: {changed:,} changed, {listed.unread:,} unknown")
        if not changes and compare(old, new, _STEPS, examples=1).changes:
            tell("The files differ in other ways, which diff shows without --from.")
    name_ignored(settings, fetched=crawl.started)
    if not is_whole:
        complain("the files have too many groups or wildcard rules to compare to the end")
    return 1 if changes else 0 if is_whole and not listed.unread else 2


def who_of(crawlers: list[str]) -> str:
    names = ["Every unnamed crawler (*)" if name == "*" else name for name in crawlers]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more or "The whole site"


def on_site(file: File, files: list[File]) -> File:
    """Gives a local file the URL of the site that it seems to be for."""
    if file.url:
        return file
    hosts = (_FULL_URL_RULE.search(tidy_text(other.body)) for other in files)
    urls = [*(other.url for other in files), *(host[1] + ROBOTS_TXT for host in hosts if host)]
    url = next(filter(None, urls), "")
    return replace(file, url=url, final_url=url)


def _show(crawlers: list[str], changes: list[Change], most: int) -> None:
    show_folded(who_of(crawlers))
    counts, rows = Counter[tuple[str, str | None]](), []
    for change in changes:
        counts[change.kind, change.new] += 1
        if counts[change.kind, change.new] <= most:
            rule = change.rule and decoded(change.rule)
            rows.append((subject_of(change), change.old or "none", change.new or "none", rule))
    columns = 4 if any(row[3] for row in rows) else 3
    show_table(("What", "Was", "Now", "Rule")[:columns], [row[:columns] for row in rows])
    if len(changes) > len(rows):
        show(f"and {len(changes) - len(rows):,} more (see --json)")


def subject_of(change: Change) -> str:
    path = decoded(change.path or "")
    return path if change.kind == "path" else f"{change.kind} {path}".removesuffix(" /").strip()
