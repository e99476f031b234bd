"""Time that passes only when nothing else is left to do."""

import heapq
import itertools

from twisted.internet.defer import Deferred, execute

EPOCH = 1_798_761_600.0  # a midnight


class Timer:
    def __init__(self, function, args):
        self.function, self.args = function, args

    def cancel(self):
        self.function = None


class SimulatedClock:
    def __init__(self, store_latency=0.0):
        self.time = 0.0
        self.store_latency = store_latency
        self.lateness = lambda: 0.0
        """Of each timer. Real ones that are set for one moment fire in any order."""
        self._timers = []
        self._serial = itertools.count()

    def now(self):
        return self.time

    def wall(self):
        return EPOCH + self.time

    def call_later(self, seconds, function, *args):
        timer = Timer(function, args)
        # No real timer fires at once, and a loop that counted on that would never end here.
        due = self.time + max(seconds, 1e-5) + self.lateness()
        heapq.heappush(self._timers, (due, next(self._serial), timer))
        return timer

    def start(self, work):
        return Deferred.fromCoroutine(work)

    def awaitable(self, event):
        return event

    def worker(self):
        return Worker(self)

    def sleep(self, seconds):
        alarm = Deferred()
        self.call_later(seconds, alarm.callback, None)
        return alarm

    def run(self, *, until, seconds):
        """Returns whether `until` came true within that many seconds."""
        deadline = self.time + seconds
        while not until():
            if not self._timers or self._timers[0][0] > deadline:
                self.time = deadline
                return False
            self.time, _, timer = heapq.heappop(self._timers)
            if timer.function:
                timer.function(*timer.args)
        return True


class Worker:
    """A store's thread: each call takes effect halfway through its round trip."""

    def __init__(self, clock):
        self._clock, self._free_at = clock, 0.0

    def run(self, work):
        clock, result = self._clock, Deferred()
        half = clock.store_latency / 2
        self._free_at = max(self._free_at, clock.now()) + 2 * half + 1e-4

        def arrive():
            outcome = execute(work)
            clock.call_later(half, outcome.chainDeferred, result)

        clock.call_later(self._free_at - half - clock.now(), arrive)
        return result

    def close(self):
        pass
