"""What to do on a Scrapy that lacks a name: stop, or go on without what needed it."""

import logging
from collections.abc import Iterable
from operator import attrgetter

import scrapy

logger = logging.getLogger("scrapy_robots_plus")

SINCE_2_20 = scrapy.version_info >= (2, 20)
NEWEST_TESTED = (2, 20)
_ADVICE = "upgrade scrapy-robots-plus or use an older Scrapy"


class UnsupportedScrapy(RuntimeError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} under Scrapy {scrapy.__version__}; {_ADVICE}")


def require(owner: object, names: Iterable[str]) -> None:
    """For names without which a request could be forbidden, early or lost."""
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            problem = f"scrapy-robots-plus needs {type(owner).__name__}.{name}, which is missing"
            raise UnsupportedScrapy(problem) from None


def has(owner: object, names: Iterable[str], otherwise: str) -> bool:
    """For any other names. `otherwise` tells the user what it costs that one is missing."""
    try:
        require(owner, names)
    except UnsupportedScrapy as error:
        logger.warning("%s: %s", otherwise, error)
        return False
    return True


def note_if_untested() -> None:
    if scrapy.version_info[:2] > NEWEST_TESTED:
        logger.warning(
            "scrapy-robots-plus is tested up to Scrapy %d.%d, and this is %s. The crawl stops if "
            "a download gets past its checks",
            *NEWEST_TESTED,
            scrapy.__version__,
        )


def class_names(instance: object) -> set[str]:
    """The full names of an object's class and bases, to know it without importing them."""
    return {f"{kind.__module__}.{kind.__name__}" for kind in type(instance).__mro__}
