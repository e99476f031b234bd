"""What outlives a run: the user's scheduler, a fleet's queues, and a shared store."""

import bisect
import heapq
import itertools
import pickle
from collections import Counter

from scrapy_robots_plus._requests.origin import origin_of
from scrapy_robots_plus._stores.memory import MemoryStore
from scrapy_robots_plus._stores.protocol import StoreError


class Failing:
    """Passes calls on, except while `is_down` says otherwise."""

    def __init__(self, real, is_down):
        self._real, self._is_down = real, is_down

    def __getattr__(self, name):
        found = getattr(self._real, name)

        def call(*args, **kwargs):
            if self._is_down() and name not in ("close", "watch"):
                raise StoreError("out of space")
            return found(*args, **kwargs)

        return call if callable(found) else found


class Scheduler:
    """By priority, then first in, first out, with a duplicate filter."""

    def __init__(self):
        self.heap, self._seen, self._serial = [], set(), itertools.count()

    def enqueue_request(self, request):
        is_retry = request.meta.pop("skip_dupefilter_once", False)
        if request.url in self._seen and not (request.dont_filter or is_retry):
            return False
        self._seen.add(request.url)
        heapq.heappush(self.heap, (-request.priority, next(self._serial), request))
        return True

    def next_request(self):
        return heapq.heappop(self.heap)[2] if self.heap else None

    def has_pending_requests(self):
        return bool(self.heap)


class DownloaderAwareScheduler(Scheduler):
    """As Scrapy's default: the least busy host first, then by priority, then last in, first out."""

    def __init__(self, downloads):
        super().__init__()
        self._downloads = downloads

    def next_request(self):
        if not self.heap:
            return None
        busy = Counter(origin_of(request.url) for request in self._downloads())
        first = min(self.heap, key=lambda x: (busy[origin_of(x[2].url)], x[0], -x[1]))
        self.heap.remove(first)
        return first[2]


class FleetBackend:
    shared = outlives_run = True
    serializer = pickle

    def __init__(self):
        self.queues, self._since = {}, {}

    def push(self, queue, key, data):
        bisect.insort(self.queues.setdefault(queue, []), (key, data))

    def pop(self, queue, index=0):
        entries = self.queues.get(queue, [])
        return entries.pop(index) if index < len(entries) else None

    def sizes(self):
        return {queue: len(entries) for queue, entries in self.queues.items() if entries}

    def postponed_since(self):
        return {host: since for host, since in self._since.items() if since is not None}

    def set_postponed_since(self, host, since):
        self._since[host] = since


class SharedStore(MemoryStore):
    """As Redis is: it keeps files, takes time to answer, and tells nobody of a hold."""

    blocks = True

    def __init__(self, now):
        super().__init__(now)
        self._files = {}

    def load(self, url):
        return self._files.get(url)

    def save(self, file):
        self._files[file.url] = file

    def watch(self, listener):
        pass
