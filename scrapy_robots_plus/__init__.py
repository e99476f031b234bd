"""A drop-in robots.txt middleware for Scrapy."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import signals

if TYPE_CHECKING:
    from ._addon import Addon
    from ._answers.errors import RobotsForbidden, RobotsUnreachable
    from ._middleware import RobotsPlusMiddleware, rules_for
    from ._pages import PageRulesMiddleware, page_rules
    from ._robotstxt.page import PageRules
    from ._robotstxt.parser import Decision, RobotsPlusParser

__all__ = [
    "Addon",
    "Decision",
    "PageRules",
    "PageRulesMiddleware",
    "RobotsForbidden",
    "RobotsPlusMiddleware",
    "RobotsPlusParser",
    "RobotsUnreachable",
    "page_rules",
    "rules_for",
    "signals",
]

# Every `scrapy` command imports this package for its entry point, so names load on first use.
_MODULES = (
    "._robotstxt.parser",
    "._answers.errors",
    "._robotstxt.page",
    "._pages",
    "._middleware",
    "._addon",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in _MODULES:
                if value := getattr(import_module(module, __name__), name, None):
                    globals()[name] = value
                    return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
