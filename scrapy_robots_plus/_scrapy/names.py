"""Refusing to run on a Scrapy that lacks a private name."""

from collections.abc import Iterable
from operator import attrgetter

import scrapy

SINCE_2_20 = scrapy.version_info >= (2, 20)


class UnsupportedScrapy(RuntimeError):
    pass


def require(owner: object, names: Iterable[str]) -> None:
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            raise UnsupportedScrapy(
                f"scrapy-robots-plus needs {type(owner).__name__}.{name}, which is missing under "
                f"Scrapy {scrapy.__version__}; upgrade scrapy-robots-plus or use an older Scrapy"
            ) from None


def class_names(instance: object) -> set[str]:
    """The full names of an object's class and bases, to know it without importing them."""
    return {f"{kind.__module__}.{kind.__name__}" for kind in type(instance).__mro__}
