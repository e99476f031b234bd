"""`scrapy robots check`: what a crawl would do with each URL."""

import gc
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

from scrapy.settings import BaseSettings

from ..._settings.config import Config
from ..crawl import Crawl
from ..lists.batches import batches
from ..lists.opening import open_lists
from ..lists.rows import Row, UrlList, tidy
from ..settings import name_ignored
from ..sources import checked_kind, load, or_raise
from ..terminal import Mistake, Progress
from .answers import Checked, FileAnswers, robots_check
from .live import LiveAnswers
from .outputs import JsonOutput, Output, RowOutput, TableOutput
from .summary import Summary, with_verdict
from .terms import SavedTerms


def run(options: Namespace, settings: BaseSettings) -> int:
    agents: list[str | None] = list(dict.fromkeys(options.agent or [None]))
    checks = [robots_check(settings, agent) for agent in agents]
    ours = settings.copy()
    if options.agent:  # each request names its own
        ours.set("ROBOTSTXT_USER_AGENT", None, "cmdline")
    with Crawl(ours) as crawl:
        lists = _lists(options, crawl, agents[0])
        checked: Callable[[Iterator[list[Row]]], Iterator[list[Checked]]]
        if options.file is None:
            checked = LiveAnswers(crawl, agents).checked
        else:
            source = load(options.file[0], crawl, agents[0])
            uses, names = Config.from_settings(settings).usage, [c.default_agent for c in checks]
            terms = SavedTerms(source, options.file[1:], uses, names)
            file = or_raise(checked_kind(source)).file
            answers = FileAnswers(file, checks, terms, explains=options.json or not options.only)
            checked = partial(map, answers.check_all)
        summary = Summary(settings, checks, options.expect)
        output: Output
        if options.json:
            output = JsonOutput(agents)
        else:
            output = RowOutput(lists) if options.only else TableOutput(agents)
        with Progress() as progress, _few_collections():
            for urls in lists:
                for batch in checked(batches(urls.rows)):
                    progress.clear()
                    summary.add(batch, urls.name if len(options.lists) > 1 else "")
                    if options.only:
                        batch = with_verdict(batch, options.only)
                    if batch:
                        output.write(batch, urls)
                        sys.stdout.flush()
                    progress.update(f"{summary.total:,} URLs checked")
        if not summary.total:
            raise Mistake("check needs URLs, as arguments, with --from or on standard input")
        output.close()
    fixed = ["ROBOTSTXT_USER_AGENT"] if options.agent else []
    name_ignored(settings, fetched=crawl.started, checked=True, fixed=fixed)
    summary.show()
    return summary.exit_status()


def _lists(options: Namespace, crawl: Crawl, agent: str | None) -> list[UrlList]:
    typed = [tidy(text) for text in options.inputs if text != "-"]
    rows: Iterator[Row] = (Row(0, text, text + "\n") for text in typed)
    names = options.lists
    if "-" in options.inputs or not (names or typed or not sys.stdin or sys.stdin.isatty()):
        names = [*names, "-"]
    if ("-" in names) + (options.file or []).count("-") > 1:
        raise Mistake("standard input cannot hold both a --file and the URLs or another --file")
    first, *others = open_lists(names, options.column, crawl, agent) or [UrlList(iter(()))]
    return [first._replace(rows=chain(rows, first.rows)), *others]


@contextmanager
def _few_collections() -> Iterator[None]:
    """A batch's rows are freed together, so to search them for cycles would be time lost."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
