"""CPU for 1,000 hosts that are all down: loopback addresses with a closed port.

Each crawl runs at the same time as the built-in middleware's, so that a noisy machine slows both.
The built-in's crawl is idle for most of its minutes, which costs no CPU.
"""

from types import SimpleNamespace

from tests.support.crawls import BUILT_IN
from tests.support.site import free_port

from .crawling import in_turn, start
from .scale import BROAD

HOSTS = 1000
SETUPS = {"default": {}, "broad": BROAD}


def compare(pages, setup):
    web, plan = SimpleNamespace(port=free_port()), in_turn(range(HOSTS), pages)
    running = [start(web, plan, **SETUPS[setup], **which) for which in ({}, BUILT_IN)]
    ours, peer = (run.result() for run in running)
    assert ours.stats["robots_plus/lost"] == len(plan)
    tries = [seen.stats["downloader/request_count"] / HOSTS for seen in (ours, peer)]
    print(
        f"{pages} pages a host, {setup} settings: {ours.cpu / peer.cpu:.2f}x the built-in's"
        f" {peer.cpu:.1f} s of CPU, and {tries[0]:.1f} tries a host against {tries[1]:.1f}",
        flush=True,
    )


if __name__ == "__main__":
    for pages, setup in ((1, "default"), (1, "broad"), (3, "broad")):
        compare(pages, setup)
