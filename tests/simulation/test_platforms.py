"""Subdomains behind one limiter, under the settings of a new project."""

import pytest

from .generator import last_answer
from .platforms import Platform, crawl_platform, platform_of


@pytest.mark.parametrize("seed", [151011, 151013, 151015, 151019, *range(6)])
def test_all_pages_come_in_good_time(seed):
    platform = platform_of(seed)
    world = crawl_platform(platform)
    assert len(world.got) == platform.hosts * platform.pages
    assert last_answer(world) < 2 * platform.bound


@pytest.mark.parametrize("settings", [{}, {"DOWNLOAD_DELAY": 0}], ids=["delay", "no delay"])
def test_hosts_take_turns_in_order(settings):
    world = crawl_platform(Platform(0, 8, 40, "bucket of 1", 4, 429, False, 0.02), **settings)
    served = [sum(30 < hit.start < 60 for hit in site.page_hits) for site in world.sites.values()]
    assert min(served) > 10
    assert max(served) - min(served) <= 3
