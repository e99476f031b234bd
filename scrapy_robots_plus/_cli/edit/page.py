"""What the page asks for. Every field of a request is a string."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256

from scrapy.settings import Settings

from ..._answers.files import File
from ..._lint.crawlers import known_crawlers
from ..._lint.names import meant_by
from ..._robotstxt.lines import MAX_SIZE
from ..._robotstxt.printable import printable
from ..check.answers import FileAnswers, robots_check
from ..check.outputs import WORDS
from ..diff import on_site
from ..lists.rows import Row, tidy
from ..terminal import Mistake
from ..urls import decoded
from .actions import Outcome, add, apply_preset, remove_line, repair
from .document import TOO_LARGE, Document
from .draft import Draft
from .form import Form
from .outcome import Remark
from .review import Json, review
from .words import for_the_owner, listed

_MAX_URLS = 500


class Page:
    """`utf8` is not empty if the owner has chosen to turn the file into plain UTF-8."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.key = sha256(ascii(document.identity).encode()).hexdigest()
        reading = (self.start, self.review, self.check)
        changing = (self.add, self.preset, self.remove, self.rewrite)
        self.actions: dict[str, Callable[..., Json]] = {
            action.__name__: action for action in (*reading, *changing, self.save, self.download)
        }

    def start(self) -> Json:
        document = self._document
        version, stored = document.read(), document.stored
        return {
            "name": printable(document.name),
            "key": self.key,
            "text": stored.text,
            "version": version,
            "lineEnd": stored.line_end,
            "oddities": listed(stored.oddities),
            "isWide": bool(stored.wide_encoding),
            "canSave": document.can_save,
            "maxSize": MAX_SIZE,
            "tooLarge": f"the text {TOO_LARGE}",
            "crawlers": [crawler.name for crawler in known_crawlers()],
            "notice": _notice(document),
        }

    def review(self, text: str, utf8: str = "") -> Json:
        return review(self._document.original, Draft(text, lambda new: self._file(new, utf8)))

    def check(self, text: str, urls: str, agent: str, utf8: str = "") -> Json:
        agent = agent.strip() or "*"
        answers = FileAnswers(self._file(text, utf8), [robots_check(Settings(), agent)])
        typed = [(number, url) for number, url in enumerate(map(tidy, urls.split("\n"))) if url]
        keeps_delay = {one.name.lower(): one.keeps_delay for one in known_crawlers()}
        rows = []
        for number, url in typed[:_MAX_URLS]:
            row, _, [answer] = answers.check(Row(0, url, url))
            error = row.error or answer.error
            rows.append(
                {
                    "row": number,
                    "url": printable(url),
                    "decoded": printable(decoded(url)),
                    "verdict": WORDS[answer.allowed],
                    "line": answer.line,
                    "rule": answer.rule and printable(decoded(answer.rule)),
                    "group": answer.agent,
                    "delay": answer.delay,
                    "ignoresDelay": keeps_delay.get(agent.lower()) is False,
                    "note": answer.note and printable(for_the_owner(answer.note)),
                    "error": error and printable(for_the_owner(error)),
                }
            )
        meant = " or ".join(meant_by(agent)[:3])
        doubt = meant and f'No crawler answers to "{printable(agent)}". Try {meant}.'
        return {"rows": rows, "left": len(typed) - len(rows), "doubt": doubt}

    def add(
        self,
        text: str,
        agents: str = "",
        block: str = "",
        allow: str = "",
        delay: str = "",
        sitemaps: str = "",
        answers: str = "",
    ) -> Json:
        form = Form(agents, block, allow, delay, sitemaps, answers)
        return self._change(text, lambda draft: add(draft, form, self._document.original.url))

    def preset(self, text: str, name: str) -> Json:
        return self._change(text, lambda draft: apply_preset(draft, name))

    def remove(self, text: str, line: str, keys: str) -> Json:
        if not line.isdecimal() or len(line) > 10:
            raise Mistake("that is not the number of a line")
        return self._change(text, lambda draft: remove_line(draft, int(line), keys.splitlines()))

    def rewrite(self, text: str) -> Json:
        flaw = Draft(text, self._file).flaw()
        return _as_json(Outcome(flaw[1] if flaw else text, [Remark("done", "Rewritten.")]))

    def save(self, text: str, version: str, utf8: str = "") -> Json:
        return {"version": self._document.save(self._file(text, utf8).body, version)}

    def download(self, text: str, utf8: str = "") -> Json:
        return {"base64": b64encode(self._file(text, utf8).body).decode()}

    def _change(self, text: str, action: Callable[[Draft], Outcome]) -> Json:
        draft = Draft(text, self._file)
        return _as_json(repair(draft) or action(draft))

    def _file(self, text: str, utf8: str = "") -> File:
        file = self._document.file_of(text, as_utf8=bool(utf8))
        return on_site(file, [file])


def _as_json(outcome: Outcome) -> Json:
    return {
        "text": outcome.text,
        "remarks": [(tone, printable(text, 2000)) for tone, text in outcome.remarks],
        "choices": [{**one._asdict(), "label": printable(one.label)} for one in outcome.choices],
        "isQuestion": outcome.is_question,
    }


def _notice(document: Document) -> str | None:
    file = document.original
    if document.failure:
        return (
            f"The site's file could not be read: {printable(document.failure)}. The site may still "
            "have one, so get a copy of it before you publish this."
        )
    if file.status >= 300:
        return f"The site has no robots.txt (HTTP {file.status}), so you start from an empty one."
    if document.stored.is_damaged:
        return (
            "Some bytes of this file are not valid in its encoding. An edit turns them into \ufffd."
        )
    if file.url and len(file.body) > 0.99 * MAX_SIZE:  # a fetch stops at the last whole line
        return f"The site's file {TOO_LARGE}, or close to it. Its end may be missing here."
    return None
