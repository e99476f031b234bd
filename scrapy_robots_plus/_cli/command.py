"""The command line of `scrapy robots`. Every `scrapy` call imports this, so it imports little."""

import argparse
import os
import sys
import traceback
from functools import partial
from importlib import import_module

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

_COMMANDS = {
    "check": (
        "say whether a crawl would fetch each URL, and why",
        "scrapy robots check https://example.com/cart --agent mybot",
        "scrapy robots check --file robots.txt /cart /about",
        "scrapy robots check --from urls.csv --only allowed > allowed.csv",
        "scrapy robots check --file robots.txt --from sitemap.xml --expect allowed",
    ),
    "lint": (
        "find the mistakes in a robots.txt",
        "scrapy robots lint example.com",
        "scrapy robots lint */robots.txt --ignore W213,N",
    ),
    "audit": (
        "show which search and AI crawlers are let in",
        "scrapy robots audit example.com example.org",
    ),
    "diff": (
        "say what a new robots.txt changes, and for whom",
        "scrapy robots diff example.com robots.txt",
        "scrapy robots diff example.com robots.txt --from sitemap.xml",
    ),
    "report": (
        "show what a crawl has sent to each host",
        "scrapy robots report report.jsonl",
        "scrapy robots report report.jsonl --host shop.example --html shop.html",
    ),
    "holds": (
        "list the stored holds and learned limits, or forget a host's",
        "scrapy robots holds -s JOBDIR=crawls/shop",
        "scrapy robots holds --lift shop.example",
    ),
    "generate": (
        "write a robots.txt from options, in their order",
        "scrapy robots generate --disallow /cart --allow /cart/help --block-ai train",
    ),
    "edit": (
        "write and test a robots.txt in the browser",
        "scrapy robots edit robots.txt",
        "scrapy robots edit example.com",
    ),
}
_EXITS = {
    "check": "0 all are allowed; 1 some are forbidden; 2 could not tell",
    "lint": "0 clean; 1 a mistake was found; 2 could not tell",
    "diff": "0 the same; 1 something has changed; 2 could not tell",
}
_USUAL_EXIT = "0 done; 2 failed"
_SOURCE = "a site, a file, or - for standard input"
_GENERATE_OPTIONS = {
    "agent": ("NAME", "start a group for this crawler; the default is *"),
    "allow": ("PATH", "allow a path or a pasted URL; * and a final $ are wildcards"),
    "disallow": ("PATH", "forbid a path or a pasted URL"),
    "crawl-delay": ("SECONDS", "ask the group to wait between requests"),
    "content-signal": ("USES", 'say what pages may be used for: "search=yes, ai-train=no"'),
    "sitemap": ("URL", "add a sitemap"),
}


