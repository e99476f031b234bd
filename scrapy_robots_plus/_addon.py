"""The one line of `settings.py`."""

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ._settings.components import entries_for

_BUILT_IN = "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware"
_OURS = "scrapy_robots_plus.RobotsPlusMiddleware"
_PAGE_RULES = "scrapy_robots_plus.PageRulesMiddleware"


class Addon:
    """Puts `RobotsPlusMiddleware` in the place of Scrapy's own, and turns `ROBOTSTXT_OBEY` on."""

    def update_settings(self, settings: BaseSettings) -> None:
        ours = entries_for(settings, "DOWNLOADER_MIDDLEWARES", _OURS)
        settings.set("ROBOTSTXT_OBEY", True, "addon")
        if ours and all(place is None for place in ours.values()):
            return  # ours is switched off, so the built-in stays on
        middlewares = settings.getdict("DOWNLOADER_MIDDLEWARES")
        # Only the built-in itself: a subclass of it is the user's own code, and theirs to remove.
        built_in = entries_for(settings, "DOWNLOADER_MIDDLEWARES", _BUILT_IN)
        places = [middlewares.pop(k) for k in built_in if load_object(k) is load_object(_BUILT_IN)]
        if not ours:  # it belongs wherever the user had moved the built-in
            middlewares[_OURS] = next((place for place in places if place is not None), 100)
        priority = settings.getpriority("DOWNLOADER_MIDDLEWARES") or 0
        settings.set("DOWNLOADER_MIDDLEWARES", {**middlewares, _BUILT_IN: None}, priority)
        settings.set("ROBOTSTXT_PARSER", "scrapy_robots_plus.RobotsPlusParser", "addon")
        has_rules = settings["ROBOTS_PLUS_PAGE_RULES"]
        if has_rules and not entries_for(settings, "SPIDER_MIDDLEWARES", _PAGE_RULES):
            # Next to the spider, so that what it drops is not counted as having been yielded.
            settings.setdefault_in_component_priority_dict(
                "SPIDER_MIDDLEWARES", load_object(_PAGE_RULES), 950
            )
