"""The back-off on generated sites, in simulation, beside plain Scrapy's retries.

Time is simulated, so the figures are the same on any machine. The constants were not tuned on
these seeds.
"""

from itertools import product
from multiprocessing import Pool
from statistics import median

from tests.simulation.engine import Engine, PlainEngine
from tests.simulation.generator import crawl, last_answer, plan_of
from tests.simulation.platforms import crawl_platform, platform_of
from tests.simulation.shops import crawl_shop, shop_of

FIRST_SEED, UNLIMITED, LIMITED, SHOPS, POSTS = 220_000, 300, 100, 300, 150


def pages(outcomes):
    fewer = sum(each.got < each.plain_got for each in outcomes)
    losses = [each.healthy - each.got for each in outcomes if each.got < each.healthy]
    return (
        f"fewer pages than plain Scrapy on {fewer}; {sum(losses)} of"
        f" {sum(each.healthy for each in outcomes)} healthy pages lost on {len(losses)}, where"
        f" plain Scrapy loses {sum(each.healthy - each.plain_got for each in outcomes)}"
    )


def show(title, outcomes):
    times = sorted(each.time for each in outcomes)
    print(
        f"{title}, {len(outcomes)} sites: median {median(times):.2f}x, worst {times[-1]:.2f}x,"
        f" {sum(time > 2 for time in times)} over 2x and {sum(time > 2.5 for time in times)} over"
        f" 2.5x; median refusals {median(each.refusals for each in outcomes):.1%};"
        f" {pages(outcomes)}",
        flush=True,
    )


def plans_of(count, *, is_limited):
    return [plan_of(seed, is_limited=is_limited) for seed in range(FIRST_SEED, FIRST_SEED + count)]


def outcomes_of(plans):
    with Pool() as pool:
        return pool.map(crawl, plans, 1)


def small_sites_with_one_status():
    """As nginx has them: its limit and the site's broken pages both answer 503."""
    same = {"status": 503, "fault_status": 503, "has_retry_after": False, "fault_retry_after": None}
    plain = {"chance": 0, "outage": None, "is_chain": False, "is_startproject": False, "workers": 1}
    site = {"pages": 160, "rate": 10, "shape": "host", "broken": "scattered", **same, **plain}
    limiters = "bucket of 1", "bucket", "fixed window", "in flight"
    mixes = product(limiters, (0.05, 0.1, 0.2), (0.03, 0.1), range(5))
    return [
        plan_of(seed, is_limited=True)._replace(
            limiter=limiter, broken_share=share, latency=latency, **site
        )
        for seed, (limiter, share, latency, _) in enumerate(mixes, FIRST_SEED)
    ]


def sites_with_a_dead_backend():
    """A third or half of the requests fail, at any speed."""
    plain = {"broken": "", "is_chain": False, "fault_retry_after": None}
    return [
        plan._replace(pages=min(plan.pages, 300), chance=(1 / 3, 1 / 2)[plan.seed % 2], **plain)
        for plan in plans_of(LIMITED, is_limited=False)
    ]


def sites_of_posts():
    """They have no control. Scrapy retries no 520 or 521, so those sites are left out."""
    return [
        plan._replace(method="POST", pages=min(plan.pages, 200))
        for plan in plans_of(POSTS, is_limited=False)
        if plan.fault_status != 520 and 521 not in (plan.outage or ())
    ]


def lost_in_shop(seed):
    """By the plugin and by plain Scrapy. Each crawl needs a new limiter."""
    worlds = (crawl_shop(shop_of(seed), engine=engine) for engine in (Engine, PlainEngine))
    pages = shop_of(seed).pages
    return pages, *(pages - len(set(world.got)) for world in worlds)


def show_shops():
    with Pool() as pool:
        rows = pool.map(lost_in_shop, range(FIRST_SEED, FIRST_SEED + SHOPS))
    pages, ours, plain = zip(*rows, strict=True)
    print(
        f"a limit on some of a shop's URLs, {SHOPS} sites: {sum(ours)} of {sum(pages)} pages lost"
        f" on {sum(map(bool, ours))}, where plain Scrapy loses {sum(plain)}"
        f" on {sum(map(bool, plain))}"
    )


def platform_outcome(seed):
    platform = platform_of(seed)
    ours, plain = (crawl_platform(platform, engine=engine) for engine in (Engine, PlainEngine))
    pages = platform.hosts * platform.pages
    refusals = sum(site.refusals for site in ours.sites.values()) / pages
    lost = (pages - len(set(world.got)) for world in (ours, plain))
    return last_answer(ours) / platform.bound, refusals, pages, *lost


def show_platforms():
    with Pool() as pool:
        rows = pool.map(platform_outcome, range(FIRST_SEED, FIRST_SEED + LIMITED))
    times, refusals, pages, ours, plain = zip(*rows, strict=True)
    print(
        f"subdomains behind one limiter, {LIMITED} sites: median {median(times):.2f}x, worst"
        f" {max(times):.2f}x, {sum(time > 2 for time in times)} over 2x; median refusals"
        f" {median(refusals):.1%}; {sum(ours)} of {sum(pages)} pages lost, where plain Scrapy"
        f" loses {sum(plain)}"
    )


def posts_behind_a_limiter():
    plain = {"broken": "", "chance": 0, "outage": None, "method": "POST", "pages": 100}
    plans = plans_of(LIMITED, is_limited=True)
    return [plan._replace(**plain) for plan in plans if plan.status in (429, 503)]


if __name__ == "__main__":
    show_platforms()
    show("a limiter, and only POSTs", outcomes_of(posts_behind_a_limiter()))
    show_shops()
    show("a limiter and broken pages with one status", outcomes_of(small_sites_with_one_status()))
    show("no limiter", outcomes_of(plans_of(UNLIMITED, is_limited=False)))
    show("no limiter, and only POSTs", outcomes_of(sites_of_posts()))
    show("no limiter, and a dead backend", outcomes_of(sites_with_a_dead_backend()))
    limited = outcomes_of(plans_of(LIMITED, is_limited=True))
    show("a limiter", limited)
    sure = [x._replace(time=x.time_to_be_sure) for x in limited]
    show("  against the bound for a crawler that loses no page", sure)
    show("  and no other fault", [x for x in limited if not (x.plan.broken or x.plan.chance)])
    show("  with chance and broken pages", [x for x in limited if x.plan.broken and x.plan.chance])
    show("  on a part, a group or a proxy", [x for x in limited if x.plan.shape != "host"])