class Command(ScrapyCommand):
    requires_crawler_process = False
    # The limits are short, because someone is waiting at a terminal.
    default_settings = {
        "ROBOTS_PLUS_PATIENCE": 2,
        "ROBOTS_PLUS_MAX_HOLD": 2,
        "DOWNLOAD_TIMEOUT": 15,
    }

    def syntax(self) -> str:
        return f"{{{','.join(_COMMANDS)}}} ..."

    def short_desc(self) -> str:
        return "Check URLs against a robots.txt, or inspect or write one"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.epilog = _epilog([examples[0] for _, *examples in _COMMANDS.values()])
        parser.set_defaults(profile=None)  # Scrapy reads it
        subparsers = parser.add_subparsers(dest="command", required=True, prog="scrapy robots")
        commands = {
            name: subparsers.add_parser(
                name,
                help=summary,
                description=summary,
                epilog=f"{_epilog(examples)}\n\nexit status: {_EXITS.get(name, _USUAL_EXIT)}",
                formatter_class=argparse.RawDescriptionHelpFormatter,
            )
            for name, (summary, *examples) in _COMMANDS.items()
        }
        _add_check_options(commands["check"])
        _add_list_options(commands["diff"])
        _add_generate_options(commands["generate"])
        _add_edit_options(commands["edit"])
        for name in ("lint", "audit"):
            commands[name].add_argument("inputs", nargs="+", metavar="SOURCE", help=_SOURCE)
        commands["lint"].add_argument(
            "--ignore",
            action="append",
            metavar="CODES",
            help="leave out these codes; N is all notes",
        )
        commands["audit"].add_argument("--all", action="store_true", help="show every crawler")
        commands["holds"].add_argument(
            "--lift", action="append", metavar="HOST", help="only if the site has agreed"
        )
        _add_report_options(commands["report"])
        for name in ("old", "new"):
            commands["diff"].add_argument(name, metavar=name.upper(), help=_SOURCE)
        for name in ("check", "lint", "audit", "diff", "report", "holds"):
            command = commands[name]
            command.add_argument("--json", action="store_true", help="write JSON, for programs")
            _add_setting_options(command)

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.settings is not None
        # URLs that follow an option are left over by argparse.
        takes_more = opts.command in ("check", "lint", "audit", "report")
        for word in args:
            if not takes_more or (word.startswith("-") and word != "-"):
                raise UsageError(f"unrecognized argument: {word!r}", print_help=False)
            opts.inputs.append(word)
        for setting in getattr(opts, "set", None) or ():
            name, equals, value = setting.partition("=")
            if not equals:
                raise UsageError(f"-s takes NAME=VALUE, not {setting!r}", print_help=False)
            self.settings.set(name, value, "cmdline")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from .terminal import Mistake, complain

        try:
            self.exitcode = import_module(f".{opts.command}", __package__).run(opts, self.settings)
            sys.stdout.flush()
        except Mistake as mistake:
            complain(mistake)
            self.exitcode = 2
        except KeyboardInterrupt:
            self.exitcode = 130
        except BrokenPipeError:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.exitcode = 141
        except OSError as error:  # such as a full disk
            complain(error)
            self.exitcode = 2
        except Exception:  # Python would exit with 1, which here means forbidden
            traceback.print_exc()
            self.exitcode = 2


def _add_check_options(check: argparse.ArgumentParser) -> None:
    add = check.add_argument
    add("inputs", nargs="*", metavar="URL", help="default: a list on standard input")
    _add_list_options(check)
    add(
        "--file",
        action="append",
        metavar="SOURCE",
        help="use this file or site's rules; repeat it to add a saved tdmrep.json or RSL licence",
    )
    add("--agent", action="append", metavar="UA", help="default: the project's; may be repeated")
    add("--only", choices=("allowed", "forbidden", "unknown"), help="write those rows as they came")
    add("--expect", choices=("allowed", "forbidden"), help="exit with 0 only if every URL is so")


def _add_list_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--from",
        dest="lists",
        action="append",
        default=[],
        metavar="LIST",
        help="a list, CSV, TSV, JSON Lines or sitemap, or a robots.txt for its sitemaps; "
        "may be repeated",
    )
    command.add_argument(
        "--column", help="the URLs' column, by name or from 1; 0 is the whole line"
    )


def _add_report_options(report: argparse.ArgumentParser) -> None:
    add = report.add_argument
    add("inputs", nargs="+", metavar="REPORT", help="a ROBOTS_PLUS_REPORT, or - for standard input")
    add("--host", action="append", help="only this host; may be repeated")
    add("--html", metavar="FILE", help="write a page on one host, for its owner")


def _add_generate_options(generate: argparse.ArgumentParser) -> None:
    for option, (metavar, text) in _GENERATE_OPTIONS.items():
        generate.add_argument(
            f"--{option}",
            dest="options",
            action="append",
            type=partial(_tagged, option),
            metavar=metavar,
            help=text,
        )
    generate.add_argument(
        "--block-ai",
        action="append",
        nargs="?",
        const="all",
        choices=("train", "search", "user", "all"),
        help="shut out the known AI crawlers of one kind, or all of them",
    )


def _add_edit_options(edit: argparse.ArgumentParser) -> None:
    edit.add_argument("source", nargs="?", metavar="SOURCE", help=f"{_SOURCE}; default: a new file")
    edit.add_argument("--port", type=int, help="default: one that is always the same for a source")
    edit.add_argument("--no-browser", action="store_true", help="only print the page's address")
    _add_setting_options(edit)


def _add_setting_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "-s", "--set", action="append", metavar="NAME=VALUE", help="override a setting"
    )
    command.add_argument("--nolog", action="store_true", help=argparse.SUPPRESS)  # a habit


def _tagged(option: str, value: str) -> tuple[str, str]:
    return option, value


def _epilog(examples: list[str]) -> str:
    return "\n  ".join(["examples:", *examples])
