"""One page for a site's owner. It has no script, and loads nothing."""

from html import escape

from ..._robotstxt.printable import printable
from . import words
from .chart import chart_of
from .hosts import Host

_KINDS = {
    "page": "for pages",
    "retry": "to try a page again",
    "control": "to see whether the site was up",
    "robots.txt": "for robots.txt",
    "file": "for licences and tdmrep.json",
    "subresource": "for the images and scripts of pages",
}
_CAUSES = {
    "delay": "Crawl-delay",
    "limit": "rate limit",
    "hold": "Retry-After",
    "outage": "site down",
    "test": "pause after a refusal",
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 58rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.1rem; margin: 1.6rem 0 .4rem }
p { margin: .3rem 0; color: #4a5566 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0;
  border-top: 1px solid #dde2e9 }
th { font-weight: normal; color: #4a5566; width: 40% }
figure { margin: 0; overflow-x: auto } svg { min-width: 40rem; font-size: 13px }
text { fill: #4a5566 } .grid { stroke: #dde2e9 }
.served { fill: #6a9fd8 } .refused { fill: #b3261e } .hold { fill: #f7dd9b }
.limit { stroke: #1c2430; stroke-width: 2; fill: none }
"""


def page_of(host: Host) -> str:
    assert host.history
    row, title = host.row(), _text(f"Requests to {host.name}")
    parts = [f"<h1>{title}</h1>"]
    if row["first"]:
        first, last = (row[end][:19].replace("T", " ") for end in ("first", "last"))
        parts.append(f"<p>From {first} to {last} UTC, as the crawler recorded them.</p>")
    parts += (f"<p>User agent: {_text(agent)}</p>" for agent in host.agents)
    if host.estimated:
        parts.append(f"<p>{words.ESTIMATED}</p>")
    if host.history.requests:
        parts += "<h2>Requests over time</h2>", f"<figure>{chart_of(host.history)}</figure>"
    parts += "<h2>In figures</h2>", _table(_figures(row))
    if host.rules:
        rules = [(rule, f"{count:,}") for rule, count in host.rules.most_common()]
        parts += "<h2>Requests that a rule stopped</h2>", _table(rules)
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{title}</title><style>{_STYLE}</style>",
    )
    return "\n".join([*head, *parts, "</html>\n"])


def _figures(row: words.Row) -> list[tuple[str, str]]:
    kinds = row["requests_by_kind"].items()
    each = ", ".join(f"{count:,} {_KINDS.get(kind, kind)}" for kind, count in kinds)
    figures = [
        ("Requests sent", f"{row['requests']:,}: {each}".removesuffix(": ")),
        ("Pages received", f"{row['pages']:,}"),
        ("Refused or unanswered", "-" if row["refused"] is None else f"{row['refused']:,}"),
        ("Stopped by the site's rules", f"{row['forbidden']:,}"),
        ("Given up", f"{row['lost']:,}"),
        ("Mean rate", words.mean(row)),
        ("Peak rate", words.peak(row)),
        ("Shortest gap, robots.txt aside", words.shortest_gap(row)),
        ("Delay or limit in force", words.pace(row)),
        ("Time spent waiting, by cause", words.waits(row, _CAUSES)),
    ]
    if row["not_enforced"]:
        figures.insert(4, ("Forbidden, but sent", f"{row['not_enforced']:,}"))
    return figures


def _table(rows: list[tuple[str, str]]) -> str:
    cells = (f"<tr><th>{_text(name)}</th><td>{_text(value)}</td></tr>" for name, value in rows)
    return f"<table>{''.join(cells)}</table>"


def _text(value: str) -> str:
    return escape(printable(value))
