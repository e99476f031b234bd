import pytest
from scrapy import Request, Spider
from scrapy.crawler import Crawler

from scrapy_robots_plus._answers.files import File
from scrapy_robots_plus._checks.robots import RobotsCheck
from scrapy_robots_plus._requests.origin import origin_of
from scrapy_robots_plus._settings.config import Config, SettingError

SITE = "https://example.com"


def refusal(text, path="/a", headers=None, final_url=SITE + "/robots.txt", **settings):
    crawler = Crawler(Spider, settings)
    check = RobotsCheck(crawler, Config.from_settings(crawler.settings))
    rules = check.read(File(SITE + "/robots.txt", final_url, 200, 0, text.encode()))
    return check.verdict(rules, Request(SITE + path, headers=headers), origin_of(SITE)).drop


@pytest.mark.parametrize("names", [["new", "old", "crawler/1"], "new, old, crawler/1"])
def test_the_setting_may_list_names(names):
    text = "User-agent: crawler\nAllow: /\nUser-agent: old\nDisallow: /"
    assert refusal(text, ROBOTSTXT_USER_AGENT=names).decision.agent == "old"


def test_a_setting_that_is_no_name_is_refused():
    with pytest.raises(SettingError, match="ROBOTSTXT_USER_AGENT must be a name or a list"):
        refusal("", ROBOTSTXT_USER_AGENT=[1])


def test_a_disguised_url_does_not_get_past_a_training_crawlers_group():
    text, path = "User-agent: GPTBot\nDisallow: /a", "/b/%2E%2E/a"
    assert refusal(text, path, ROBOTS_PLUS_USAGE=["ai-train"]).reason == "usage"
    assert refusal(text, path, ROBOTS_PLUS_USAGE=["ai-train"], ROBOTS_PLUS_ALSO_OBEY=[]) is None


def test_a_header_may_hold_a_non_ascii_name():
    refused = refusal("User-agent: Bärbot\nDisallow: /", headers={"User-Agent": "BÄRBOT/1"})
    assert refused.decision.agent == "Bärbot"


def test_a_full_url_is_read_for_the_site_and_not_for_where_its_file_is_kept():
    text = f"User-agent: *\nDisallow: {SITE}/a\nDisallow: https://cdn.example/b"
    assert refusal(text, "/a", final_url="https://cdn.example/robots.txt").decision.line == 2
    assert refusal(text, "/b", final_url="https://cdn.example/robots.txt") is None
