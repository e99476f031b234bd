"""The docs' examples, run as they are written. Only addresses are changed, to loopback."""

import doctest
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from scrapy.settings import Settings
from scrapy.utils.misc import load_object

from scrapy_robots_plus._settings.config import Config

from ..support.commands import Command
from ..support.crawls import ADDON, QUIET
from ..support.services import gateway, serving
from ..support.site import Reply, free_port
from .pages import blocks

SPIDERS = [block for block in blocks("python") if "(scrapy.Spider)" in block.code]
SETTINGS = [block for block in blocks("python") if "\nclass " not in block.code]
QUICK_START = "docs/quick-start.md"
OFFLINE = {name: value for name, value in QUIET.items() if name != "LOG_ENABLED"}


def scrapy(folder, *words):
    command = Command(folder, words)
    _, out, err = command.finish()
    command.kill()
    return out.decode(), err


def shows(expected, actual):
    """`...` stands for any lines."""
    return doctest.OutputChecker().check_output(expected, actual, doctest.ELLIPSIS)


@pytest.mark.parametrize("block", blocks("pycon"), ids=str)
def test_a_python_session(block):
    test = doctest.DocTestParser().get_doctest(block.code, {}, block.page, None, block.line)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("block", SETTINGS, ids=str)
def test_settings(block):
    exec(block.code, {}, values := {})
    assert all(map(str.isupper, values))
    Config.from_settings(Settings(values))
    assert all(map(load_object, re.findall(r'"(scrapy[\w.]+\.[A-Z]\w+)"', block.code)))


@pytest.mark.parametrize("block", [b for b in SPIDERS if b.page != QUICK_START], ids=str)
def test_a_spider(block, site, new_site, tmp_path):
    site.robots("User-agent: *\nDisallow: /cart").route("/", Reply("<a href=/cart>Cart</a>"))
    code = block.code.replace("https://gateway.example", serving(new_site(), gateway).url(""))
    (tmp_path / "spider.py").write_text(re.sub(r"https://\w+\.example", site.url(""), code))
    (tmp_path / "urls.txt").write_text("\n".join(site.urls("/", "/cart")))
    settings = {**OFFLINE, "ADDONS": json.dumps(ADDON["ADDONS"]), "ROBOTS_PLUS_REPORT": "report"}
    options = (f"--set={name}={value}" for name, value in settings.items())
    items, log = scrapy(tmp_path, "runspider", "spider.py", "-o", "-:jsonl", *options)
    assert "ERROR" not in log
    assert items
    assert site.pages
    assert "/cart" not in site.pages


@pytest.mark.parametrize("block", blocks("console", "docs/command.md"), ids=str)
def test_a_command(block, tmp_path):
    for name, file in zip(("robots.txt", "new.txt"), blocks("robotstxt", block.page), strict=True):
        (tmp_path / name).write_text(file.code)
    line, _, expected = block.code.replace("\\\n", "").partition("\n")
    assert shows(expected, "".join(scrapy(tmp_path, *shlex.split(line)[2:])))


def test_the_quick_start(tmp_path):
    def save(path, code, how=">"):
        return f"cat {how} {path} <<'END'\n{code}END\n"

    _install, project, make_site, run = (block.code for block in blocks("sh", QUICK_START))
    settings, spider = (block.code for block in blocks("python", QUICK_START))
    [log], [check] = blocks("log", QUICK_START), blocks("console", QUICK_START)
    command, _, answer = check.code.removeprefix("$ ").partition("\n")
    offline = "".join(f"{name} = {value}\n" for name, value in OFFLINE.items())
    script = [
        project,
        save("shop/settings.py", settings + offline, ">>"),
        save("shop/spiders/titles.py", spider),
        make_site,
        "until (: > /dev/tcp/127.0.0.1/8000) 2> /dev/null; do sleep 0.1; done\n",
        run,
        f"{command} || test $? = 1\n",
    ]
    port, output = str(free_port()), tmp_path / "output"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with output.open("w") as file:
        shell = subprocess.Popen(
            ["bash", "-ec", "".join(script).replace("8000", port)],
            cwd=tmp_path,
            env={**os.environ, "PATH": path, "no_proxy": "*"},
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    status = shell.wait()
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)  # the site
    said = output.read_text().replace(port, "8000")
    assert status == 0, said
    assert [line for line in (log.code + answer).splitlines() if line not in said] == []
    assert re.findall(r'"GET (\S+) HTTP', said) == [
        *("/robots.txt", "/", "/book.html"),
        "/robots.txt",
    ]
