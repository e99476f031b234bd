"""Quick hosts beside delayed ones and a slow robots.txt. Also draws docs/pacing.png."""

from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from tests.support.crawls import BUILT_IN

from .crawling import crawl, in_turn
from .web import Site, Web, address, delayed

DELAY, ROUNDS = 1.0, 5
QUICK, DELAYED, LATE = range(4), range(4, 8), [8]
SITES = [Site(latency=0.1)] * 4 + [delayed(DELAY)] * 4 + [Site(robots_latency=10)]
NAMES = ["quick"] * 4 + [f"Crawl-delay: {DELAY:g}"] * 4 + ["10 s robots.txt"]
PEERS = {
    "built-in": {**BUILT_IN, "DOWNLOAD_SLOTS": {address(n): {"delay": DELAY} for n in DELAYED}},
    "scrapy-robots-plus": {},
}


def run(plan, settings):
    with Web(SITES) as web:
        started = crawl(web, plan, **settings).started
    return web, started, max(web.pages[number][-1] for number in QUICK) - started


def draw(axes, name, web, started, quick):
    for number in range(len(SITES)):
        times = [at - started for at in web.pages[number]]
        colour = "#2a78b5" if number in QUICK else "#555555"
        axes.plot(times, [number] * len(times), "|", color=colour, markersize=9)
        if number in DELAYED:
            soon = [at for at, gap in zip(times[1:], web.gaps(number), strict=True) if gap < DELAY]
            label = "sooner than the site asks" if number == DELAYED[0] and soon else None
            axes.plot(soon, [number] * len(soon), "x", color="#d62728", label=label)
    axes.set_yticks(range(len(SITES)), NAMES)
    axes.set_ylim(len(SITES) - 0.4, -0.6)
    axes.set_title(f"{name}: the quick hosts are done in {quick:.1f} s", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", frameon=False)


def main():
    quick_plan = in_turn(QUICK, 250)
    figure = Figure((9, 5.5), layout="constrained")
    panels = figure.subplots(2, sharex=True)
    for axes, (name, settings) in zip(panels, PEERS.items(), strict=True):
        ratios, gaps, spans = [], [], []
        for _ in range(ROUNDS):
            alone = run(quick_plan, settings)[2]
            web, started, beside = run(in_turn([*DELAYED, *LATE], 15) + quick_plan, settings)
            ratios.append(beside / alone)
            gaps += (gap for number in DELAYED for gap in web.gaps(number))
            spans.append(max(sum(web.gaps(n)) / (len(web.gaps(n)) * DELAY) for n in DELAYED))
        print(
            f"{name}: {sum(gap < DELAY for gap in gaps)} short gaps of {len(gaps)};"
            f" quick hosts {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
            f" their time alone; slowest delayed host {median(spans):.3f}x gaps x delay"
        )
        draw(axes, name, web, started, beside)
    panels[-1].set_xlabel("seconds; each mark is a request arriving at the server")
    figure.savefig(Path(__file__).parents[1] / "docs" / "pacing.png", dpi=100)


if __name__ == "__main__":
    main()
