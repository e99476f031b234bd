"""What the page shows about a text: its findings, its rules, who gets in and what has changed."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

from ..._answers.files import File
from ..._lint.lint import lint
from ..._lint.names import meant_by
from ..._robotstxt.agents import name_key
from ..._robotstxt.lines import Record
from ..._robotstxt.printable import printable
from ..._rules.rules import Rules
from ..audit.report import Report, access_of, audit, pace_of, signal_of
from ..diff import on_site, subject_of, who_of
from ..diff.changes import compare
from ..terminal import Mistake
from ..urls import decoded
from .actions import repair
from .draft import Draft
from .intents import meaning
from .outcome import STEPS
from .words import PURPOSES, in_words, listed, who

Json = dict[str, Any]
_MAX_FINDINGS = 2000
_MAX_NAMES = 300
_MAX_RULES = 50_000
_MAX_CHANGED_GROUPS = 50
_CHANGES_SHOWN = 20
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def review(original: File, draft: Draft) -> Json:
    new = draft.rules.file
    old = on_site(original, [new, original])
    findings = lint(new.body, original.url)
    findings.sort(key=lambda finding: "EWN".index(finding.code[0]))
    changes, is_whole = compare(Rules(old), Rules(on_site(new, [old])), STEPS)
    return {
        "findings": [
            {**f._asdict(), "message": printable(f.message), "severity": f.severity}
            for f in findings[:_MAX_FINDINGS]
        ],
        "findingCount": len(findings),
        "readings": _readings(draft.text),
        "names": [name for name in draft.layout.names.values() if name != "*"][:_MAX_NAMES],
        **_rules(draft, _audit(new)),
        "crawlers": list(map(_crawler, _audit(old), _audit(new))),
        "changes": [
            {
                "who": printable(who_of(crawlers)),
                "rows": [[printable(subject_of(c)), c.old, c.new] for c in some[:_CHANGES_SHOWN]],
                "left": max(len(some) - _CHANGES_SHOWN, 0),
            }
            for crawlers, some in changes[:_MAX_CHANGED_GROUPS]
        ],
        "hasMoreChanges": not is_whole or len(changes) > _MAX_CHANGED_GROUPS,
    }


@lru_cache(2)
def _audit(file: File) -> list[Report]:
    return list(audit(Rules(file))["crawlers"])


def _rules(draft: Draft, crawlers: list[Report]) -> Json:
    """The rules by crawler, and why some or all of them are not listed."""
    if flawed := repair(draft):
        choices = [choice._asdict() for choice in flawed.choices]
        return {"groups": [], "unlisted": flawed.remarks[0].text, "choices": choices}
    layout, room = draft.layout, _MAX_RULES
    groups: list[Json] = []
    borrowers = defaultdict(list)
    for crawler in crawlers:
        if name_key(crawler["name"]) not in layout.names:
            borrowers[name_key(crawler["group"] or "*")].append(crawler["name"])
    too_many = {"unlisted": "The file has too many rules to list them all.", "choices": []}
    try:
        alike = sorted(layout.alike(layout.names), key=lambda keys: "*" not in keys)
    except Mistake:
        return {"groups": [], **too_many}
    for keys in alike:
        names = [layout.names[key] for key in keys]
        rules = _in_words(layout.followed(keys[0]), is_in_group=True)
        if room <= 0:
            break
        hints = [", ".join(names[:_MAX_NAMES])] if who(names).endswith(" more") else []
        if others := [name for key in keys if key != "*" for name in borrowers[key]]:
            hints.append(f"Also followed by {listed(others)}.")
        hints += (f'No crawler answers to "{name}".' for name in names[:50] if meant_by(name))
        heading = who(None if len(alike) == 1 and "*" in keys else names)
        heading = "A" + heading[1:] if "*" in keys else heading
        hint = printable(" ".join(hints), 5000)
        groups.append(
            {"who": printable(heading), "hint": hint, "keys": keys, "rules": rules[:room]}
        )
        room -= len(rules) + 1
    if room <= 0:
        return {"groups": groups, **too_many}
    if "*" not in layout.names:
        heading = "All other crawlers" if groups else "All crawlers"
        groups.insert(0, {"who": heading, "hint": "", "keys": ["*"], "rules": []})
    if rules := _in_words(layout.site_wide(), is_in_group=False):
        groups.append({"who": "Outside the groups", "hint": "", "keys": [], "rules": rules[:room]})
    return {"groups": groups, "unlisted": None, "choices": []}


def _in_words(records: list[Record], *, is_in_group: bool) -> list[tuple[int, str, str]]:
    first: dict[tuple[str, str], Record] = {}
    for record in records:
        if record.value:
            first.setdefault(meaning(record), record)
    said = ((one.line, *in_words(one, is_in_group=is_in_group)) for one in first.values())
    return [(line, kind, printable(what, 300)) for line, kind, what in said]


def _readings(text: str) -> dict[int, str]:
    """The lines that are hard to read as they stand: encoded, or running in two directions."""
    return {
        number: printable(reading.partition(":")[2].strip() or reading, 500)
        for number, line in enumerate(text.split("\n"), 1)
        if (reading := decoded(line)) != line or (_RIGHT_TO_LEFT.search(line) and line[0] != "#")
    }


def _crawler(old: Report, new: Report) -> Json:
    was, now = ([access_of(one), signal_of(one), pace_of(one)] for one in (old, new))
    return {
        **{key: new[key] for key in ("name", "operator", "main")},
        "purpose": PURPOSES[new["purpose"]],
        "note": new["note"] and printable(new["note"]),
        "now": now,
        "was": was if was != now else None,
    }
