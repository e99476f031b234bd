"""The reference names all that the code has."""

import inspect
import re

import pytest

import scrapy_robots_plus
from scrapy_robots_plus._settings import config

from .pages import PAGES, ROOT

SOURCE = "".join(path.read_text("utf-8") for path in ROOT.glob("scrapy_robots_plus/**/*.py"))


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("settings", [f"`ROBOTS_PLUS_{name}` |" for name in config._READERS]),
        ("api", [f"`{name}" for name in scrapy_robots_plus.__all__]),
        ("reporting", re.findall(r'"(robots(?:_plus|txt)/\w+)"', SOURCE)),
        ("reporting", re.findall(r'_report\.write\(\s*"([\w-]+)"', SOURCE)),
        ("command", re.findall(r'"([EWN][123]\d\d)"', SOURCE)),
        (
            "figures",
            [
                f"benchmarks.{path.stem}"
                for path in ROOT.glob("benchmarks/*.py")
                if "__main__" in path.read_text("utf-8")
            ],
        ),
    ],
    ids=["settings", "api", "stats", "events", "lint codes", "benchmarks"],
)
def test_nothing_is_missing(page, names):
    assert names
    assert [name for name in names if name not in PAGES[f"docs/{page}.md"]] == []


def test_the_defaults_are_those_of_the_code():
    rows = re.findall(r"`ROBOTS_PLUS_(\w+)` \| `(\d+|True|False)`", PAGES["docs/settings.md"])
    stated = {name.lower(): eval(value) for name, value in rows}
    assert len(stated) >= 10
    assert stated == {name: getattr(config.Config, name) for name in stated}


def test_no_page_names_a_setting_that_does_not_exist():
    named = set(re.findall(r"ROBOTS_PLUS_([A-Z_]+)", "".join(PAGES.values())))
    assert named == set(config._READERS)


@pytest.mark.parametrize("name", scrapy_robots_plus.__all__)
def test_each_public_name_has_a_docstring(name):
    public = getattr(scrapy_robots_plus, name)
    assert inspect.cleandoc(public.__doc__).splitlines()[0].endswith(".")
